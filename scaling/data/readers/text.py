"""A file's text, with LF line ends and composed accents (NFC), however it was saved."""

import io
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing

import webencodings

from scaling.data.readers.files import CHUNK, File, Stream
from scaling.errors import InputError
from scaling.parsing.text_encoding import encoding_named

MAX_LINE = 1_000_000_000  # characters: a chromosome may be one line
MAX_WHOLE = 200_000_000  # characters, for formats that are parsed in one piece
_PIECE = 1 << 16  # bytes; a larger one would leave the processor's cache


def chunks(file: File, encoding: str | None) -> Iterator[str]:
    return normalise(_decode(file, encoding or "utf-8"))


def head(file: File, encoding: str | None) -> str:
    """The first lines, only to recognise the file by."""
    with closing(file.chunks(_PIECE)) as start:
        text = webencodings.decode(next(start, b""), encoding_named(encoding))[0]
    return text.replace("\r\n", "\n").replace("\r", "\n")


def lines(file: File, encoding: str | None) -> io.TextIOWrapper:
    """The text as an open file."""

    def checked() -> Iterator[bytes]:
        length = 0
        for chunk in chunks(file, encoding):
            if (length := 0 if "\n" in chunk else length + len(chunk)) > MAX_LINE:
                raise InputError(f"{file} has a line of over {MAX_LINE:,} characters. Is its format right?")
            yield chunk.encode()

    return io.TextIOWrapper(io.BufferedReader(Stream(checked()), CHUNK), "utf-8", newline="\n")


def whole(file: File, encoding: str | None) -> str:
    if len(text := lines(file, encoding).read(MAX_WHOLE + 1)) > MAX_WHOLE:
        raise InputError(f"{file} has over {MAX_WHOLE:,} characters, too many for its format. Split it.")
    return text


def normalise(pieces: Iterable[str]) -> Iterator[str]:
    """One spelling for text that differs only in line ends or composed accents, however it is chunked."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    tail = ""
    for piece in pieces:
        text = unicodedata.normalize("NFC", tail + newlines.decode(piece))
        # The last letter may yet combine with accents in the next chunk.
        cut = next((i for i in reversed(range(len(text))) if not unicodedata.combining(text[i])), 0)
        tail = text[cut:]
        yield text[:cut]
    yield tail + newlines.decode("", final=True)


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


def _decode(file: File, encoding: str) -> Iterator[str]:
    cure = "Name its encoding with the `encoding` option; or, if it is not text, its `format`, such as bytes."
    try:
        for chunk in webencodings.iter_decode(file.chunks(_PIECE), encoding_named(encoding), "strict")[0]:
            if "\0" in chunk:
                raise InputError(f"{file} is not {encoding} text: it holds NUL bytes. {cure}")
            yield chunk
    except UnicodeError as error:
        raise InputError(f"{file} is not valid {encoding} text. {cure}") from error
