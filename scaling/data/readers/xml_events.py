"""XML as a stream of elements that begin and end, read safely."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from html.entities import html5
from typing import Any

from scaling.data.readers import text
from scaling.data.readers.files import File, Stream
from scaling.data.readers.records import ReadJob
from scaling.errors import InputError

_ENTITY = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)(\w{2,30};)")


def events(file: File, job: ReadJob) -> Iterator[tuple[str, Any]]:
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


def tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]
