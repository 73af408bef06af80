"""From a catalogue name, a path or a planted source to a corpus in the user's cache."""

import os
import shutil
import stat
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError, field_validator, model_validator

from scaling.data import readers
from scaling.data.cache import derived, prepared
from scaling.data.catalogue.entries import ABOUT, CATALOGUE, Entry
from scaling.data.corpus import Corpus
from scaling.data.readers.archives import unpack
from scaling.data.readers.files import File, find_files, searching
from scaling.data.readers.records import ReadJob
from scaling.data.synthetic import surrogates
from scaling.data.synthetic.civilizations import Civilization
from scaling.data.synthetic.planted import InteractionSource, MarkovSource, ProgramSource, StepsSource
from scaling.data.writing import EmptyCorpusError, write_corpus
from scaling.errors import InputError, suggest
from scaling.parsing.corpus_options import CorpusOptions, ReaderOptions
from scaling.parsing.sizes import format_bytes
from scaling.storage.folder import Folder
from scaling.storage.paths import user_path

PLANTED: dict[str, type[BaseModel]] = {
    "markov": MarkovSource,
    "steps": StepsSource,
    "programs": ProgramSource,
    "interactions": InteractionSource,
    "civilization": Civilization,
}
_SIGMF = (".sigmf-meta", ".sigmf-data")


class Source(CorpusOptions):
    """Where a corpus comes from (a `name`, a `path` or one planted source), and how to read it."""

    name: str | None = None
    path: Path | None = None
    markov: MarkovSource | None = None
    steps: StepsSource | None = None
    programs: ProgramSource | None = None
    interactions: InteractionSource | None = None
    civilization: Civilization | None = None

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
    def _consistent(self) -> Self:
        if sum(getattr(self, key) is not None for key in ("name", "path", *PLANTED)) != 1:
            raise InputError(f"Give exactly one of name, path, {', '.join(PLANTED)}.")
        for option, kind in (
            ("order", "markov"),
            ("period", "repeated-noise"),
            ("surrogate_seed", self.surrogate),
        ):
            if getattr(self, option) is not None and (not kind or self.surrogate != kind):
                raise InputError(f"`{option}` applies only with `surrogate`{f' = {kind}' if kind else ''}.")
        read_by_code = not self.path and (not self.name or CATALOGUE[self.name].layout)
        if read_by_code and (unused := self.given().keys() - {"unit", "drop"}):
            raise InputError(
                f"The option `{unused.pop()}` does not apply to this corpus; `unit` and `drop` do."
            )
        return self

    @classmethod
    def parse(cls, corpus: str | os.PathLike, **options: Any) -> "Source":
        """A catalogue name or a path. `catalogue:NAME` and `./NAME` say which, where it could be either."""
        origin = _origin(corpus) if isinstance(corpus, str) else {"path": user_path(Path(corpus))}
        try:
            return cls(**origin, **options)
        except ValidationError as error:
            problem = error.errors()[0]
            option = "".join(map(str, problem["loc"][:1]))
            if problem["type"] == "extra_forbidden":
                raise InputError(
                    f"There is no option {option!r}. {suggest(option, CorpusOptions.model_fields)}"
                ) from None
            cause = problem["ctx"]["error"] if problem["type"] == "value_error" else f"{problem['msg']}."
            raise InputError(f"{option}: {cause}" if option else str(cause)) from None

    @property
    def planted(self) -> MarkovSource | StepsSource | ProgramSource | InteractionSource | Civilization | None:
        return next(filter(None, (getattr(self, key) for key in PLANTED)), None)

    @property
    def surrogate_spec(self) -> surrogates.Surrogate | None:
        order = surrogates.ORDER if self.order is None else self.order
        period, seed = self.period or surrogates.PERIOD, self.surrogate_seed or 0
        return self.surrogate and surrogates.Surrogate(self.surrogate, order, period, seed)

    def about(self) -> dict[str, Any]:
        """What a report says of the source."""
        if self.name is not None:
            about = {key: value for key in ABOUT if (value := getattr(CATALOGUE[self.name], key)) is not None}
        elif planted := self.planted:
            about = planted.about()
        else:
            about = {"title": f"From {self.path.name}" if self.path and self.path.name else "Your files"}
        if not self.surrogate_spec:
            return about
        kept = {key: about[key] for key in ("licence", "credit") if key in about}
        return kept | {"title": f"{about['title']}, {self.surrogate_spec.title()}", "synthetic": True}


def _origin(corpus: str) -> dict[str, Any]:
    name, exists = corpus.removeprefix("catalogue:"), os.path.exists(corpus)  # noqa: PTH110
    if name in CATALOGUE:
        if exists:
            raise InputError(
                f"{name!r} is both here and in the catalogue. Write ./{name} or catalogue:{name}."
            )
        return {"name": name}
    if not exists and corpus.replace("-", "").isalnum():
        raise InputError(
            f"{corpus!r} is not a file, a folder or in the catalogue. {suggest(corpus, CATALOGUE)}"
        )
    if not corpus:
        raise InputError("The corpus is blank. Give a catalogue name or a path.")
    return {"path": user_path(corpus)}


def load_corpus(source: Source | str | os.PathLike, **options: Any) -> Corpus:
    """The corpus of a source; or of a catalogue name or path, read with the options in docs/corpora.md.

    It is prepared on first use, and again when a file changes.
    """
    if not isinstance(source, Source):
        source = Source.parse(source, **options)
    elif options:
        raise TypeError("A Source carries its own options.")
    try:
        corpus = _original(source)
    except EmptyCorpusError as error:
        raise InputError(
            f"{source.path or 'The corpus'} {error}. Point to files that hold content."
        ) from None
    return surrogate_of(corpus, source.surrogate_spec) if source.surrogate_spec else corpus


def surrogate_of(corpus: Corpus, surrogate: surrogates.Surrogate) -> Corpus:
    return derived(corpus, [corpus.digest, asdict(surrogate)], partial(surrogate.write, corpus))


def _original(source: Source) -> Corpus:
    given = source.given()
    if planted := source.planted:
        write = partial(write_corpus, documents=planted.documents(), unit=source.unit, drop=source.drop)
        return prepared([planted.model_dump(), given], lambda folder, _: write(folder))
    if source.name is not None:
        entry = CATALOGUE[source.name]
        return prepared([asdict(replace(entry, size={})), given], partial(_from_catalogue, entry, source))
    assert source.path is not None
    with searching(source.path):
        paths = _with_companions(find_files(source.path))
        # Any write changes a file's ctime, even one that restores its size and its time of modification.
        stats = {str(path.resolve()): (path.name, path.stat()) for path in paths}
    state = sorted(
        (real, name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for real, (name, s) in stats.items()
    )
    files = [File.named(path.as_posix(), path) for path in paths]
    private = not all(status.st_mode & stat.S_IROTH for _, status in stats.values())
    return prepared([state, len(files), given], partial(_from_files, files, source), private=private)


def _with_companions(paths: list[Path]) -> list[Path]:
    """A SigMF recording is two files, and either names it."""
    halves = [
        path.with_suffix(half) for path in paths if path.suffix.startswith(".sigmf-") for half in _SIGMF
    ]
    return list(dict.fromkeys([*paths, *filter(Path.is_file, halves)]))


def _from_catalogue(entry: Entry, source: Source, folder: Folder, scratch: Path) -> Corpus:
    if entry.layout:
        return write_corpus(folder, entry.laid_out(), source.unit, source.drop)
    drop = [*ReaderOptions.model_validate(entry.options).drop, *source.drop]
    options = ReaderOptions.model_validate(entry.options | source.given() | {"drop": drop})
    return _from_files(entry.fetch(scratch), options, folder, scratch)


def _from_files(files: list[File], options: ReaderOptions, folder: Folder, scratch: Path) -> Corpus:
    size, free = sum(file.path.stat().st_size for file in files), shutil.disk_usage(scratch).free
    if size > free:
        raise InputError(
            f"The files come to {format_bytes(size)}, and the cache's disk has {format_bytes(free)} free. "
            "Set SCALING_CACHE to a folder on a larger one."
        )
    job = ReadJob(options, [], scratch)
    job = replace(job, files=unpack(files, scratch, job.notes))
    documents = readers.read(job)
    drop = (
        [label.upper() for label in options.drop]
        if job.facts["format"] in ("fasta", "genbank")
        else options.drop
    )
    try:
        corpus = write_corpus(folder, documents, options.unit, drop)
    except EmptyCorpusError:
        if column := job.notes["rows without a label"] and job.facts.get("columns", {}).get("content"):
            raise InputError(
                f"The column {column!r} is empty throughout. Choose another with `column`."
            ) from None
        raise
    return replace(
        corpus,
        reading={"files": len(job.files), **job.facts, "passed_over": dict(+job.notes), **corpus.reading},
    )
