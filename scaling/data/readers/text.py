"""A file's text, with LF line ends and composed accents (NFC), however it was saved."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cache
from itertools import chain

import numpy as np
import stringzilla
import webencodings
from jaxtyping import Bool

from scaling.data.readers.files import CHUNK, File, Stream
from scaling.data.writing import Utf8
from scaling.errors import InputError
from scaling.parsing.text_encoding import encoding_named

MAX_LINE = 1_000_000_000  # bytes: a chromosome may be one line
MAX_WHOLE = 200_000_000  # characters, for formats that are parsed in one piece
_PIECE = 1 << 16  # bytes; a larger one would leave the processor's cache
_JOINING_LETTER = re.compile(
    "[\u1160-\u11ff\U00016d67\U00016d68]"
)  # vowels and finals of Hangul and Kirat Rai


def chunks(file: File, encoding: str | None) -> Iterator[str]:
    return map(bytes.decode, encoded_chunks(file, encoding))


def encoded_chunks(file: File, encoding: str | None) -> Iterator[Utf8]:
    """The same in UTF-8, which is quicker where nothing looks at the text."""
    encoding = encoding or "utf-8"
    cure = "Name its encoding with the `encoding` option; or, if it is not text, its `format`, such as bytes."
    try:
        for chunk in normalise(_in_utf8(file.chunks(_PIECE), encoding_named(encoding))):
            if b"\0" in chunk:
                raise InputError(f"{file} is not {encoding} text: it holds NUL bytes. {cure}")
            yield Utf8(chunk)
    except UnicodeError as error:
        raise InputError(f"{file} is not valid {encoding} text. {cure}") from error


def head(file: File, encoding: str | None) -> str:
    """The first lines, only to recognise the file by."""
    with closing(file.chunks(_PIECE)) as start:
        text = webencodings.decode(next(start, b""), encoding_named(encoding))[0]
    return text.replace("\r\n", "\n").replace("\r", "\n")


def lines(file: File, encoding: str | None) -> io.TextIOWrapper:
    """The text as an open file."""

    def checked() -> Iterator[bytes]:
        length = 0
        for chunk in encoded_chunks(file, encoding):
            if (length := 0 if ord("\n") in chunk else length + len(chunk)) > MAX_LINE:
                raise InputError(f"{file} has a line of over {MAX_LINE:,} bytes. Is its format right?")
            yield chunk

    return io.TextIOWrapper(io.BufferedReader(Stream(checked()), CHUNK), "utf-8", newline="\n")


def whole(file: File, encoding: str | None) -> str:
    if len(text := lines(file, encoding).read(MAX_WHOLE + 1)) > MAX_WHOLE:
        raise InputError(f"{file} has over {MAX_WHOLE:,} characters, too many for its format. Split it.")
    return text


def normalise(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """One spelling for UTF-8 that differs only in line ends or composed accents, however it is chunked."""
    held, glance = b"", True
    for piece in pieces:
        text, whole = codecs.utf_8_decode(given := held + piece)
        cut = whole - len(text[_last_boundary(text) :].encode())
        chunk, held = given[:cut], given[cut:]
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        # Python is the quicker at seeing that characters of three bytes need no change, and slow at all else.
        glance = glance and whole > 2 * len(text) and unicodedata.normalize("NFC", text) is text
        yield chunk if glance else _composed(chunk, text)
    yield clean(held.decode()).encode()


def cut_after(marks: str, pieces: Iterable[str]) -> Iterator[str]:
    """The same text, in pieces that end with one of `marks` where one is near, so that words stay whole."""
    rest = ""
    for piece in pieces:
        text = rest + piece
        cut = max(text.rfind(mark, -200) for mark in marks) + 1 or len(text)
        yield text[:cut]
        rest = text[cut:]
    yield rest


def clean(text: str) -> str:
    """`normalise`, for text that is all at hand."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def _in_utf8(pieces: Iterator[bytes], encoding: webencodings.Encoding) -> Iterator[bytes]:
    """A byte-order mark outranks `encoding`."""
    first = next(pieces, b"")
    if encoding.name == "utf-8" and not first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return chain([first.removeprefix(codecs.BOM_UTF8)], pieces)
    return map(str.encode, webencodings.iter_decode(chain([first], pieces), encoding, "strict")[0])


def _last_boundary(text: str) -> int:
    """The last place at which what follows cannot combine with what goes before."""
    for place in reversed(range(1, len(text))):
        joins = unicodedata.category(text[place])[0] == "M" or _JOINING_LETTER.match(text, place)
        if not joins and text[place - 1 : place + 1] != "\r\n":
            return place
    return 0


def _composed(chunk: bytes, text: str) -> bytes:
    """In NFC. `text` has all its characters."""
    if stringzilla.utf8_find_denormalized(chunk, "NFC") is None:
        return chunk
    # StringZilla orders at most 256 marks on one letter, and a mark may decompose to two.
    every_fourth = np.frombuffer(text[::4].encode("utf-32-le"), "<u4")
    if b"\1" * 30 in _is_mark().take(every_fourth, mode="clip").tobytes():
        return clean(chunk.decode()).encode()
    return stringzilla.utf8_norm(chunk, "NFC")


@cache
def _is_mark() -> Bool[np.ndarray, "points"]:
    """Whether each code point is, or decomposes to, combining marks. None lies beyond the second plane."""
    marks = np.fromiter(map(unicodedata.combining, map(chr, range(0x20000))), bool)
    marks[[0xF73, 0xF75, 0xF81]] = True
    return marks
