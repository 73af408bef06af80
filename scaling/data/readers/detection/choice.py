"""The one format of a corpus's files. Nothing is text merely because it is nothing else."""

import re
from collections import defaultdict
from itertools import chain
from typing import NamedTuple

from scaling.data.readers import text, tokens
from scaling.data.readers.detection.foreign import SOURCE_CODE, Foreign, foreign_format, is_binary
from scaling.data.readers.detection.record_check import seems_to_be
from scaling.data.readers.files import File
from scaling.data.readers.formats import FORMATS
from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables.grids import has_no_header
from scaling.errors import InputError

_BY_SUFFIX = {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes.split()}
_STARTS = {name: re.compile(format.start) for name, format in FORMATS.items() if format.start}
_LFS_POINTER = re.compile(r"version https://(git-lfs|hawser)\.github\.com/spec/v1\n")
_MARKED_UP_TEXT = ("atf", "chat", "wikiextractor")  # with a `heading`, their owner does the cleaning
_STRAY = 0.02  # of the bytes; fewer records than this among texts are passed over


class ChosenFiles(NamedTuple):
    format: str
    files: list[File]
    empty: int  # files


def choose(job: ReadJob, trusted: bool) -> ChosenFiles:
    """`trusted` files, which are the catalogue's, are spared the check for records."""
    options, given = job.options, job.options.format
    found, records = defaultdict[str | Foreign, list[File]](list), dict[File, str]()
    pointers, empty = list[File](), 0
    told = given or options.heading or options.remove or options.column or options.separator is not None
    for file in job.files:
        head = text.head(file, options.encoding)
        if not head or (given not in ("bytes", "tokens") and head.isspace() and len(head) < 1000):
            empty += 1
        elif given != "bytes" and _LFS_POINTER.match(head):
            pointers.append(file)
        else:
            found[kind := _recognise(file, head, job)].append(file)
            if kind == "text" and not (told or trusted) and (what := _check(file, head)):
                records[file] = what
    if pointers and not (given == "text" and found):
        raise InputError(
            f"{pointers[0]} is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository."
        )
    for file in pointers:
        job.pass_over("Git LFS pointers", file.plain_name.name)
    if given:
        return ChosenFiles(given, _picked(given, found, job), empty)
    if len(found) > 1:
        kinds = "; ".join(
            f"{len(files)} {kind}, like {files[0]}" if isinstance(kind, str) else f"{files[0]} is {kind.name}"
            for kind, files in sorted(found.items(), key=lambda item: isinstance(item[0], Foreign))
        )
        raise InputError(
            f"The files are of several formats: {kinds}. Pick one with `format`, or with a glob."
        )
    kind, files = next(iter(found.items()), ("text", []))
    if isinstance(kind, Foreign):
        raise InputError(f"{files[0]} is {kind.name}. {kind.cure}.")
    if kind == "text" and (options.column or options.separator is not None):
        kind = "csv" if options.column else "lines"
    elif kind == "bytes":
        kind = _bytes_or_tokens(files, job)
    return ChosenFiles(kind, _without_records(files, records, job), empty)


def _recognise(file: File, head: str, job: ReadJob) -> str | Foreign:
    options, start = job.options, head.lstrip(" \t\n")[:4000]
    name = _BY_SUFFIX.get(".not.mat" if file.plain_name.name.lower().endswith(".not.mat") else file.suffix)
    if file.suffix in SOURCE_CODE:
        return "text"
    if name == "csv" and _STARTS["raven"].match(start):  # Raven's tables are saved under any suffix
        return "raven"
    is_raw = name == "bytes" or (not name and is_binary(head))
    if is_raw and (options.dtype or (name and options.cut) or tokens.has_header(tokens.start_of(file))):
        return "tokens"
    if not name and (foreign := foreign_format(file, start)):
        cleaned = (options.remove or options.heading) and not is_binary(head)
        return "text" if cleaned else foreign
    name = name or next((name for name, pattern in _STARTS.items() if pattern.match(start)), "text")
    if name in ("audacity", "elan") and "\t" in start.partition("\n")[0] and has_no_header(job):
        return "csv"
    return "text" if options.heading and name in _MARKED_UP_TEXT else name


def _check(file: File, head: str) -> str | None:
    is_book = "project gutenberg" in head[:4000].lower()
    return None if file.suffix in SOURCE_CODE or is_book or "\0" in head else seems_to_be(head)


def _picked(given: str, found: dict[str | Foreign, list[File]], job: ReadJob) -> list[File]:
    """The files of the `given` format from among others or, if none seems to be, all."""
    chosen = everything = set(chain(*found.values()))
    if given in found and given != "bytes":
        suffixes = {file.suffix for file in found[given]}
        chosen = {*found[given], *(file for file in found.get("text", ()) if file.suffix in suffixes)}
        chosen |= {*found.get("bytes", ())} if given == "tokens" else set()
    elif given == "tokens" and "bytes" in found:
        chosen = {*found["bytes"]}
    for file in everything - chosen:
        job.pass_over("files of other formats", file.suffix or "no suffix")
    return [file for file in job.files if file in chosen]


def _bytes_or_tokens(files: list[File], job: ReadJob) -> str:
    if tokens.evident_type(files):
        return "tokens"
    if tokens.may_be_tokens(files[0]):
        job.warn(
            f"{files[0]} is read as bytes. If it holds 16-bit or 32-bit tokens, set `dtype` to uint16 or "
            "uint32; if not, `format` to bytes."
        )
    return "bytes"


def _without_records(files: list[File], records: dict[File, str], job: ReadJob) -> list[File]:
    if not records:
        return files
    if sum(file.path.stat().st_size for file in records) >= _STRAY * sum(
        f.path.stat().st_size for f in files
    ):
        file, what = next(iter(records.items()))
        raise InputError(f"{file} seems to be {what}. To read it just as it stands, set `format` to text.")
    for file in records:
        job.pass_over("files that seem to be records", file.plain_name.name)
    return [file for file in files if file not in records]
