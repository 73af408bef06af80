"""How often a model solves the tasks with one right answer, from what their passages cost it."""

import math
from functools import cache

import numpy as np
from jaxtyping import Float, Integer

from scaling.data.hard_tasks import COPIES, TaskItems
from scaling.evaluation.spans import Tally

HARD_TASK = "proofreading"  # the headline one
PROOFREADING = {k: HARD_TASK if k == 16 else f"proofreading_{k}" for k in (1, 2, 4, 8, 16, 32)}  # by copies
TASKS = (*PROOFREADING.values(), "reply")
_TIE = 1e-4  # bits; float32's rounding decides nothing


def task_tallies(
    items: TaskItems, bits: Float[np.ndarray, "n"], passages: Integer[np.ndarray, "passages"]
) -> dict[str, Tally]:
    """For each of the held-out sample's `passages`, in order.

    A task that it yields no item of is left out.
    """

    def tally(solved: np.ndarray, sources: np.ndarray) -> Tally:
        rows = np.searchsorted(passages, sources.ravel())
        return np.bincount(rows, solved.ravel(), len(passages)).tolist(), np.bincount(
            rows, None, len(passages)
        ).tolist()

    versions, replies = items.costs(bits)
    tallies = {}
    if len(versions):
        margins = versions[:, 1:] - versions[:, :1]
        beaten, tied = np.sum(margins > _TIE, 1), np.sum(np.abs(margins) <= _TIE, 1)
        tallies = {
            name: tally(_beats_all(k)[beaten, tied], items.proofread) for k, name in PROOFREADING.items()
        }
    if len(replies):
        # A reply that is likely after any prompt is no better an answer for that.
        costs = replies - replies.mean(1, keepdims=True)
        chosen = costs <= costs.min(2, keepdims=True) + _TIE
        tallies["reply"] = tally(np.diagonal(chosen, axis1=1, axis2=2) / chosen.sum(2), items.replied)
    return tallies


@cache
def _beats_all(k: int) -> Float[np.ndarray, "beaten tied"]:
    """The chance that a passage beats k of its copies, drawn without replacement. A coin settles each tie."""
    counts = range(COPIES + 1)
    ways = [
        [sum(math.comb(tied, n) * math.comb(beaten, k - n) / 2**n for n in range(k + 1)) for tied in counts]
        for beaten in counts
    ]
    return np.array(ways) / math.comb(COPIES, k)
