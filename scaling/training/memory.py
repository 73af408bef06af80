"""How much memory a run needs, so that one that cannot fit is refused before it starts."""

import psutil

from scaling.errors import InputError
from scaling.sizes import format_size
from scaling.training.run import Run

_SYMBOLS_AT_ONCE = 2048
_PROCESS_BYTES = 600e6
_COPIES_OF_WEIGHTS = 9  # weights, average and momentum before and after a call; best; gradient; update


def windows_at_once(run: Run) -> int:
    """A CPU takes a large batch in parts: that bounds memory, and is quicker, since parts stay in cache."""
    return min(run.recipe.batch, 1 << max(0, (_SYMBOLS_AT_ONCE // run.shape.context).bit_length() - 1))


def runs_that_fit(run: Run) -> int:
    """Roughly how many such runs this machine's memory holds side by side. An error if not even one."""
    shape = run.shape
    per_symbol = shape.depth * (16 * shape.width + 3 * shape.hidden + 2 * shape.heads * shape.context)
    floats = _COPIES_OF_WEIGHTS * shape.params + windows_at_once(run) * shape.context * per_symbol
    needed, total = _PROCESS_BYTES + 4 * floats + 2 * run.unique_tokens, psutil.virtual_memory().total
    if needed > total:
        raise InputError(
            f"Training {format_size(shape.params)} parameters at a context of {shape.context} needs about "
            f"{needed / 1e9:.0f} GB of memory, and this machine has {total / 1e9:.0f} GB. Use a smaller size."
        )
    return int(total // needed)
