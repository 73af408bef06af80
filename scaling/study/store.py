"""A study's folder or bucket. A run is finished once its record is there; docs/store.md gives the layout.

Every write is of a whole key, and no key is ever given a value that contradicts another writer's. So a kill
at any moment, or a second worker or driver, leaves the store whole.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from scaling.data import Corpus
from scaling.errors import DamagedError, InputError, StoreError
from scaling.paths import STUDY_MARKER, SYSTEM_FILES
from scaling.storage import Folder, fingerprint, unseal
from scaling.study.plan import Plan
from scaling.training import Record, Run, checkpoints
from scaling.training.ids import check_id
from scaling.training.run import Precision
from scaling.wording import slug

if TYPE_CHECKING:
    from scaling.models.network import Network

FORMAT = 2
_NOT_CONTENT = {*SYSTEM_FILES, f"{STUDY_MARKER}.__lock", "lost+found"}
_MOST_VERIFIED = 250_000_000  # parameters, read on resuming; of larger models, only that they are there
_PLAN = TypeAdapter(Plan)


@dataclass(frozen=True)
class Store:
    root: Folder

    @classmethod
    def open(cls, path: str | Path) -> "Store":
        store = cls(Folder.at(path))
        if store._name() is None or store._kept.read("plan.json") is None:
            raise InputError(f"There is no study in {path}. Give the folder that `scaling run` wrote to.")
        return store

    @classmethod
    def at(cls, path: str | Path, name: str) -> "Store":
        """The store for the study `name`, if `path` is new, empty or already that study's. Writes nothing."""
        store = cls(Folder.at(path))
        if (found := store._name()) is None and store._holds_something() and (found := store._name()) is None:
            raise InputError(f"{path} already holds something that is not a study. Choose another --out.")
        if found not in (None, name):
            raise InputError(f"{path} holds the study {found!r}, not {name!r}. Choose another --out.")
        return store

    def create(self, name: str) -> None:
        """A store of an earlier format needs only a new marker, which keeps earlier releases out."""
        if self._name() is None or self.root.read_json(STUDY_MARKER)["format"] < FORMAT:
            self.root.write_json(STUDY_MARKER, {"format": FORMAT, "name": name})

    @contextmanager
    def begin(
        self, plan: Plan, corpora: list[Corpus], say: Callable[[str], None] = lambda _: None
    ) -> Iterator[None]:
        """Keep the plan and its corpora. A folder keeps other drivers out meanwhile, to spare their work."""
        self.create(plan.name)
        with ExitStack() as held:
            try:
                if not self.root.bucket:
                    held.enter_context(FileLock(self._kept.path / "driver.lock").acquire(timeout=0))
            except Timeout as error:
                raise InputError(
                    f"This study is already running in {self.root}. Wait for it to end."
                ) from error
            except OSError as error:
                raise StoreError(f"Cannot use {self.root}: {error.strerror}.") from error
            self.keep_corpora(corpora)
            self._set_aside_older_results(plan, say)
            self.keep_plan(plan)
            yield

    def _set_aside_older_results(self, plan: Plan, say: Callable[[str], None]) -> None:
        """A plan of a newer recipe shares no run with the last, whose report would otherwise be lost."""
        stored = self._kept.read("plan.json")
        if unseal(stored) is None or (revision := self.plan().revision) in (None, plan.revision):
            return
        archive = self.root / f"recipe-{revision}"
        figures = [f"figures/{name}" for name in (self.root / "figures").names()]
        self.root.copy_to(archive, ["runs.csv", "results.json", "report.html", *figures])
        self._kept.write(f"plan-recipe-{revision}.json", stored)
        say(
            f"The runs in {self.root} are of an earlier training recipe, and are not pooled with new ones. "
            f"Their models still open by id, and any report of them is now in {archive}."
        )

    def keep_corpora(self, corpora: list[Corpus]) -> None:
        for corpus in {corpus.digest: corpus for corpus in corpora}.values():
            corpus.copy_to(self._kept / "corpora" / corpus.digest)

    def keep_plan(self, plan: Plan) -> None:
        self._kept.write_json("precision.json", plan.precision)
        ids = sorted(run.id for run in plan.runs())
        self._kept.write_sealed("plan.json", _PLAN.dump_python(plan, mode="json") | {"ids": ids})

    def plan(self) -> Plan:
        if (value := unseal(self._kept.read("plan.json"))) is None:
            raise DamagedError(f"{self._kept / 'plan.json'} is damaged. Run the study again to restore it.")
        plan = _PLAN.validate_python(value)
        for run_id, stored in zip(sorted(run.id for run in plan.runs()), value.get("ids", ()), strict=False):
            check_id(run_id, stored)
        return plan

    def precision(self) -> Precision | None:
        """That of the study as it was last run, if any of it has been finished."""
        if self._name() is None or not (self._kept / "runs").names():
            return None
        return self._kept.read_json("precision.json")

    def corpus(self, digest: str) -> Corpus:
        if (corpus := Corpus.open(self._kept / "corpora" / digest)) is None:
            raise InputError(f"A corpus is missing from {self.root}. Run the study again to restore it.")
        return corpus

    def record(self, run_id: str) -> Record | None:
        """None if there is none, or it is damaged."""
        value = unseal(self._kept.read(f"runs/{run_id}.json"))
        return value and Record.from_json(value)

    def records(self, plan: Plan) -> dict[Run, Record]:
        return {run: record for run, record in self._read(plan.runs()) if record}

    def finished(self, run: Run, *, weights: bool) -> Record | None:
        """The run's record, if it is whole, and so are its weights if they are wanted."""
        record = self.record(run.id)
        return record if record and (not weights or self._has_weights(record, verify=True)) else None

    def remaining(
        self, plan: Plan, among: Collection[Run] | None = None, say: Callable[[str], None] = lambda _: None
    ) -> list[Run]:
        """The runs that are not finished, or whose record or wanted weights are damaged or gone."""
        runs = list(plan.runs() if among is None else among)
        found, kept = dict(self._read(runs) if self._name() else ()), plan.kept()
        records = [record for run, record in found.items() if record and run in kept]
        parents = {run.parent for run in runs if not found.get(run)}
        verified, budget = [], _MOST_VERIFIED
        for record in (records := sorted(records, key=lambda record: record.run.shape.params)):
            budget -= record.run.shape.total_params(record.alphabet)
            verified.append(budget >= 0 or record.run in parents)
        with ThreadPoolExecutor(16 if self.root.bucket else 1) as threads:
            whole = threads.map(self._has_weights, records, verified)
            spoilt = {record.run: "weights" for record, has in zip(records, whole, strict=True) if not has}
        spoilt |= {run: "record" for run, record in found.items() if record is None}
        for what, count in Counter(spoilt.values()).items():
            trouble = "a damaged record" if what == "record" else "damaged or missing weights"
            say(f"{count} run{' has' if count == 1 else 's have'} {trouble}, and will be trained again.")
        return [run for run in runs if run not in found or run in spoilt]

    def progress(self, run: Run) -> Folder:
        return self._kept / "progress" / run.id

    def commit(self, record: Record, weights: Any = None) -> Record:
        """The weights, if any, and then the record, which names them."""
        if weights is not None:
            record = replace(record, weights=checkpoints.save(self._weights(record.run), weights))
        self._kept.write_sealed(f"runs/{record.run.id}.json", record.to_json())
        self.progress(record.run).clear()
        return record

    def tidy(self, plan: Plan) -> None:
        """Delete the checkpoints that kills have left, and the weights that `keep` rules out."""
        ids, finished = {run.id for run in plan.runs()}, self._ids("runs")
        unwanted = ids - {run.id for run in plan.kept()} if plan.keep != "auto" else set()
        for kind, names in (("progress", ids & finished), ("weights", unwanted)):
            for run_id in names & self._ids(kind) if names else ():
                (self._kept / kind / run_id).clear()

    def with_weights(self, run_id: str) -> Record:
        if (record := self.record(run_id)) is None or record.failed:
            raise InputError(f"There is no finished run {run_id!r} in {self.root}. See runs.csv for ids.")
        if not self._has_weights(record, verify=False):
            raise InputError(
                f'The weights of {run_id} were not kept. Set keep = "all" under [compute], and run the '
                "study again."
            )
        return record

    def network(self, run_id: str) -> "Network":
        """The trained model of a finished run, by its id in runs.csv."""
        record = self.with_weights(run_id)
        return checkpoints.load_network(
            self._weights(record.run), str(record.weights), record.run.shape, record.alphabet
        )

    def recall(self, many_inputs: Iterable[Any]) -> Iterator[Any]:
        """What has been remembered for each, or None."""
        return map(unseal, self._kept.read_many(map(_measure_of, many_inputs)))

    def remember(self, inputs: Any, compute: Callable[[], Any]) -> Any:
        """A JSON value that depends on `inputs` alone, computed on first use."""
        if (value := next(self.recall([inputs]))) is None:
            self._kept.write_sealed(_measure_of(inputs), value := compute())
        return value

    @property
    def _kept(self) -> Folder:
        return self.root / "store"

    def _weights(self, run: Run) -> Folder:
        return self._kept / "weights" / run.id

    def _ids(self, kind: str) -> set[str]:
        return {name.partition("/")[0].removesuffix(".json") for name in (self._kept / kind).names()}

    def _read(self, runs: Collection[Run]) -> Iterator[tuple[Run, Record | None]]:
        """Each run that has a record, with None if it is damaged."""
        present = self._ids("runs")
        runs = [run for run in runs if run.id in present]
        for run, content in zip(
            runs, self._kept.read_many(f"runs/{run.id}.json" for run in runs), strict=True
        ):
            value = unseal(content)
            yield run, value and Record.from_json(value)

    def _has_weights(self, record: Record, verify: bool) -> bool:
        if record.failed or not record.weights:
            return record.failed
        if not verify:
            return bool(self._weights(record.run).names())
        try:
            checkpoints.read(self._weights(record.run), record.weights)
        except DamagedError:
            return False
        return True

    def _holds_something(self) -> bool:
        folder = self.root.path
        if self.root.bucket:
            return any(name.lower() not in _NOT_CONTENT for name in self.root.names() if name)
        return folder.exists() and (
            not folder.is_dir() or any(child.name.lower() not in _NOT_CONTENT for child in folder.iterdir())
        )

    def _name(self) -> str | None:
        if not self.root.bucket and not (self.root.path / STUDY_MARKER).is_file():
            return None
        try:
            if (marker := self.root.read_json(STUDY_MARKER)) is None:
                return None
            newer, name = marker["format"] > FORMAT, marker["name"]
        except (DamagedError, KeyError, TypeError) as error:
            raise InputError(
                f"{self.root / STUDY_MARKER} is damaged. It should hold "
                f'{{"format": {FORMAT}, "name": "the study\'s name"}}.'
            ) from error
        if newer:
            raise InputError(f"A newer civ-scaling wrote {self.root}. Upgrade to open it.")
        return str(name)


@dataclass(frozen=True)
class ReadOnlyStore(Store):
    """For looking at a study that may be running, or be someone else's. What it computes stays in memory."""

    _computed: dict[str, Any] = field(default_factory=dict, compare=False)

    def remember(self, inputs: Any, compute: Callable[[], Any]) -> Any:
        if (key := _measure_of(inputs)) not in self._computed:
            self._computed[key] = next(self.recall([inputs])) or compute()
        return self._computed[key]


def default_folder(name: str) -> Path:
    return Path("results", slug(name) or "study")


def _measure_of(inputs: Any) -> str:
    return f"measures/{fingerprint(inputs)}.json"
