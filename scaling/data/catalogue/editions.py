"""The text of the catalogue's hosted editions, without what their editors and web sites have added.

These read only files whose hash is pinned, so each may rely on its files' exact habits.
"""
# ruff: noqa: RUF001

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from scaling.data import readers
from scaling.data.corpus import Document
from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob
from scaling.parsing.corpus_options import ReaderOptions

_SITE_LINK = re.compile(r"\t.{0,60}|.*The (Latin Library|Classics (Page|Homepage)).*|\s*")
_LATIN_SPELLINGS = {"æ": "ae", "œ": "oe", "Æ": "Ae", "Œ": "Oe", "–": "—", "\xa0": " "}
_LATIN_SPELLINGS |= dict.fromkeys("‘’", "'") | dict.fromkeys("“”«»", '"')
_GREEK_LETTERS = "\u0386\u0388-\u03ce\u1f00-\u1fbc\u1fc2-\u1fcc\u1fd0-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ffc"
_GREEK_SPELLINGS = dict.fromkeys("’\u1fbd\u1fbf", "'") | {"（": "(", "）": ")", "·": ":", "\t": " "}
_BREATHINGS = str.maketrans("\u1fbf\u1ffe", "\u0313\u0314")  # from their spacing forms
# From ISO 15919 to IAST, and to one way of writing the avagraha and the stops.
_SANSKRIT_SPELLINGS = {
    "ē": "e",
    "ō": "o",
    "ṁ": "ṃ",
    "r̥̄": "ṝ",
    "r̥": "ṛ",
    "l̥": "ḷ",
    "’": "'",
    "/": "|",
    ".": "|",
}
_HAN = "\u3400-\u9fff\U00020000-\U0003ffff"


def _latin_library(files: list[File]) -> Iterator[Document]:
    """A page begins with its title and ends with links. Its figures are those of lines and sections."""
    for file in files:
        lines = text.clean(file.path.read_text("utf-8").replace("\0", "")).split("\n")[1:]
        while lines and _SITE_LINK.fullmatch(lines[-1]):
            lines.pop()
        page = _respelt("\n".join(lines), _LATIN_SPELLINGS)
        page = re.sub(r"\[[^][\d\n]{0,40}\d[^][\n]{0,40}\]|\([^()\d\n]{0,20}\d[^()\n]{0,30}\)", " ", page)
        page = re.sub(r"\n\s*(Dig|CJ|CTh)\.[\d. ]*(pr\.)?", "\n", page)
        page = re.sub(r"\d[\d.,:-]*([a-e]\b\.?)?", " ", page)
        if not page.isascii():  # words in Greek go, whether or not their encoding has survived
            page = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", page))
            page = re.sub(r"(?<!\S)[!-~]*[^\s!-~—†…§·]\S*", "", page)
        page = re.sub(r"[^A-Za-z\s.,:;?!'\"()—-]", "", page)
        # Headings and lists of chapters are in capitals.
        yield _document(filter(re.compile("[a-z]{2}").search, page.split("\n")))


def _tesserae(files: list[File]) -> Iterator[Document]:
    """Each line begins with its citation. A capital's breathing and accent stand before it."""

    def on_the_capital(match: re.Match[str]) -> str:
        marks = unicodedata.normalize("NFD", match[1]).translate(_BREATHINGS)
        return text.clean(match[2] + marks)

    def under_the_accent(match: re.Match[str]) -> str:
        parts = unicodedata.normalize("NFD", match[1])
        return text.clean(parts[0] + "\u0308" + parts[1:])

    for file in files:
        work = re.sub(r"<[^>\n]*>", "", text.whole(file, None))
        work = re.sub(
            "([\u0300-\u0345\u1fbf\u1ffe\u1fcd-\u1fcf\u1fdd-\u1fdf][\u0300-\u0345]*)([Α-Ω])",
            on_the_capital,
            work,
        )
        if "\u0308" in work:
            work = re.sub("(.)\u0308", under_the_accent, work)
        if re.search("[0-9]", work):  # citations, some of them turned into Greek letters with the text
            work = re.sub(r" ([α-ω]+\. ){1,3}[0-9][0-9.]*", " ", work)
        work = re.sub(f"[^{_GREEK_LETTERS} \n.,:;'“”‘()—-]", "", _respelt(work, _GREEK_SPELLINGS))
        yield _document(re.sub(r"-\s*", "", work).split("\n"))


def _tang_poems(files: list[File]) -> Iterator[Document]:
    """Notes stand in round brackets, which may be left open, and corrections in square ones."""
    for file in files:
        for poem in json.loads(file.path.read_bytes()):
            verse, notes = text.clean("\n".join(poem["paragraphs"])), 1
            while notes:
                verse, notes = re.subn(
                    r"（[^（）]*(）|\Z)|〖[^〗]*〗|\[[一二三四五六七八九十\d]+\]", "", verse
                )
            if re.search("全唐詩|今按", verse):  # not a poem, but a modern editor's remarks
                continue
            verse = re.sub(r"\{[^}]*\}|[\ue000-\uf8ff●]", "□", verse)  # a character that the editors lacked
            lines = re.sub(r"[][]", "", verse).split("\n")
            yield _document(filter(re.compile(f"[{_HAN}□][{_HAN}□，。？！、]*").fullmatch, lines))


def _sarit(files: list[File]) -> Iterator[Document]:
    """Each work, without verse numbers and variants, or the hyphens that some editors put in compounds."""
    for file in files:
        parts = readers.read(ReadJob(ReaderOptions(format="xml"), [file], Path()))
        work = "".join(str(chunk) for part in parts for chunk in part.chunks)
        work = re.sub(
            r"(?m)^.* iti pā-.*|\[[^][\n]*\]|\(?\b[A-Za-z]*_\d[\w.:;-]*\)?|\d[\d.,:]*([a-f]{1,2}\b)?",
            "",
            work,
        )
        work = re.sub(r"(?<=[eo]) ?\+a", " '", _respelt(work.lower(), _SANSKRIT_SPELLINGS))
        work = re.sub(r"[^a-zāīūṛṝḷṅñṭḍṇśṣṃḥ \n|']", "", re.sub(r"--+|[—,;:+]", " ", work))
        work = re.sub(r"\|[ |]*", lambda stops: " || " if stops[0].count("|") > 1 else " | ", work)
        yield _document(filter(None, (line.lstrip(" |") for line in work.split("\n"))))


def _kangyur(files: list[File]) -> Iterator[Document]:
    """A sutra begins at its catalogue number, and runs across lines and volumes. Of two spellings, the
    first is the woodblock's."""
    sutra: list[str] = []
    for file in files:
        volume = re.sub(r"[({]([^,(){}]*),[^(){}]*[)}]", r"\1", text.whole(file, None))
        for number, part in enumerate(re.split(r"\{D[^}]*\}", volume)):
            if number:
                yield Document(sutra)
                sutra = []
            sutra.append(re.sub("[^\u0f00-\u0fff ]+", "", part))
    yield Document(sutra)


def _respelt(content: str, spellings: dict[str, str]) -> str:
    for old, new in spellings.items():
        content = content.replace(old, new)
    return content


def _document(lines: Iterable[str]) -> Document:
    """With the spaces closed up that removed words have left."""
    content = "".join(" ".join(words) + "\n" for line in lines if (words := line.split()))
    return Document([_respelt(content, {"( )": "", "()": "", " ,": ",", " .": ".", "  ": " "})])


EDITIONS: dict[str, Callable[[list[File]], Iterator[Document]]] = {
    "latin-library": _latin_library,
    "tesserae": _tesserae,
    "tang-poems": _tang_poems,
    "sarit": _sarit,
    "kangyur": _kangyur,
}
