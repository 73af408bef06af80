"""The scores of a study's checkpoints in its fields of tasks, as further curves with the same findings."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from scaling.measures.achievement import Field
from scaling.measures.achievement.fields import REVISION, attempts, intelligence
from scaling.storage import fingerprint
from scaling.study.executor import Executor
from scaling.study.findings import Findings
from scaling.study.placement import Placement
from scaling.study.plan import CorpusPlan, Plan
from scaling.study.points import Ladders, curve, gather
from scaling.study.queue import Task
from scaling.study.store import Store
from scaling.study.training import need_of
from scaling.training import Record, Run

METRIC = "task_intelligence"
_FEWEST_COMPARED = 5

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
            need = need_of(run, corpus.alphabet)  # as in training, so that the same workers serve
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


def field_findings(
    corpus: CorpusPlan, records: dict[Run, Record], scores: dict[Run, Scores], found: Findings
) -> dict[str, Any]:
    """`found` holds the corpus's own findings, of prediction."""
    if not scores:
        return {}
    from scaling.measures.achievement.learners import LEARNERS, Learner

    by_chance, results = attempts(corpus.fields, Learner(LEARNERS["random"]), seeds=5), {}
    for field in corpus.fields:
        scored = {
            run: _with_scores(record, field, scores[run]) for run, record in records.items() if run in scores
        }
        ladders, chance = Ladders(gather(corpus, scored)), intelligence(field, by_chance).estimate
        findings = replace(
            found,
            ladders=ladders,
            baseline=found.baseline._replace(accuracy=chance),
            simple=METRIC,
            composite=METRIC,
        )
        results[field.name] = {
            "tasks": len(field.tasks),
            "random": chance,
            "agreement": _agreement(ladders),
            **findings.thresholds(),
        }
        for points in results[field.name]["curves"].values():
            points[:] = [
                {key: value for key, value in point.items() if key == METRIC or not isinstance(value, dict)}
                for point in points
            ]
    return results


def _with_scores(record: Record, field: Field, scores: Scores) -> Record:
    """With one more metric, in which a task takes the place of a passage and its weight that of a count."""
    tally = np.multiply(scores[field.name], field.weights).tolist(), list(field.weights)
    return replace(record, tallies=record.tallies | {METRIC: tally})


def _agreement(ladders: Ladders) -> float | None:
    """The rank correlation, over the sweep's points, between achieving more and predicting better."""
    from scipy.stats import spearmanr  # slow to load, and most studies have no tasks

    points = ladders.main
    scores, bits = (
        curve(points, list(range(len(points))), metric).y for metric in (METRIC, "bits_per_symbol")
    )
    if len(points) < _FEWEST_COMPARED or np.ptp(scores) == 0 or np.ptp(bits) == 0:
        return None
    return float(spearmanr(scores, -bits).statistic)
