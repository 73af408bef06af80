"""How complex a corpus is: two-part code lengths, and the prequential split."""

import math
from typing import NotRequired, TypedDict

import numpy as np
from jaxtyping import Float

from scaling.laws import Curve, Interval
from scaling.laws.curve import IntervalJson


class Minimum(IntervalJson):
    params: int
    edge: str | None  # the end of the model sizes at which it lies, if at one: it may be lower beyond


class CodeLength(TypedDict):
    params: int
    model_bits: float
    bits: IntervalJson
    rough: IntervalJson


class Complexity(TypedDict):
    raw_bits: float
    curve: list[CodeLength]
    minimum: Minimum
    ratio: IntervalJson
    rough: Minimum
    prequential: NotRequired[dict[str, IntervalJson | int] | None]


def two_part(
    bits: Curve, accuracy: Curve, total_params: Float[np.ndarray, "points"], symbols: int, alphabet: int
) -> Complexity:
    """For a ladder of models: the model's bits, plus `symbols` times its bits per held-out symbol.

    A parameter costs log2(symbols) / 2 bits, the precision that so much data can pin it down to. The rough
    form counts a parameter and a wrong guess as one each.
    """
    model_bits, raw = total_params * math.log2(symbols) / 2, symbols * math.log2(alphabet)
    lengths = bits.map(lambda loss: model_bits + symbols * loss.clip(0))
    rough = accuracy.map(lambda right: total_params + symbols * (1 - right.clip(0, 1)))
    least = _minimum(lengths)
    points = zip(bits.x, model_bits, lengths.intervals(), rough.intervals(), strict=True)
    curve = [
        CodeLength(params=int(params), model_bits=float(model), bits=length.to_json(), rough=errors.to_json())
        for params, model, length, errors in points
    ]
    ratio = Interval(raw / least["estimate"], raw / least["high"], raw / least["low"]).to_json()
    return Complexity(raw_bits=raw, curve=curve, minimum=least, ratio=ratio, rough=_minimum(rough))


def _minimum(curve: Curve) -> Minimum:
    index = int(curve.y.argmin())
    return {**curve.intervals()[index].to_json(), "params": int(curve.x[index]), "edge": curve.edge(index)}


def prequential(bits: Curve, alphabet: int) -> dict[str, IntervalJson | int]:
    """Code the data in blocks, each with the model of all before it and the first with none.

    Randomness is what the last model would still pay for all of it. Structure is the rest: the area between
    the losses and the last loss. Blocks that double make it an upper bound on that of smaller blocks.
    """
    sizes, blocks = bits.x, np.diff(bits.x)

    def parts(loss: np.ndarray) -> np.ndarray:
        whole = sizes[0] * math.log2(alphabet) + loss[..., :-1] @ blocks
        randomness = sizes[-1] * loss[..., -1]
        return np.stack([whole, whole - randomness, randomness], -1)

    whole, structure, randomness = (part.to_json() for part in bits.map(parts).intervals())
    return {"symbols": int(sizes[-1]), "bits": whole, "structure": structure, "randomness": randomness}
