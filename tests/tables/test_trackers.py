"""Synthetic exports, of runs that follow L = 1.5 + 40 / N^0.25."""

import json

import pandas as pd
import pytest

import scaling
from scaling import InputError

SIZES = [1000 * 3**power for power in range(7)]


def loss(size):
    return 1.5 + 40 / size**0.25


def runs(name, state, finished, *others):
    """The unfinished ones are the largest, and above the law."""
    rows = [(f"run-{size}", finished, size, loss(size)) for size in SIZES]
    rows += [(f"big-{n}", other, 10**7 * (n + 1), 2.4) for n, other in enumerate(others)]
    return pd.DataFrame(rows, columns=[name, state, "params", "loss"])


def law_of(table, **options):
    said = []
    found = scaling.fit(table, "power-floor", say=said.append, **options)
    return [found.parameters[name].estimate for name in ("E", "A", "alpha")], said


@pytest.mark.parametrize(
    "export",
    [
        ("Name", "State", "finished", "crashed", "failed", "killed", "running", "preempted"),
        ("tags.mlflow.runName", "status", "FINISHED", "FAILED", "KILLED", "RUNNING", "SCHEDULED"),
        ("info.run_id", "info.lifecycle_stage", "active", "deleted"),
        ("Run Name", "Status", "", " Failed "),
        ("number", "state", "COMPLETE", "PRUNED", "FAIL"),
    ],
)
def test_unfinished_runs_are_dropped_by_name(saved, export):
    law, [warning] = law_of(saved("runs.csv", runs(*export).to_csv(index=False)))
    assert law == pytest.approx([1.5, 40, 0.25], rel=1e-3)
    assert all(f"big-{n} {state.strip()}" in warning for n, state in enumerate(export[3:]))


def test_a_setting_called_state_drops_nothing():
    assert law_of(runs("name", "params.state", "running"))[1] == []


def test_unfinished_runs_are_used_only_when_asked_for():
    table = runs("Name", "State", "running")
    with pytest.raises(InputError, match=r"No run .* has finished.*--where State=running"):
        law_of(table)
    assert law_of(table, where={"state": "running"}) == (pytest.approx([1.5, 40, 0.25], rel=1e-3), [])


@pytest.mark.parametrize("indent", [2, None])
@pytest.mark.parametrize(("y", "floor"), [(None, 1.5), ("eval_loss", 1.75)])
def test_a_trainers_state_has_a_row_for_each_step(saved, indent, y, floor):
    log = [
        {"step": step, "epoch": step / 1e6, **entry}
        for step in SIZES
        for entry in ({"loss": loss(step), "grad_norm": 1.0}, {"eval_loss": loss(step) + 0.25})
    ]
    log.append({"step": SIZES[-1] + 7, "train_loss": 3.3, "train_runtime": 60.0, "total_flos": 1e15})
    state = {"global_step": SIZES[-1] + 7, "log_history": log, "stateful_callbacks": {"TrainerControl": {}}}
    file = saved("trainer_state.json", json.dumps(state, indent=indent))
    assert law_of(file, x="step", y=y) == (pytest.approx([floor, 40, 0.25], rel=1e-3), [])


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        (["width"], "no size column .* --x, from: width, loss"),
        (["params", "tokens"], "several size columns.* --x: params, tokens"),
    ],
)
def test_a_size_column_that_is_not_plain_is_asked_for(sizes, message):
    with pytest.raises(InputError, match=message):
        law_of(pd.DataFrame(dict.fromkeys(sizes, SIZES) | {"loss": map(loss, SIZES)}))
