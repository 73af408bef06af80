"""What experiment trackers and trainers export: the state of each run, and a training log."""

from collections.abc import Collection
from typing import Any

from scaling.errors import InputError
from scaling.parsing.header import name_key, shown
from scaling.tables.table import NAMED_ROWS, Table

_STATES = ("state", "status", "runstate", "runstatus", "trialstatus", "lifecyclestage")
# In the words of W&B, MLflow, Optuna, Ray Tune and Slurm.
_UNFINISHED = """failed crashed killed running pending preempted preempting stopped scheduled deleted fail
pruned waiting error errored paused cancelled canceled aborted timeout outofmemory nodefail"""
_RUN_NAMES = ("name", "runname", "runid", "run", "id", "number")


def finished_runs(table: Table, chosen_by: Collection[str]) -> Table:
    """Without the runs that stopped early or still go on.

    A column that rows were `chosen_by` is not asked.
    """
    unfinished, name = set(_UNFINISHED.split()), next(iter(_columns(table, _RUN_NAMES)), None)
    for column in _columns(table, _STATES):
        states = table.labels(column)
        kept = [column in chosen_by or name_key(str(state)) not in unfinished for state in states]
        if not any(kept):
            raise InputError(
                f"No run of {table.name} has finished. To use them anyway, give "
                f"--where {shown(column)}={shown(states[0])}."
            )
        runs = zip(table.labels(name) if name else [""] * len(states), states, kept, strict=True)
        gone = dict.fromkeys(
            f"{shown(run)} {shown(state)}".strip() for run, state, stays in runs if not stays
        )
        table = table.keep(kept, f"not finished ({', '.join(list(gone)[:NAMED_ROWS])})")
    return table


def steps_of(log_history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row for each step of a Hugging Face trainer's log, which has training and evaluation apart."""
    steps: dict[str, dict[str, Any]] = {}
    for number, entry in enumerate(log_history):
        if "train_runtime" not in entry:  # which sums up the whole run
            steps.setdefault(str(entry.get("step", f"entry {number}")), {}).update(entry)
    return list(steps.values())


def _columns(table: Table, keys: tuple[str, ...]) -> list[str]:
    """In the order of `keys`, also under a prefix like `info.`, unless that marks a run's own setting."""
    own = [column for column in table.header if not column.lower().startswith(("params.", "config."))]
    return [column for key in keys for column in own if name_key(column.rpartition(".")[2]) == key]
