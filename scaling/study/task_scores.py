"""Gives a study's checkpoints their fields of tasks, and keeps the scores."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from scaling.measures.achievement import Field
from scaling.measures.achievement.fields import REVISION, attempts
from scaling.storage import fingerprint
from scaling.study.executor import Executor
from scaling.study.placement import Placement
from scaling.study.plan import CorpusPlan, Plan
from scaling.study.queue import Task
from scaling.study.store import Store
from scaling.study.training import need_alone
from scaling.training import Record, Run

Scores = dict[str, list[float]]  # for each field, of each task


def _inputs(corpus: CorpusPlan, records: dict[Run, Record]) -> dict[Run, list[Any]]:
    if not corpus.fields:
        return {}
    fields = fingerprint([[field.name, list(map(asdict, field.tasks))] for field in corpus.fields])
    found = ((cell.run, records.get(cell.run)) for cell in corpus.cells)
    return {
        run: ["tasks", REVISION, fields, record.weights] for run, record in found if record and record.weights
    }


def recalled(store: Store, corpus: CorpusPlan, records: dict[Run, Record]) -> dict[Run, Scores]:
    inputs = _inputs(corpus, records)
    return {run: scores for run, scores in zip(inputs, store.recall(inputs.values()), strict=True) if scores}


def score_checkpoints(store: Store, plan: Plan, executor: Executor) -> int:
    """Score those that have not been. Returns how many ended in an error."""
    records, errors = store.records(plan) if plan.has_fields else {}, 0
    for name, corpus in plan.corpora.items():
        inputs, done = _inputs(corpus, records), recalled(store, corpus, records)
        tasks = []
        for run in inputs.keys() - done.keys():
            need = need_alone(run, corpus.alphabet)  # as in training, so that the same workers serve
            tasks.append(Task((run.id, tuple(inputs[run])), f"the tasks of run {run.id}", run.shape, need, 1))
        if tasks:
            executor.say(f"Giving tasks to {len(tasks)} models of {name}")
        for outcome in executor.run(tasks, partial(_score, store, corpus.digest, corpus.fields)):
            if outcome.error:
                executor.say(f"The tasks of run {outcome.key[0]} failed ({outcome.error})")
                errors += 1
    return errors


def _score(
    store: Store, corpus: str, fields: list[Field], keys: list[Any], _: Placement
) -> Iterator[tuple[Any, None]]:
    from scaling.study.actors import network_actor

    def scores(run_id: str) -> Scores:
        actor = network_actor(store.network(run_id), store.corpus(corpus))
        tried = attempts(fields, actor)
        if failure := next((one.failure for [one] in tried.values() if one.failure), None):
            raise RuntimeError(failure)
        return {field.name: [tried[task][0].score for task in field.tasks] for field in fields}

    for run_id, inputs in keys:
        store.remember(inputs, partial(scores, run_id))
        yield (run_id, inputs), None
