"""XML: TEI and CES by their conventions, and any other by the names of its elements."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from scaling.data.corpus import Document
from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import Item, ReadJob, as_line, each_file, in_sequence
from scaling.data.readers.xml_events import events, tag
from scaling.errors import InputError


@dataclass(frozen=True)
class _Schema:
    elements: Collection[str] = ()
    skip: Collection[str] = ()
    group: Collection[str] = ()


_RUNNING = "p l ab u s seg quote q said item cell opener closer salute signed dateline postscript"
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
_BLOCKS = {"p", "l", "ab", "s", "lb", "cb", "item", "cell"}  # words do not run across these
_HEADERS = ("teiHeader", "cesHeader")
_JOIN = "\0"  # stands for a line break within a word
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
    options, schema, unchosen = job.options, None, Counter[str]()
    as_labels = options.content == "labels" or (
        not options.content and options.unit == "label" and options.elements
    )
    keys: list[Any] = [None]  # the document of each open element
    has_text = [False]  # and whether text was seen between its children
    content: Any = None  # the outermost open element that is read
    skipped: Any = None  # and that is left out
    found = grouped = attributes = 0
    for event, element in events(file, job):
        if schema is None:
            schema = _schema(element, file, job)
        if event == "start":
            if element.get("type") == "edition" and "translation" not in options.elements:
                schema = replace(schema, skip={*schema.skip, "translation"})  # a modern one, beside the text
            begins = content is None and _is(element, schema.group)
            grouped, attributes = grouped + begins, attributes + (len(keys) > 1 and bool(element.attrib))
            keys.append((_name(element, grouped) if options.work else grouped) if begins else keys[-1])
            has_text.append(False)
            if skipped is None and _is(element, schema.skip):
                skipped = element
            elif content is None and skipped is None and _is(element, schema.elements):
                content = element
            continue
        key, own_text = keys.pop(), has_text.pop()
        if element is content:
            line = text.clean(re.sub(rf"\s*{_JOIN}\s*", "", "".join(_texts(element, schema.skip))))
            line = " ".join((re.sub(options.remove, "", line) if options.remove else line).split())
            content, found = None, found + 1
            labels = [line] if line else []
            yield Item(labels if as_labels else as_line(line), key)
        elif element is skipped:
            skipped = None
            if tag(element) not in (*_HEADERS, "del") and "".join(element.itertext()).strip():
                kind = tag(element) if tag(element) in schema.skip else element.get("type") or tag(element)
                job.pass_over("editorial XML elements", kind)
        elif content is None and skipped is None:
            pieces = (element.text, *(child.tail for child in element))
            unchosen[_kind(element)] += own_text or any(piece and piece.strip() for piece in pieces)
        if content is None and skipped is None:
            element.clear(keep_tail=True)  # so that memory does not grow with the file
            while element.getprevious() is not None and (parent := element.getparent()) is not None:
                has_text[-1] |= bool((parent[0].tail or "").strip())
                del parent[0]
    if not found and +unchosen:
        names = ", ".join(f"{name} ({count:,})" for name, count in (+unchosen).most_common(12))
        raise InputError(
            f"Say which elements of {file} hold the content, with the `elements` option: {names}."
        )
    if attributes and schema and not schema.elements:
        raise InputError(f"{file} is XML with all its content in attributes. Export that as a table.")
    for name, count in unchosen.items():
        job.pass_over("XML elements whose text was not chosen", name, count)
    if found and options.group and not job.grouping and not grouped:
        raise InputError(
            f"{file} has no element or type {options.group[0]!r} to make documents of. Check `group`."
        )


def _schema(root: Any, file: File, job: ReadJob) -> _Schema:
    options, usual = job.options, _SCHEMAS.get(tag(root), _Schema())
    # In the canonical editions of classical texts, `del` brackets what the manuscripts do have.
    struck_out = {"del"} if usual.elements and "urn:cts:" not in text.head(file, None) else set()
    skip = ({*usual.skip} | struck_out) - {*options.elements} | {*options.skip}
    return _Schema(options.elements or usual.elements, skip, options.group or usual.group)


def _kind(element: Any) -> str:
    """The name by which `elements` would choose it.

    In tiers, the tag is the same for text and translation.
    """
    if tag(element) in ("span", "event", "item") and (parent := element.getparent()) is not None:
        return element.get("type") or parent.get("type") or tag(element)
    return tag(element)


def _texts(element: Any, skip: Collection[str]) -> Iterator[str]:
    """Of TEI's alternatives, the edited reading counts."""
    children = list(element)
    if tag(element) in ("choice", "subst") and children:
        edited = (child for child in children if tag(child) in ("corr", "reg", "expan", "add"))
        yield from _texts(next(edited, children[0]), skip)
        return
    yield element.text or ""
    for child in children:
        edge = _JOIN if child.get("break") == "no" else " " if tag(child) in _BLOCKS else ""
        if (
            tag(child) == "w"
            and not child.get("join")
            and any(tag(one) in ("w", "pc") for one in islice(child.itersiblings(preceding=True), 1))
        ):
            yield "" if child.getprevious().tail else " "
        if not _is(child, skip):
            yield from (edge, *_texts(child, skip), edge)
        yield child.tail or ""


def _is(element: Any, names: Collection[str]) -> bool:
    """A name stands for a tag, or for a type or subtype."""
    kinds = [element.get(key) or "" for key in ("type", "subtype")]
    return tag(element) in names or any(kind in names or kind.lower() in names for kind in kinds)


def _name(element: Any, count: int) -> str | int:
    """What translations would call this part too: its number after those above it, or else its id."""
    name = element.get("id") or element.get("{http://www.w3.org/XML/1998/namespace}id")
    if chapter := _CHAPTER.fullmatch(name or ""):
        return _BOOKS.get(chapter[1], chapter[1]) + chapter[2]
    if not (element.get("n") or element.get("number")):
        return name or count
    numbers = [part.get("n") or part.get("number") for part in (element, *element.iterancestors())]
    return ".".join(number for number in reversed(numbers) if number and not number.startswith("urn:"))
