"""Conduct a planned study: settle what it runs on, train what the store lacks, and refine."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import cast

from scaling.data import Corpus
from scaling.errors import InputError
from scaling.study.executor import Executor
from scaling.study.file import Study
from scaling.study.placement import Placement, device_name
from scaling.study.plan import Plan
from scaling.study.queue import Task
from scaling.study.refine import refine
from scaling.study.screens import screens
from scaling.study.store import Store
from scaling.study.task_scores import score_checkpoints
from scaling.study.training import carry_out, need_alone, tasks_for
from scaling.training import Run
from scaling.training.layout import Layout

# Given the runs done, their total and the seconds left, it gives a function to call as each run ends.
Progress = Callable[[int, int, float], AbstractContextManager[Callable[[int, str, float], None]]]


def settled(plan: Plan, store: Store, executor: Executor) -> Plan:
    """The plan in its precision: that asked for, or the store's, so that a study can change machines."""
    compute, before = executor.compute, store.precision()
    precision = compute.precision
    if precision == "auto":
        precision = before or ("float32" if executor.device == "cpu" else "bfloat16")
    return replace(plan.in_precision(precision), keep=compute.keep)


def conduct(
    study: Study, plan: Plan, corpora: list[Corpus], store: Store, executor: Executor, progress: Progress
) -> tuple[Plan, int]:
    """The plan as it has grown, and how many of its runs ended in an error."""
    if executor.cluster.address:
        store.create(plan.name)  # the nodes are asked whether they see it
    plan = settled(plan, store, executor)
    to_do = store.remaining(plan, say=executor.say)
    executor.check(tasks_for(plan, to_do, executor.packs))
    if (
        to_do
        and plan.precision == "bfloat16"
        and executor.device == "cpu"
        and executor.compute.device == executor.compute.precision == "auto"
    ):
        raise InputError(
            "This study began on accelerators, and there are none here. To go on slowly, give --device cpu."
        )

    def fits(run: Run) -> bool:
        return isinstance(executor.placement(need_alone(run, plan.alphabet(run))), Placement)

    with store.begin(plan, corpora, executor.say):
        verdicts = {name: found["verdict"] for name, found in screens(store, plan).items()} if to_do else {}
        for verdict in dict.fromkeys(verdicts.values()):
            executor.say(
                f"Screened as {verdict}: {', '.join(name for name in verdicts if verdicts[name] == verdict)}"
            )
        errors = sum(_train(plan, to_do, store, executor, progress))
        while not errors and (grown := refine(study, store, plan, fits)):
            added = [run for run in grown.runs() if run not in plan.runs()]
            executor.say(f"Refining with {len(added)} more runs")
            store.keep_plan(plan := grown)
            to_do = store.remaining(plan, added, say=executor.say)
            errors = sum(_train(plan, to_do, store, executor, progress))
        errors += score_checkpoints(store, plan, executor)
        store.tidy(plan)
    return plan, errors


def _train(
    plan: Plan, to_do: list[Run], store: Store, executor: Executor, progress: Progress
) -> Iterator[bool]:
    """Whether each run ended in an error."""
    tasks, total = {task.key: task for task in tasks_for(plan, to_do, executor.packs)}, len(plan.runs())
    if not tasks:
        executor.say(f"All {total} runs are done")
        return
    count = executor.device_count()
    units = device_name(executor.device, plural=count != 1)
    executor.say(f"Training {len(tasks)} of {total} runs in {plan.precision}, with {count} {units}")
    at_once = max(1, executor.crews_for(next(iter(tasks.values()))))
    seconds = sum(task.seconds for task in tasks.values()) / at_once
    upcoming = _populations(tasks.values(), executor)
    do = partial(carry_out, store, upcoming=upcoming, checkpoint_seconds=executor.compute.checkpoint_seconds)
    warned: set[str | None] = {None}
    with progress(total - len(tasks), total, seconds) as advance:
        for done, outcome in enumerate(executor.run(list(tasks.values()), do), total - len(tasks) + 1):
            name, (record, remark, warning) = tasks[outcome.key].name, outcome.result or (None, None, None)
            if warning not in warned:
                warned.add(warning)
                executor.say(str(warning))
            if record is None or record.failed:
                event = f"{name}: failed"
                executor.say(f"{event} ({outcome.error or 'it diverged'})")
            else:
                event = f"{name}: {record.row()['accuracy']:.1%}{f' ({remark})' if remark else ''}"
            advance(done, event, outcome.seconds_left)
            yield record is None


def _populations(tasks: Iterable[Task], executor: Executor) -> list[tuple[Layout, int]]:
    """Each layout that one accelerator trains, with its width, in about the order of their use."""
    if executor.device == "cpu":  # no core is idle
        return []
    groups = {task.group: task for task in sorted(tasks, key=lambda task: -task.seconds)}
    placements = ((cast(Layout, task.kind), executor.placement(task.need)) for task in groups.values())
    found = (
        (layout, one.pack)
        for layout, one in placements
        if isinstance(one, Placement) and one.claim.devices == 1
    )
    return list(dict.fromkeys(found))
