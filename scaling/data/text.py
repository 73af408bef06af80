"""Plain text: one document for each file, as NFC-normalised UTF-8 with LF line ends."""

import glob
import io
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import webencodings

from scaling.data.corpus import Document
from scaling.errors import InputError
from scaling.storage import STUDY_MARKER

_CHUNK = 1 << 20
_NOT_CONTENT = {"thumbs.db", "desktop.ini", "__macosx"}


def find_files(path: Path) -> list[Path]:
    """What a file, folder or glob names, in a fixed order, without hidden files, system files or studies."""
    if path.is_file():
        return [path]
    if path.is_dir():
        files = list(_walk(path))
    else:
        root = next(parent for parent in path.absolute().parents if parent.is_dir())
        pattern = str(path.absolute().relative_to(root))
        # Unlike Path.glob, this passes over hidden files.
        matches = [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
        if not matches:
            raise InputError(f"There is no file or folder at {path}. Check the path.")
        files = [match for match in matches if match.is_file() and match.name.lower() not in _NOT_CONTENT]
    folders = {folder for file in files for folder in file.parents} - {
        *path.parents,
        *path.absolute().parents,
    }
    studies = {folder for folder in folders if (folder / STUDY_MARKER).exists()}
    files = [file for file in files if studies.isdisjoint(file.parents)]
    if not files:
        raise InputError(f"There are no files in {path}. Point to a text file or a folder of them.")
    return sorted(files, key=lambda file: unicodedata.normalize("NFC", file.as_posix()))


def _walk(folder: Path, above: frozenset[str] = frozenset()) -> Iterator[Path]:
    real = os.path.realpath(folder)
    if real in above:  # a link back to a folder that holds it
        return
    for child in folder.iterdir():
        if not child.name.startswith(".") and child.name.lower() not in _NOT_CONTENT:
            if child.is_dir():
                yield from _walk(child, above | {real})
            elif child.is_file() or child.is_symlink():
                yield child


def read_text(files: Iterable[Path], encoding: str) -> Iterator[Document]:
    if webencodings.lookup(encoding) is None:
        raise InputError(f"{encoding!r} is not a known encoding. Use a name like utf-8, latin1 or gb18030.")
    return (Document(normalise(_decode(file, encoding))) for file in files)


def _decode(file: Path, encoding: str) -> Iterator[str]:
    cure = "Name its encoding with the `encoding` option, or leave the file out if it is not text."
    with file.open("rb") as stream:
        try:
            chunks, _ = webencodings.iter_decode(iter(lambda: stream.read(_CHUNK), b""), encoding, "strict")
            for chunk in chunks:
                if "\0" in chunk:
                    raise InputError(f"{file} is not {encoding} text: it holds NUL bytes. {cure}")
                yield chunk
        except UnicodeError as error:
            raise InputError(f"{file} is not valid {encoding} text. {cure}") from error


def normalise(chunks: Iterable[str]) -> Iterator[bytes]:
    """One spelling for text that differs only in line ends or composed accents, however it is chunked."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    tail = ""
    for chunk in chunks:
        text = unicodedata.normalize("NFC", tail + newlines.decode(chunk))
        # The last letter may yet combine with accents in the next chunk.
        cut = next((i for i in reversed(range(len(text))) if not unicodedata.combining(text[i])), 0)
        tail = text[cut:]
        yield text[:cut].encode()
    yield (tail + newlines.decode("", final=True)).encode()
