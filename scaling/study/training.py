"""Runs as tasks for the executor, and what a worker does with them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from scaling.models.shape import padded
from scaling.sizes import format_size
from scaling.study.pace import expected_seconds, expected_tokens
from scaling.study.placement import Need, Placement
from scaling.study.plan import Plan
from scaling.study.queue import Task
from scaling.study.store import Store
from scaling.training import Record, Run
from scaling.training.memory import Footprint, power_of_two


@dataclass(frozen=True)
class Order:
    """A run, and whether its weights are to be kept."""

    run: Run
    keep: bool


def need_of(run: Run, alphabet: int) -> Need:
    per_symbol = run.shape.flops_per_token(padded(alphabet))
    flops = power_of_two(per_symbol * expected_tokens(run) / 1e18) * 1e18
    return Need(Footprint.of(run, alphabet), per_symbol * run.tokens_per_step, flops)


def tasks_for(plan: Plan, runs: list[Run]) -> list[Task]:
    names, kept = plan.runs(), plan.kept()

    def task(run: Run) -> Task:
        alphabet, parent = plan.alphabet(run), run.parent
        symbols = run.recipe.steps * run.tokens_per_step if run.regime == "budget" else run.unique_tokens
        name = f"{names[run]}{f' after {names[parent]}' if parent else ''}, "
        name += f"{format_size(run.shape.params)} parameters, {format_size(symbols)} symbols, seed {run.seed}"
        kind = run.shape, run.recipe.batch, padded(alphabet)
        after = parent and Order(parent, True)
        return Task(Order(run, run in kept), name, kind, need_of(run, alphabet), expected_seconds(run), after)

    return list(map(task, runs))


def carry_out(
    store: Store, orders: list[Order], placement: Placement | None = None, **options: Any
) -> Iterator[tuple[Order, tuple[Record, str | None]]]:
    """Train the runs from wherever they had got to, and give each one's record, with any remark.

    A run that is finished, perhaps by another driver, is not trained again. `options` are those of `Job`.
    """
    from scaling.training.devices import Devices
    from scaling.training.loop import Job
    from scaling.training.packs import train_pack

    devices = Devices(placement.claim.devices, placement.shards) if placement else Devices()

    def commit(record: Record, weights: Any) -> Record:
        if devices.leads:
            record = store.commit(record, weights)
        devices.least(0)  # no process reports the run before it is stored
        return record

    jobs, order_of = [], {order.run: order for order in orders}
    for run, order in order_of.items():
        record, parent = store.finished(run, weights=order.keep), None
        if devices.least(record is not None) and record:
            yield order, (record, None)
            continue
        corpus = store.corpus(run.corpus)
        if run.parent:
            if (pretrained := store.record(run.parent.id)) is None:
                raise RuntimeError("its pretraining has not finished")
            if pretrained.failed:
                failed = replace(pretrained, run=run, alphabet=len(corpus.alphabet), steps=0, validation=[])
                yield order, (commit(failed, None), None)
                continue
            parent = store.network(pretrained.run.id), store.corpus(pretrained.run.corpus)
        jobs.append(Job(run, corpus, store.progress(run), parent, **options))
    for record, network, remark in (
        train_pack(jobs, devices, placement.pack if placement else 1) if jobs else ()
    ):
        order = order_of[record.run]
        yield order, (commit(record, network.weights if order.keep and not record.failed else None), remark)
