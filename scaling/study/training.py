"""Runs as tasks for the executor, and what a worker does with them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from scaling.errors import StoreError
from scaling.sizes import format_size, previous_power_of_two
from scaling.study.faults import TaskFailure
from scaling.study.placement import Need, Placement
from scaling.study.plan import Plan
from scaling.study.queue import Task
from scaling.study.store import Store
from scaling.training import Record, Run
from scaling.training.inheritance import AS_WRITTEN
from scaling.training.layout import Layout, layouts
from scaling.training.memory import Footprint
from scaling.training.pace import expected_seconds, expected_tokens

if TYPE_CHECKING:
    from scaling.training.devices import Devices

_READS_AT_ONCE = 16


@dataclass(frozen=True)
class Order:
    """A run, whether its weights are to be kept, and its population's layout.

    Without one, it trains alone.
    """

    run: Run
    keep: bool
    layout: Layout | None = field(default=None, compare=False)


class Finished(NamedTuple):
    record: Record
    remark: str | None = None  # on this run
    warning: str | None = None  # that many runs may share


def need_for(run: Run, layout: Layout) -> Need:
    """The same for all runs of a pack."""
    if layout.runs > 1:
        return Need(Footprint.of(layout, candidates=1), layout.iteration_flops, 1, layout.runs)
    flops = run.shape.flops_per_token(layout.vocabulary) * expected_tokens(run)
    footprint = Footprint.of(layout, run.unique_tokens, len(AS_WRITTEN) if run.start else 0)
    return Need(footprint, layout.iteration_flops, previous_power_of_two(flops / 1e18) * 1e18)


def need_alone(run: Run, alphabet: int) -> Need:
    return need_for(run, layouts({run: alphabet}, packed=False)[run])


def tasks_for(plan: Plan, runs: list[Run], packed: bool) -> list[Task]:
    names, kept = plan.runs(), plan.kept()
    layout_of = layouts({run: plan.alphabet(run) for run in (names if packed else runs)}, packed=packed)

    def task(run: Run) -> Task:
        layout, parent = layout_of[run], run.parent
        symbols = run.recipe.steps * run.tokens_per_step if run.regime == "budget" else run.unique_tokens
        name = f"{names[run]}{f' after {names[parent]}' if parent else ''}, "
        name += f"{format_size(run.shape.params)} parameters, {format_size(symbols)} symbols, seed {run.seed}"
        order, after = Order(run, run in kept, layout), parent and Order(parent, True)
        return Task(order, name, layout, need_for(run, layout), expected_seconds(run), after)

    return list(map(task, runs))


def carry_out(
    store: Store,
    orders: list[Order],
    placement: Placement | None = None,
    upcoming: Sequence[tuple[Layout, int]] = (),
    **options: Any,
) -> Iterator[tuple[Order, Any]]:
    """Train runs of one layout from wherever they had got to, and give each with `Finished`.

    A run that is finished, perhaps by another driver, is not trained again. In a pack, one that fails by its
    own fault comes with a `TaskFailure`. The `upcoming` layouts are compiled meanwhile. `options` are those
    of `Job`.
    """
    from scaling.training.devices import Devices
    from scaling.training.loop import train_population
    from scaling.training.trials import Job, Trained

    devices = Devices(placement.claim.devices, placement.shards) if placement else Devices()
    layout, width = orders[0].layout, placement.pack if placement else 1
    if layout and upcoming and devices.count == 1:
        _compile_ahead([(layout, width), *upcoming], devices)
    order_of, failures = {order.run: order for order in orders}, list[tuple[Order, TaskFailure]]()
    corpus_of, record_of, network_of = cache(store.corpus), cache(store.record), cache(store.network)

    def fail(run: Run, error: Exception) -> None:
        if len(orders) == 1 or isinstance(error, StoreError):
            raise error
        failures.append((order_of[run], TaskFailure.of(error)))

    def job_or_record(run: Run) -> Job | Record:
        corpus, parent = corpus_of(run.corpus), None
        if run.parent:
            if (pretrained := record_of(run.parent.id)) is None:
                raise RuntimeError("its pretraining has not finished")
            if pretrained.failed:
                failed = replace(pretrained, run=run, alphabet=len(corpus.alphabet), steps=0, validation=[])
                return store.commit(failed) if devices.is_primary else failed
            parent = network_of(run.parent.id), corpus_of(run.parent.corpus)
        return Job(run, corpus, store.progress(run), parent, **options)

    def commit(trained: Trained) -> Trained:
        record = trained.record
        weights = trained.network.weights if order_of[record.run].keep and not record.failed else None
        return trained._replace(record=store.commit(record, weights)) if devices.is_primary else trained

    with ThreadPoolExecutor(_READS_AT_ONCE if store.root.bucket else 1) as threads:
        records = list(threads.map(lambda order: store.finished(order.run, weights=order.keep), orders))
    jobs = []
    for order, record in zip(orders, records, strict=True):
        try:
            found = record if devices.all_min(record is not None) and record else job_or_record(order.run)
        except Exception as error:
            fail(order.run, error)
            continue
        if isinstance(found, Job):
            jobs.append(found)
        else:
            yield order, Finished(found)
    for job, trained in train_population(
        jobs, devices, width, layout, commit, lambda job, error: fail(job.run, error)
    ):
        devices.all_min(0)  # no process reports the run before it is stored
        yield order_of[job.run], Finished(trained.record, trained.remark, trained.warning)
    yield from failures


def _compile_ahead(populations: list[tuple[Layout, int]], devices: "Devices") -> None:
    """Not those with a fused attention kernel, which is chosen by trying it on their samples."""
    from scaling.models.kernel_choice import wants_fused_kernel
    from scaling.training.programs import compile_ahead
    from scaling.training.state import PopulationConfig

    compile_ahead(
        PopulationConfig.of(layout, width, devices)
        for layout, width in populations
        if not wants_fused_kernel(devices.platform, layout.precision, layout.shape.context)
    )
