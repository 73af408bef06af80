"""The lead of a budget study, from made-up records whose best size goes as the root of the FLOPs."""

import numpy as np

from scaling.evaluation.record import Record

STUDY = """
name = "budget"
seeds = 2
[corpora]
chain = { markov = { symbols = "100k" } }
[sweep]
params = [800, "3k", "12k", "50k"]
"""


def made_up(run):
    tokens, rng = run.tokens, np.random.default_rng(int(run.id, 16))
    bits = 0.5 + 20 / run.shape.params**0.5 + 60 / tokens**0.5
    values = {"bits_per_symbol": bits, "accuracy": 1 - bits / 4}
    return Record(
        run=run,
        alphabet=4,
        ending="converged",
        steps=10,
        best_step=10,
        validation=[(10, bits)],
        tallies={
            name: ((1000 * rng.normal(y, 0.002, 20)).tolist(), [1000] * 20) for name, y in values.items()
        },
        seconds=1.0,
        train_seconds=1.0,
        environment={"device": "none"},
    )
