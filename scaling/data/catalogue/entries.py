"""The built-in corpora. Each is an entry in catalogue.toml, and downloads.toml pins their files."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal
from zipfile import ZipFile

from scaling.data.catalogue.download import Hosted, Wheel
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
    downloads: list[Hosted] | Wheel
    options: dict[str, Any] = field(default_factory=dict)  # for its reader, or for its layout
    layout: str | None = None  # for a wheel that uses no standard format
    script: str | None = None
    year: int | None = None  # about when it was composed
    work: str | None = None  # what it is a translation or edition of

    def fetch(self, scratch: Path) -> list[File]:
        if not isinstance(self.downloads, Wheel):
            return [File.named(Path(hosted.place).name, hosted.fetch()) for hosted in self.downloads]
        with ZipFile(self.downloads.fetch()) as wheel:
            (scratch / "member").write_bytes(wheel.read(self.files))
        return [File.named(self.files, scratch / "member")]

    def laid_out(self) -> Iterator[Document]:
        assert self.layout and isinstance(self.downloads, Wheel)
        with ZipFile(self.downloads.fetch()) as wheel:
            yield from LAYOUTS[self.layout](wheel, self.files, **self.options)


def _read() -> dict[str, Entry]:
    entries, pins = (
        tomllib.loads(files("scaling.data.catalogue").joinpath(f"{name}.toml").read_text("utf-8"))
        for name in ("catalogue", "downloads")
    )

    def downloads(source: str, pattern: str) -> list[Hosted] | Wheel:
        if source in pins["wheels"]:
            return Wheel(source, pins["wheels"][source])
        folder, hashes = pins[source]["folder"], pins[source]["files"]
        return [Hosted(f"{folder}/{name}", hashes[name]) for name in hashes if fnmatchcase(name, pattern)]

    return {
        name: Entry(downloads=downloads(entry.pop("from"), entry["files"]), **entry)
        for name, entry in entries.items()
    }


CATALOGUE = _read()
