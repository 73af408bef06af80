"""XML: TEI and CES by their conventions, and any other by the names of its elements."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from html.entities import html5
from itertools import islice
from typing import Any

from scaling.data.corpus import Document
from scaling.data.readers import text
from scaling.data.readers.files import File, Stream
from scaling.data.readers.records import Item, ReadJob, as_line, each_file, in_sequence
from scaling.errors import InputError


@dataclass(frozen=True)
class _Schema:
    elements: Collection[str] = ()
    skip: Collection[str] = ()
    group: Collection[str] = ()


_RUNNING = "p l ab u s seg quote item cell opener closer salute signed dateline postscript"
_EDITORIAL = """teiHeader note bibl head speaker stage label fw figure front back listBibl castList rdg
standOff desc commentary bibliography apparatus"""
_TEI = _Schema(_RUNNING.split(), _EDITORIAL.split(), ("chapter", "poem"))
_CES = _Schema(("p", "s", "seg"), ("cesHeader", "head", "note"), ("chapter",))
_SCHEMAS = {
    "TEI": _TEI,
    "TEI.2": _TEI,
    "teiCorpus": replace(_TEI, group=("TEI", *_TEI.group)),
    "cesDoc": _CES,
    "cesCorpus": _CES,
}
_BLOCKS = {"p", "l", "ab", "lb", "cb", "item", "cell"}  # words do not run across these
_JOIN = "\0"  # stands for a line break within a word
_ENTITY = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)(\w{2,30};)")
_CHAPTER = re.compile(r"b\.(\w{3})(\.\d+)")
# Where the CES Bibles' names of books differ from USFM's, which the catalogue's other Bibles use.
_BOOKS = {"MAR": "MRK", "JOH": "JHN", "PHI": "PHP", "JAM": "JAS", "1JO": "1JN", "2JO": "2JN", "3JO": "3JN"}
_BOOKS |= {"SON": "SNG", "EZE": "EZK", "JOE": "JOL", "NAH": "NAM"}


@each_file
def read_xml(file: File, job: ReadJob) -> Iterator[Document]:
    """Each chosen element is a line of text, or one label."""
    if (
        not job.options.work
        and not job.options.group
        and re.search("<cesDoc.*id=.b\\.", text.head(file, None), re.S)
    ):
        job = job.with_options(work="bible")
    return in_sequence(_records(file, job), file, job)


def _records(file: File, job: ReadJob) -> Iterator[Item]:
    options, schema, seen = job.options, None, Counter[str]()
    keys: list[Any] = [None]  # the document of each open element
    content = skipped = None  # the outermost open element of each kind
    found = grouped = 0
    for event, element in _events(file, job):
        if schema is None:
            usual = _SCHEMAS.get(_tag(element), _Schema())
            skip = {*usual.skip} - {*options.elements} | {*options.skip}
            schema = _Schema(options.elements or usual.elements, skip, options.group or usual.group)
        if event == "start":
            if element.get("type") == "edition" and "translation" not in options.elements:
                schema = replace(schema, skip={*schema.skip, "translation"})  # a modern one, beside the text
            begins = content is None and _is(element, schema.group)
            grouped += begins
            keys.append((_name(element, grouped) if options.work else grouped) if begins else keys[-1])
            if content is None and skipped is None:
                skipped = element if _is(element, schema.skip) else None
                content = element if skipped is None and _is(element, schema.elements) else None
            continue
        key = keys.pop()
        if element is content:
            line = text.clean(re.sub(rf"\s*{_JOIN}\s*", "", "".join(_texts(element, schema.skip))))
            line = " ".join((re.sub(options.remove, "", line) if options.remove else line).split())
            content, found = None, found + 1
            labels = [line] if line else []
            yield Item(labels if options.unit == "label" else as_line(line), key)
        if content is None:
            seen[_tag(element)] += bool((element.text or "").strip()) and skipped is None
            skipped = None if element is skipped else skipped
            element.clear()  # so that memory does not grow with the file
            while element.getprevious() is not None and element.getparent() is not None:
                del element.getparent()[0]
    if not found and +seen:
        names = ", ".join(f"{name} ({count:,})" for name, count in (+seen).most_common(12))
        raise InputError(
            f"Say which elements of {file} hold the content, with the `elements` option: {names}."
        )
    job.notes["XML elements whose text was not chosen"] += seen.total()
    if found and options.group and not job.grouping and not grouped:
        raise InputError(
            f"{file} has no element or type {options.group[0]!r} to make documents of. Check `group`."
        )


def _events(file: File, job: ReadJob) -> Iterator[tuple[str, Any]]:
    """Only the file's own entities are expanded, and libxml2 bounds their growth and the depth."""
    from lxml import etree

    with closing(file.chunks(2)) as start:
        encoding = job.options.encoding
        if not encoding and next(start, b"") in (b"\xff\xfe", b"\xfe\xff"):
            encoding = "utf-16"
    source = (chunk.encode() for chunk in text.chunks(file, encoding)) if encoding else file.chunks()
    safely = {"resolve_entities": "internal", "load_dtd": False, "no_network": True, "huge_tree": False}
    try:
        yield from etree.iterparse(
            io.BufferedReader(Stream(_with_usual_entities(source))),
            ("start", "end"),
            encoding=encoding and "utf-8",
            remove_comments=True,
            remove_pis=True,
            **safely,
        )
    except etree.XMLSyntaxError as error:
        cure = "Entities from other files are never read." if "ntity" in error.msg else "Mend it there."
        if re.search("encoding|UTF", error.msg, re.I):
            cure = "Name its encoding with the `encoding` option."
        raise InputError(f"{file} is not readable XML: {error.msg}. {cure}") from error


def _with_usual_entities(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The likes of &eacute;, which older files define in a DTD that is not read, as character references."""

    def reference(match: re.Match[bytes]) -> bytes:
        return b"".join(b"&#%d;" % ord(letter) for letter in html5.get(match[1].decode(), "")) or match[0]

    held = b""
    for chunk in chunks:
        whole = held + chunk
        cut = index if (index := whole.rfind(b"&", -32)) >= 0 else len(whole)
        held = whole[cut:]
        yield _ENTITY.sub(reference, whole[:cut])
    yield _ENTITY.sub(reference, held)


def _texts(element: Any, skip: Collection[str]) -> Iterator[str]:
    """Of TEI's alternatives, the edited reading counts."""
    children = list(element)
    if _tag(element) in ("choice", "subst") and children:
        edited = (child for child in children if _tag(child) in ("corr", "reg", "expan", "add"))
        yield from _texts(next(edited, children[0]), skip)
        return
    yield element.text or ""
    for child in children:
        edge = _JOIN if child.get("break") == "no" else " " if _tag(child) in _BLOCKS else ""
        if (
            _tag(child) == "w"
            and not child.get("join")
            and any(_tag(one) in ("w", "pc") for one in islice(child.itersiblings(preceding=True), 1))
        ):
            yield "" if child.getprevious().tail else " "
        if not _is(child, skip):
            yield from (edge, *_texts(child, skip), edge)
        yield child.tail or ""


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _is(element: Any, names: Collection[str]) -> bool:
    """A name stands for a tag, or for a type or subtype."""
    kinds = [element.get(key) or "" for key in ("type", "subtype")]
    return _tag(element) in names or any(kind in names or kind.lower() in names for kind in kinds)


def _name(element: Any, count: int) -> str | int:
    """What translations would call this part too: its number after those above it, or else its id."""
    name = element.get("id") or element.get("{http://www.w3.org/XML/1998/namespace}id")
    if chapter := _CHAPTER.fullmatch(name or ""):
        return _BOOKS.get(chapter[1], chapter[1]) + chapter[2]
    if not (element.get("n") or element.get("number")):
        return name or count
    numbers = [part.get("n") or part.get("number") for part in (element, *element.iterancestors())]
    return ".".join(number for number in reversed(numbers) if number and not number.startswith("urn:"))
