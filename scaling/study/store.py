"""A study's folder. A run is finished once its record is there; docs/store.md gives the layout."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from scaling.data import Corpus
from scaling.errors import InputError
from scaling.storage import STUDY_MARKER, SYSTEM_FILES, Folder, fingerprint, user_path
from scaling.study.plan import Plan
from scaling.training import Record, Run

if TYPE_CHECKING:
    from scaling.models.network import Network

FORMAT = 1
_NOT_CONTENT = {*SYSTEM_FILES, f"{STUDY_MARKER}.__lock"}


@dataclass(frozen=True)
class Store:
    root: Folder

    @classmethod
    def open(cls, path: str | Path) -> "Store":
        store = cls(Folder(_local(path)))
        if store._name() is None or store._kept.read("plan.json") is None:
            raise InputError(f"There is no study in {path}. Give the folder that `scaling run` wrote to.")
        return store

    @classmethod
    def at(cls, path: str | Path, name: str) -> "Store":
        """The store for the study `name`, if `path` is new, empty or already that study's. Writes nothing."""
        store = cls(Folder(_local(path)))
        folder, found = store.root.path, store._name()
        if found is None and folder.exists():
            if not folder.is_dir() or any(
                child.name.lower() not in _NOT_CONTENT for child in folder.iterdir()
            ):
                raise InputError(f"{path} already holds something that is not a study. Choose another --out.")
        elif found not in (None, name):
            raise InputError(f"{path} holds the study {found!r}, not {name!r}. Choose another --out.")
        return store

    @contextmanager
    def begin(self, plan: Plan, corpora: list[Corpus]) -> Iterator[None]:
        """Keep the plan and its corpora, and keep other drivers out meanwhile."""
        try:
            self.root.path.mkdir(parents=True, exist_ok=True)
            if self._name() is None:
                self.root.write_json(STUDY_MARKER, {"format": FORMAT, "name": plan.name})
            lock = FileLock(self._kept.path / "driver.lock").acquire(timeout=0)
        except Timeout as error:
            raise InputError(
                f"This study is already running in {self.root.path}. Wait for it to end."
            ) from error
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.root.path}: {error.strerror}. Choose another --out."
            ) from error
        with lock:
            for corpus in corpora:
                if Corpus.open(folder := self._kept / "corpora" / corpus.digest) is None:
                    corpus.copy_to(folder)
            self.keep_plan(plan)
            yield

    def keep_plan(self, plan: Plan) -> None:
        self._kept.write_json("plan.json", asdict(plan))

    def plan(self) -> Plan:
        return TypeAdapter(Plan).validate_python(self._kept.read_json("plan.json"))

    def corpus(self, digest: str) -> Corpus:
        if (corpus := Corpus.open(self._kept / "corpora" / digest)) is None:
            raise InputError(f"A corpus is missing from {self.root.path}. Run the study again to restore it.")
        return corpus

    def remaining(self, plan: Plan) -> list[Run]:
        """The plan's runs that have no record yet."""
        finished = set((self._kept / "runs").names())
        return [run for run in plan.runs() if f"{run.id}.json" not in finished]

    def record(self, run_id: str) -> Record | None:
        name = f"runs/{run_id}.json"
        try:
            value = self._kept.read_json(name)
            return None if value is None else Record.from_json(value)
        except ValueError as error:
            raise InputError(
                f"{self._kept.path / name} is damaged. Delete it and run the study again."
            ) from error

    def records(self, plan: Plan) -> dict[Run, Record]:
        return {run: record for run in plan.runs() if (record := self.record(run.id))}

    def carry_out(self, run: Run, **options: Any) -> Record:
        """Train `run` from wherever it had got to, unless it is finished. The record is written last."""
        from scaling.training import checkpoints
        from scaling.training.loop import train

        if record := self.record(run.id):
            return record
        progress = self._kept / "progress" / run.id
        corpus = self.corpus(run.corpus)
        if run.start and (parent := run.start.parent):
            if (pretrained := self.record(parent.id)) is None:
                raise RuntimeError("its pretraining has not finished")
            if pretrained.failed:
                record = replace(pretrained, run=run, alphabet=len(corpus.alphabet), steps=0, validation=[])
                self._kept.write_json(f"runs/{run.id}.json", record.to_json())
                return record
            options["parent"] = self.network(parent.id), self.corpus(parent.corpus)
        record, network = train(run, corpus, progress, **options)
        if not record.failed:
            checkpoints.save(self._kept / "weights" / run.id, network.weights)
        self._kept.write_json(f"runs/{run.id}.json", record.to_json())
        shutil.rmtree(progress.path, ignore_errors=True)
        return record

    def network(self, run_id: str) -> "Network":
        """The trained model of a finished run, by its id in runs.csv."""
        from scaling.training.checkpoints import load_network

        if (record := self.record(run_id)) is None or record.failed:
            raise InputError(
                f"There is no finished run {run_id!r} in {self.root.path}. See runs.csv for ids."
            )
        return load_network(self._kept / "weights" / run_id, record.run.shape, record.alphabet)

    def remember(self, inputs: Any, compute: Callable[[], Any]) -> Any:
        """A JSON value that depends on `inputs` alone, computed on first use."""
        name = f"measures/{fingerprint(inputs)}.json"
        if (value := self._kept.read_json(name)) is None:
            self._kept.write_json(name, value := compute())
        return value

    @property
    def _kept(self) -> Folder:
        return self.root / "store"

    def _name(self) -> str | None:
        if not (self.root.path / STUDY_MARKER).is_file():
            return None
        try:
            marker = self.root.read_json(STUDY_MARKER)
            newer, name = marker["format"] > FORMAT, marker["name"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.root.path / STUDY_MARKER} is damaged. Choose another --out.") from error
        if newer:
            raise InputError(f"A newer civ-scaling wrote {self.root.path}. Upgrade to open it.")
        return str(name)


def _local(path: str | Path) -> Path:
    if "://" in str(path):
        raise InputError(f"{path} is a URL, and studies can be kept only in folders. Give a folder.")
    return user_path(path).absolute()
