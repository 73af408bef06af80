"""Files in a fixed order, with the members of each archive in its place."""

import io
import re
import shutil
import tarfile
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from scaling.data.readers.files import MAX_FILES, File, Stream, check_expansion, is_content
from scaling.data.readers.records import ReadJob
from scaling.errors import InputError

MAX_ARCHIVE_DEPTH = 3
_ABOUT = re.compile(
    r"(?i:(.*[\W_\d])?readme.*|"
    r"(read[ _-]me|licen[sc]es?|copying|citation)(\.(txt|md|rst|cff|rtf|pdf|html?))?)"
    r"|(LICEN[SC]E|COPYING)[._-].*|(CHANGELOG|CONTRIBUTING|AUTHORS|NOTICE)(\.(txt|md|rst))?"
)
# What Hugging Face's `datasets` and nanoGPT keep beside the data. A cache holds the rows again, processed.
_BESIDE = re.compile(r"dataset_(info|infos|dict)\.json|meta\.pkl")
_BESIDE_ARROW = re.compile(r"state\.json|cache-[0-9a-f]+(_\d+_of_\d+)?\.arrow")


def unpack(files: Iterable[File], job: ReadJob) -> list[File]:
    """`files` in order of name, with each archive's members in its place, and without READMEs."""
    unpacker = _Unpacker(job.scratch)
    found = [member for file in files for member in unpacker.members(file, _Allowance(file), 0)]
    has_arrow, content = any(file.suffix == ".arrow" for file in found), list[File]()
    aside: list[tuple[str, str]] = []
    for file in found:
        name = file.plain_name.name
        if _ABOUT.fullmatch(name):
            aside.append(("README and licence files", name))
        elif _BESIDE.fullmatch(name) or (has_arrow and _BESIDE_ARROW.fullmatch(name)):
            aside.append(("a data set's own records", name))
        else:
            content.append(file)
    for what, name in aside if content else ():
        job.pass_over(what, name)
    return sorted(content or found, key=lambda file: unicodedata.normalize("NFC", str(file.plain_name)))


@dataclass
class _Allowance:
    """How much a file may still expand to."""

    file: File
    spent: int = 0

    def spend(self, size: int) -> None:
        self.spent += size
        check_expansion(self.file, self.spent, self.file.path.stat().st_size)


@dataclass(frozen=True)
class _Unpacker:
    """Members are written under numbers, never their own names, so no archive can choose where it writes."""

    scratch: Path
    _numbers: Iterator[int] = field(default_factory=count)

    def members(self, file: File, allowance: _Allowance, depth: int) -> Iterator[File]:
        if file.suffix not in (".zip", ".tar", ".sigmf") or not file.path.stat().st_size:
            yield file
            return
        if depth == MAX_ARCHIVE_DEPTH:
            raise InputError(
                f"{file} lies within {depth} other archives, which is too deep. Unpack it yourself."
            )
        with file.reading():
            members = list(self._copy(file, allowance))
        for member in members:
            yield from self.members(member, allowance, depth + 1)

    def _copy(self, file: File, allowance: _Allowance) -> Iterator[File]:
        for name, size, open_member in self._zip(file) if file.suffix == ".zip" else self._tar(file):
            allowance.spend(size)
            if (number := next(self._numbers)) > MAX_FILES:
                raise InputError(f"{file} holds over {MAX_FILES:,} files. Join the small ones.")
            if is_content(name):
                with open_member() as member, (target := self.scratch / str(number)).open("wb") as copy:
                    shutil.copyfileobj(member, copy)
                yield File.named(f"{file.name}/{name.removeprefix('./')}", target, file.split)

    def _zip(self, file: File) -> Iterator[tuple[str, int, Callable[[], Any]]]:
        with zipfile.ZipFile(file.unpacked(self.scratch)) as archive:
            _Allowance(file).spend(sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                if member.flag_bits & 1:
                    raise InputError(f"{file} needs a password. Unpack it yourself.")
                is_link = member.external_attr >> 28 == 0xA
                if not member.is_dir() and not is_link:
                    yield member.filename, member.file_size, partial(archive.open, member)

    def _tar(self, file: File) -> Iterator[tuple[str, int, Callable[[], Any]]]:
        chunks = file.chunks()
        with tarfile.open(fileobj=io.BufferedReader(Stream(chunks)), mode="r|") as archive:
            for member in archive:
                if member.isfile():
                    yield member.name, member.size, partial(archive.extractfile, member)
        for _ in chunks:  # a compressed file's checksum comes last
            pass
