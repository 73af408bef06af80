"""Plain text, Project Gutenberg's books, lines of labels, and raw bytes."""

import io
import re
from collections.abc import Iterable, Iterator

from scaling.data.corpus import Document
from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import Item, ReadJob, as_line, each_file, in_sequence

_BOOK_STARTS = [
    re.compile(r"^\W*\*\*\* ?START OF [^*]{0,60}PROJECT GUTENBERG[^*]{0,500}\*\*\*.*\n", re.M | re.I),
    re.compile(r"^\*END\*? ?THE SMALL PRINT.*\n", re.M | re.I),
]
_BOOK_END = re.compile(r"^[ *]*END OF (THE |THIS )?(COPYRIGHTED )?PROJECT GUTENBERG", re.M | re.I)
_VOLUNTEERS = re.compile(
    r"\A\s*(?:(?:This (?:e-?text|e-?book|file) was |E-?text )?(?:produced|prepared|transcribed|scanned) "
    r"(?:by|from)\b.*\n(?:.+\n){0,6}\n\s*)*",
    re.I,
)


@each_file
def read_text(file: File, job: ReadJob) -> Iterator[Document]:
    options, book = job.options, _book(file, job)
    if not (options.heading or options.remove or job.grouping == "record"):
        content = text.encoded_chunks(file, options.encoding) if book is None else [book]
        return iter([job.document(content, file.plain_name.stem, file)])
    lines = text.lines(file, options.encoding) if book is None else io.StringIO(book)
    return in_sequence(_marked_lines(lines, job), file, job)


def _book(file: File, job: ReadJob) -> str | None:
    """A Project Gutenberg book without its licence, header and credits. None for any other text."""
    head = text.head(file, job.options.encoding)
    markers = _BOOK_STARTS if "gutenberg" in head.lower() else []
    if not (start := next((marker for marker in markers if marker.search(head)), None)):
        return None
    job.notes["Project Gutenberg headers and licences"] += 1
    books = start.split(text.whole(file, job.options.encoding))[1:]
    return "".join(as_line(_VOLUNTEERS.sub("", _BOOK_END.split(book, 1)[0])) for book in books)


def _marked_lines(lines: Iterable[str], job: ReadJob) -> Iterator[Item]:
    """Lines without their markup; any that this leaves blank go. A heading's first group names it."""
    heading = job.options.heading and re.compile(job.options.heading)
    remove = job.options.remove and re.compile(job.options.remove)
    key: str | int | None = None
    for number, whole_line in enumerate(lines):
        line = whole_line.removesuffix("\n")
        if heading and (match := heading.match(line)):
            key, line = match[1] if heading.groups and match[1] else number, line[match.end() :]
        if line := as_line(remove.sub("", line) if remove else line):
            yield Item(line, key)


def read_lines(job: ReadJob) -> Iterator[Document]:
    """Labels lie between tabs, commas, semicolons or spaces. If the files have none, each letter is one."""
    separator = job.options.separator
    if separator is None:
        heads = [
            line.strip() for f in job.files[:100] for line in text.head(f, job.options.encoding).split("\n")
        ]
        marks = (
            mark for mark in "\t,; " if 20 * sum(mark in line for line in heads) >= sum(map(bool, heads))
        )
        separator = next(marks, "")
    for file in job.files:
        lines = _marked_lines(text.lines(file, job.options.encoding), job)
        records = (line._replace(content=split_labels(str(line.content), separator)) for line in lines)
        yield from in_sequence(records, file, job, "key" if job.options.heading else "record")


def split_labels(line: str, separator: str) -> list[str]:
    parts = line if not separator else line.split() if separator == " " else line.split(separator)
    return [label for part in parts if (label := " ".join(part.split()))]


@each_file
def read_bytes(file: File, job: ReadJob) -> Iterator[Document]:
    yield job.document(file.chunks(), file.plain_name.stem, file)


@each_file
def read_ivtff(file: File, job: ReadJob) -> Iterator[Document]:
    """Voynich transliterations: a document for each page, with first readings and one character a glyph."""

    def records() -> Iterator[Item]:
        for line in text.lines(file, job.options.encoding):
            if locus := re.match(r"<(f\w+)\.[^>]*>(.*)", line):
                glyphs = re.sub(r"<[-~]>", ".", locus[2].strip())  # a drawing interrupts the line
                glyphs = re.sub(r"<[^>]*>|[\[{}]|:[^\]]*\]|\]", "", glyphs)
                glyphs = re.sub(r"@(\d{3});", lambda rare: chr(0xE000 + int(rare[1])), glyphs)
                yield Item(as_line(glyphs.replace(".", " ")), locus[1])

    return in_sequence(records(), file, job)
