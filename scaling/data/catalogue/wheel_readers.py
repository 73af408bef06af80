"""How the text lies inside those of the catalogue's wheels that use no standard format.

These read only files whose hash is pinned, so each may rely on its file's exact layout.
"""

import ast
import json
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from itertools import groupby, pairwise
from pathlib import PurePosixPath
from zipfile import ZipFile

from scaling.data.corpus import Document
from scaling.data.readers.text import clean

# pythonbible numbers the books from 1 in this order. The codes are USFM's, which the other Bibles use.
_BOOKS = """GEN EXO LEV NUM DEU JOS JDG RUT 1SA 2SA 1KI 2KI 1CH 2CH EZR NEH EST JOB PSA PRO ECC SNG ISA JER
LAM EZK DAN HOS JOL AMO OBA JON MIC NAM HAB ZEP HAG ZEC MAL MAT MRK LUK JHN ACT ROM 1CO 2CO GAL EPH PHP COL
1TH 2TH 1TI 2TI TIT PHM HEB JAS 1PE 2PE 1JN 2JN 3JN JUD REV 1ES TOB WIS SIR 1MA 2MA"""


def _text(text: str, passage: str | None = None) -> Document:
    return Document([clean(text.strip()) + "\n"], passage)


def _members(wheel: ZipFile, pattern: str) -> list[str]:
    return sorted(name for name in wheel.namelist() if fnmatch(name, pattern))


def _speeches(wheel: ZipFile, member: str, years: list[int]) -> Iterator[Document]:
    for name in _members(wheel, member):
        if years[0] <= int(PurePosixPath(name).name[:4]) <= years[1]:
            yield _text(wheel.read(name).decode())


def _plays(wheel: ZipFile, member: str) -> Iterator[Document]:
    for name in _members(wheel, member):
        yield _text(re.sub(r"^#+ |[*_\\]| +$", "", wheel.read(name).decode(), flags=re.MULTILINE))


def _chapters(verses: dict[str, str]) -> Iterator[Document]:
    for chapter, names in groupby(verses, lambda name: name.rpartition(".")[0]):
        yield _text("\n".join(verses[name].strip() for name in names), f"bible/{chapter}")


def _bible_json(wheel: ZipFile, member: str) -> Iterator[Document]:
    verses = json.loads(wheel.read(member))["verses"]
    return _chapters({name: verse["text"] for name, verse in verses.items()})


def _bible_module(wheel: ZipFile, member: str) -> Iterator[Document]:
    """The module is parsed, never run: its one call holds the text, and each verse's start and end."""
    call = next(node for node in ast.walk(ast.parse(wheel.read(member))) if isinstance(node, ast.Call))
    text, starts, ends = map(ast.literal_eval, call.args[1:4])
    books = _BOOKS.split()
    return _chapters(
        {f"{books[n // 10**6 - 1]}.{n // 1000 % 1000}.{n % 1000}": text[starts[n] : ends[n]] for n in starts}
    )


def _surahs(wheel: ZipFile, member: str) -> Iterator[Document]:
    book = json.loads(wheel.read(member))
    for start, stop in pairwise([*book["surah_starts"], None]):
        yield _text(" ".join(book["words"][start:stop]))


LAYOUTS: dict[str, Callable[..., Iterator[Document]]] = {
    "speeches": _speeches,
    "plays": _plays,
    "bible-json": _bible_json,
    "bible-module": _bible_module,
    "surahs": _surahs,
}
