"""The built-in corpora. Each is an entry in catalogue.toml, and downloads.toml pins their files."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal
from zipfile import ZipFile

from scaling.data.catalogue.download import Hosted, Wheel, fetch_all
from scaling.data.catalogue.editions import EDITIONS
from scaling.data.catalogue.wheel_readers import LAYOUTS
from scaling.data.corpus import Document
from scaling.data.readers.files import File

ABOUT = ("title", "kind", "language", "script", "era", "year", "work", "licence", "credit")


@dataclass(frozen=True)
class Entry:
    title: str
    kind: Literal["text", "animal", "genome", "undeciphered"]
    language: str  # or species
    era: str
    licence: str
    credit: str
    size: dict[str, int]  # its documents, symbols and alphabet
    files: str  # a pattern for its files' names
    source: str  # a wheel or a table in downloads.toml
    options: dict[str, Any] = field(default_factory=dict)  # for its reader, or for its layout
    layout: str | None = None  # for files that no reader gives clean
    script: str | None = None
    year: int | None = None  # about when it was composed
    work: str | None = None  # what it is a translation or edition of

    @cached_property
    def downloads(self) -> list[Hosted] | Wheel:
        if self.source in _PINS["wheels"]:
            return Wheel(self.source, _PINS["wheels"][self.source])
        folder, hashes = _PINS[self.source]["folder"], _PINS[self.source].get("files")
        if hashes is None:
            listed = (line.split("  ", 1) for line in _text(f"pins/{self.source}.sha256").splitlines())
            hashes = {name: sha256 for sha256, name in listed}
        return [Hosted(f"{folder}/{name}", hashes[name]) for name in hashes if fnmatchcase(name, self.files)]

    @property
    def origin(self) -> list[Any]:
        """A JSON value that changes with what is fetched, and with how it is read."""
        downloads = [self.downloads] if isinstance(self.downloads, Wheel) else self.downloads
        return [self.files, self.options, self.layout, [vars(one) for one in downloads]]

    def fetch(self, scratch: Path) -> list[File]:
        if not isinstance(self.downloads, Wheel):
            return fetch_all(self.downloads)
        with ZipFile(self.downloads.fetch()) as wheel:
            (scratch / "member").write_bytes(wheel.read(self.files))
        return [File.named(self.files, scratch / "member")]

    def laid_out(self) -> Iterator[Document]:
        assert self.layout
        if not isinstance(self.downloads, Wheel):
            yield from EDITIONS[self.layout](fetch_all(self.downloads))
            return
        with ZipFile(self.downloads.fetch()) as wheel:
            yield from LAYOUTS[self.layout](wheel, self.files, **self.options)


def _text(name: str) -> str:
    return files("scaling.data.catalogue").joinpath(name).read_text("utf-8")


_PINS = tomllib.loads(_text("downloads.toml"))
CATALOGUE = {
    name: Entry(source=entry.pop("from"), **entry)
    for name, entry in tomllib.loads(_text("catalogue.toml")).items()
}
