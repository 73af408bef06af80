"""The files that a path names, and their bytes with any compression undone."""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from scaling.data.corpus import Split
from scaling.errors import InputError
from scaling.storage.paths import STUDY_MARKER, SYSTEM_FILES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK = 1 << 20
MAX_FILES = 1_000_000
MAX_FOLDER_DEPTH = 100
MAX_EXPANSION = 200  # real text, tables and genomes expand less than thirtyfold
_FREE_EXPANSION = 100_000_000  # bytes
_DAMAGE = (
    EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, tarfile.TarError, zipfile.BadZipFile,
    NotImplementedError,
)  # fmt: skip
_LONG_WINDOW = {zstd.DecompressionParameter.window_log_max: 31}  # as `zstd --long=31` writes

_OPENERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bgz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(zstd.open, options=_LONG_WINDOW),
    ".zstd": partial(zstd.open, options=_LONG_WINDOW),
}


@dataclass(frozen=True)
class File:
    """`name` is what its owner calls it, and `path` where its bytes are, perhaps still compressed."""

    name: str
    path: Path
    packing: str = ""  # the suffix of its compression
    split: Split = Split.NONE  # if its owner has given it one

    @classmethod
    def named(cls, name: str, path: Path, split: Split = Split.NONE) -> "File":
        suffix = PurePosixPath(name).suffix.lower()
        return cls(name, path, suffix if suffix in _OPENERS else "", split)

    def __str__(self) -> str:
        return self.name if self.name.isprintable() else repr(self.name)

    @property
    def plain_name(self) -> PurePosixPath:
        """Its name without the suffix of its compression."""
        name = PurePosixPath(self.name)
        return name.with_suffix(".tar" if self.packing == ".tgz" else "") if self.packing else name

    @property
    def suffix(self) -> str:
        return self.plain_name.suffix.lower()

    def chunks(self, size: int = CHUNK) -> Generator[bytes, None, None]:
        with (
            self.reading(),
            self.path.open("rb") as raw,
            _OPENERS.get(self.packing, nullcontext)(raw) as stream,
        ):
            given = 0
            while chunk := stream.read(size):
                check_expansion(self, given := given + len(chunk), raw.tell())
                yield chunk

    def unpacked(self, scratch: Path) -> Path:
        """A path to its plain bytes, for libraries that need to seek."""
        if not self.packing:
            return self.path
        if not (target := scratch / f"plain-{abs(hash(self))}").exists():
            with target.open("wb") as plain:
                plain.writelines(self.chunks())
        return target

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, *_DAMAGE) as error:
            if isinstance(error, OSError) and error.strerror:
                raise InputError(f"Cannot read {self}: {error.strerror}.") from error
            raise InputError(f"{self} is damaged or cut short ({error}). Fetch it again.") from error


class Stream(io.RawIOBase):
    """Chunks of bytes as a file, for libraries that want one."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._held = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        held = self._held or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(held))
        buffer[:size], self._held = held[:size], held[size:]
        return size


@contextmanager
def searching(path: Path) -> Iterator[None]:
    """Put into words what goes wrong while the files of `path` are looked for."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error


def find_files(path: Path) -> list[Path]:
    """What a file, folder or glob names, without hidden files, system files or studies."""
    if path.is_file():
        return [path]
    if path.is_dir():
        files = _at_most(_walk(path), path)
    else:
        root = next(parent for parent in path.absolute().parents if parent.is_dir())
        pattern = str(path.absolute().relative_to(root))
        # Unlike Path.glob, this passes over hidden files.
        names = _at_most(glob.iglob(pattern, root_dir=root, recursive=True), path)  # noqa: PTH207
        if not names:
            raise InputError(f"There is no file or folder at {path}. Check the path.")
        matches = [root / name for name in names if is_content(name)]
        found = (file for match in matches for file in (_walk(match) if match.is_dir() else [match]))
        files = _at_most(dict.fromkeys(file for file in found if file.is_file()), path)
    above = {*path.parents, *path.absolute().parents}
    folders = {folder for file in files for folder in file.parents} - above
    studies = {folder for folder in folders if (folder / STUDY_MARKER).exists()}
    if not (files := [file for file in files if studies.isdisjoint(file.parents)]):
        raise InputError(f"There are no files in {path}. Point to a file or a folder of them.")
    return files


def check_expansion(file: File, unpacked: int, packed: int) -> None:
    if unpacked > max(_FREE_EXPANSION, MAX_EXPANSION * packed):
        raise InputError(f"{file} expands to over {MAX_EXPANSION} times its size. If so, unpack it yourself.")


def is_content(name: str) -> bool:
    """Whether no part of the path is hidden, a backup or a system file."""
    parts = [part for part in re.split(r"[/\\]", name) if part not in (".", "..")]
    return not any(
        part.startswith((".", "~$")) or part.endswith("~") or part.lower() in SYSTEM_FILES for part in parts
    )


def _walk(folder: Path, above: frozenset[str] = frozenset()) -> Iterator[Path]:
    real = os.path.realpath(folder)
    if real in above:  # a link back to a folder that holds it
        return
    if len(above) > MAX_FOLDER_DEPTH:
        raise InputError(f"{folder} lies over {MAX_FOLDER_DEPTH} folders deep. Move the files up.")
    for child in folder.iterdir():
        if is_content(child.name):
            if child.is_dir():
                yield from _walk(child, above | {real})
            elif child.is_file() or child.is_symlink():
                yield child


def _at_most(found: Iterable[Any], path: Path) -> list[Any]:
    if len(listed := list(islice(found, MAX_FILES + 1))) > MAX_FILES:
        raise InputError(f"{path} holds over {MAX_FILES:,} files. Join the small ones, as JSON Lines.")
    return listed
