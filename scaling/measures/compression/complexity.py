"""How complex a corpus is: two-part code lengths, and the prequential split."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float

from scaling.laws import Curve, Interval


def two_part(
    bits: Curve, accuracy: Curve, total_params: Float[np.ndarray, "points"], symbols: int, alphabet: int
) -> dict[str, Any]:
    """For a ladder of models: the model's bits, plus `symbols` times its bits per held-out symbol.

    A parameter costs log2(symbols) / 2 bits, the precision that so much data can pin it down to. The rough
    form counts a parameter and a wrong guess as one each.
    """
    model_bits, raw = total_params * math.log2(symbols) / 2, symbols * math.log2(alphabet)
    lengths = bits.map(lambda loss: model_bits + symbols * loss)
    rough = accuracy.map(lambda right: total_params + symbols * (1 - right))
    least = _least(lengths)
    return {
        "raw_bits": raw,
        "curve": [
            {
                "params": int(params),
                "model_bits": float(model),
                "bits": length._asdict(),
                "rough": errors._asdict(),
            }
            for params, model, length, errors in zip(
                bits.x, model_bits, lengths.intervals(), rough.intervals(), strict=True
            )
        ],
        "minimum": least,
        "ratio": Interval(*(raw / least[end] for end in ("estimate", "high", "low")))._asdict(),
        "rough": _least(rough),
    }


def _least(curve: Curve) -> dict[str, Any]:
    """`edge` says at which end of the ladder the least lies, if at one: it may be less beyond."""
    place = int(curve.y.argmin())
    edge = "largest" if place == len(curve.x) - 1 else "smallest" if place == 0 else None
    interval = Interval.around(curve.y[place], curve.replicates.min(1).clip(1))
    return interval._asdict() | {"params": int(curve.x[place]), "edge": edge}


def prequential(bits: Curve, alphabet: int) -> dict[str, Any]:
    """Code the data in blocks, each with the model of all before it and the first with none.

    Randomness is what the last model would still pay for all of it. Structure is the rest: the area between
    the losses and the last loss. Blocks that double make it an upper bound on that of smaller blocks.
    """
    sizes, blocks = bits.x, np.diff(bits.x)

    def parts(loss: np.ndarray) -> np.ndarray:
        whole = sizes[0] * math.log2(alphabet) + loss[..., :-1] @ blocks
        randomness = sizes[-1] * loss[..., -1]
        return np.stack([whole, whole - randomness, randomness], -1)

    names = ("bits", "structure", "randomness")
    return {"symbols": int(sizes[-1])} | {
        name: part._asdict() for name, part in zip(names, bits.map(parts).intervals(), strict=True)
    }
