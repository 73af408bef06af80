"""From a catalogue name, a path or a planted source to a corpus in the user's cache."""

import shutil
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from scaling.data.catalogue import CATALOGUE
from scaling.data.corpus import Corpus, Document, Unit, write_corpus
from scaling.data.planted import MarkovSource, StepsSource
from scaling.data.text import find_files, read_text
from scaling.errors import InputError, suggest
from scaling.storage import Folder, cache_folder, fingerprint, user_path

# Raise this when a reader changes what it reads, so that cached corpora are prepared again.
_READERS = 1


class Source(BaseModel):
    """Where a corpus comes from: exactly one of `name`, `path`, `markov` and `steps`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str | None = None
    path: Path | None = None
    markov: MarkovSource | None = None
    steps: StepsSource | None = None
    encoding: str = "utf-8"

    @field_validator("name")
    @classmethod
    def _in_catalogue(cls, name: str | None) -> str | None:
        if name is not None and name not in CATALOGUE:
            raise InputError(
                f"{name!r} is not in the catalogue. {suggest(name, CATALOGUE)} "
                'For your own files, write { path = "..." }.'
            )
        return name

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if [self.name, self.path, self.markov, self.steps].count(None) != 3:
            raise InputError("Give exactly one of name, path, markov and steps.")
        return self

    @classmethod
    def parse(cls, corpus: str, encoding: str = "utf-8") -> "Source":
        """A catalogue name or a path. `catalogue:NAME` and `./NAME` say which, where it could be either."""
        name = corpus.removeprefix("catalogue:")
        if name in CATALOGUE:
            if Path(corpus).exists():
                raise InputError(
                    f"{name!r} is both here and in the catalogue. Write ./{name} or catalogue:{name}."
                )
            return cls(name=name)
        if not Path(corpus).exists() and corpus.replace("-", "").isalnum():
            raise InputError(
                f"{corpus!r} is not a file, a folder or in the catalogue. {suggest(corpus, CATALOGUE)}"
            )
        if not corpus:
            raise InputError("The corpus is blank. Give a catalogue name or a path.")
        return cls(path=user_path(corpus), encoding=encoding)

    def about(self) -> dict[str, Any]:
        """What a report says of the source."""
        if self.name is not None:
            entry = CATALOGUE[self.name]
            return {key: getattr(entry, key) for key in ("title", "language", "era", "licence", "credit")}
        if planted := self.markov or self.steps:
            return planted.about()
        return {"title": f"Text from {self.path.name}" if self.path and self.path.name else "Text"}


def load_corpus(source: Source | str) -> Corpus:
    """The corpus of a source, catalogue name or path. It is prepared on first use and when a file changes."""
    if isinstance(source, str):
        source = Source.parse(source)
    if source.name is not None:
        entry = CATALOGUE[source.name]
        return _prepare(source.name, asdict(entry), entry.documents(), entry.unit)
    if planted := source.markov or source.steps:
        return _prepare("The planted source", planted.model_dump(), planted.documents(), "label")
    assert source.path is not None
    try:
        files = find_files(source.path)
        stats = {str(file.resolve()): file.stat() for file in files}
        state = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items()]
        origin = [state, len(files), source.encoding]
        return _prepare(str(source.path), origin, read_text(files, source.encoding), "byte")
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or source.path}: {error.strerror}.") from error


def _prepare(label: str, origin: Any, documents: Iterable[Document], unit: Unit) -> Corpus:
    """Write `documents` unless this origin was read before. Two processes may ask at once."""
    cache = Folder(cache_folder())
    key = fingerprint([_READERS, origin])
    draft = cache / "drafts" / key
    draft.path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{draft.path}.lock"):
        digest = cache.read_json(f"origins/{key}.json")
        if digest and (corpus := Corpus.open(cache / "corpora" / digest)):
            return corpus
        shutil.rmtree(draft.path, ignore_errors=True)
        try:
            corpus = write_corpus(draft, documents, unit)
            if not corpus.symbols:
                raise InputError(f"{label} is empty. Point to files that hold text.")
            corpus = corpus.copy_to(cache / "corpora" / corpus.digest)
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)
        cache.write_json(f"origins/{key}.json", corpus.digest)
        return corpus
