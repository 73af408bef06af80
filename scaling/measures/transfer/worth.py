"""The local data that an alien is worth, as a power law: worth = k (D / data)^a (N / params)^b."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np

from scaling.laws import Interval
from scaling.laws.curve import IntervalJson
from scaling.measures.transfer.gaps import Colour, Gap, matching_sizes

_MOST_BEYOND = 0.1  # of the replicates, in which blue never matches red


class Worth(TypedDict):
    symbols: IntervalJson  # k
    data: int
    params: int
    data_exponent: IntervalJson
    params_exponent: IntervalJson | None  # with one model size, there is none
    points: list[dict[str, float]]  # those that it is fitted to
    rms_error: float  # in natural logarithms


def worth(by_params: Mapping[int, tuple[Colour, Colour]]) -> Worth | None:
    """From red and blue at each model size. The worth at D is how much more data blue needs to match red.

    A point counts if red surely gains there, and blue matches it within the ladder. None if too few do.
    """
    places, columns = [], []
    for params, (red, blue) in by_params.items():
        gap = Gap.between(red, blue)
        sizes, beyond = matching_sizes(blue.curve(), gap.curve)
        extra = sizes - red.x
        counted = (np.quantile(extra, 0.025, 0) > 0) & (beyond.mean(0) <= _MOST_BEYOND) & gap.claimed
        for index in np.flatnonzero(counted):
            places.append((int(red.x[index]), params))
            columns.append(np.log(extra[:, index].clip(1)))
    if not places:
        return None
    logs, rows = np.log(places) - np.log(places[0]), np.array(columns)
    design = np.c_[np.ones(len(logs)), logs[:, : 1 + bool(logs[:, 1].any())]]
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return None
    level, *exponents = fitted = np.linalg.lstsq(design, rows, rcond=None)[0]
    by_data, *by_size = (Interval.of_rows(exponent).to_json() for exponent in exponents)
    return {
        "symbols": Interval.of_rows(np.exp(level)).to_json(),
        "data": places[0][0],
        "params": places[0][1],
        "data_exponent": by_data,
        "params_exponent": by_size[0] if by_size else None,
        "points": [
            {"data": data, "params": params, "symbols": float(np.exp(row[0]))}
            for (data, params), row in zip(places, rows, strict=True)
        ],
        "rms_error": float(np.sqrt(np.mean((design @ fitted - rows)[:, 0] ** 2))),
    }
