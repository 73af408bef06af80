"""A command's output file gets all of its content, or stays as it was."""

import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scaling.errors import InputError


@contextmanager
def drafted(target: Path) -> Iterator[Path]:
    """A file to write, which then takes the target's place.

    If it cannot be made, that shows before the work.
    """
    handler = signal.signal(
        signal.SIGTERM, lambda number, _: sys.exit(number)
    )  # so that the draft is removed
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".scaling-") as folder:
            yield (draft := Path(folder, target.name))
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error
    finally:
        signal.signal(signal.SIGTERM, handler)
