"""Plain text, Project Gutenberg's books, Wikipedia's articles, lines of labels, and raw bytes."""

import io
import re
from collections.abc import Hashable, Iterable, Iterator
from xml.sax.saxutils import unescape

from scaling.data.corpus import Document
from scaling.data.readers import text
from scaling.data.readers.detection.foreign import SOURCE_CODE
from scaling.data.readers.files import File
from scaling.data.readers.records import Item, ReadJob, as_line, each_file, in_sequence
from scaling.data.readers.separators import cut_line, find_separator, split_labels
from scaling.data.readers.tables.rows import NumberedRows, RowSource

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
_END_MARKER = "<|endoftext|>"
_ARTICLE = re.compile(r'<doc id="([^"]*)"[^>]* title="(.*)">\s*')
_SAMPLED_FILES = 100


@each_file
def read_text(file: File, job: ReadJob) -> Iterator[Document]:
    options, head = job.options, text.head(file, job.options.encoding)
    book, by_line = _book(file, head, job), options.heading or options.remove or job.grouping == "record"
    cut = options.cut or (not options.heading and _has_end_markers(file, head) and re.escape(_END_MARKER))
    if not (by_line or cut):
        content = text.encoded_chunks(file, options.encoding) if book is None else [book]
        return iter([job.document(content, file.plain_name.stem, file)])
    lines = text.lines(file, options.encoding) if book is None else io.StringIO(book)
    records = _marked_lines(lines, job) if by_line else map(Item, lines)
    return in_sequence(_cut_text(records, re.compile(cut), job) if cut else records, file, job)


def _has_end_markers(file: File, head: str) -> bool:
    """Whether it ends documents as language models' corpora do, and does not merely speak of that."""
    if _END_MARKER not in head or file.suffix in SOURCE_CODE:
        return False
    marker = re.escape(_END_MARKER)
    mentions = re.findall(rf"""["'`]{marker}["'`]|\w {marker}[ ,.]""", head)
    return bool(re.search(rf"^{marker}|{marker}$", head, re.M)) or head.count(_END_MARKER) > max(
        1, len(mentions)
    )


def _cut_text(lines: Iterable[Item], cut: re.Pattern[str], job: ReadJob) -> Iterator[Item]:
    """With a new key after each match. A document keeps its layout, but for blank lines at either end."""
    part, last, blank = 0, None, ""
    for line in lines:
        *ended, rest = cut_line(str(line.content).removesuffix("\n"), cut)
        if ended and not job.options.cut:
            job.pass_over("marks between documents", _END_MARKER, len(ended))
        for number, piece in enumerate([*ended, rest]):
            key = line.key, (part := part + (number > 0))
            if piece.strip():
                yield Item(
                    (blank if key == last else "") + (piece.strip() if ended else piece.rstrip()) + "\n", key
                )
                last, blank = key, ""
            elif not ended:
                blank += "\n"


def _book(file: File, head: str, job: ReadJob) -> str | None:
    """A Project Gutenberg book without its licence, header and credits. None for any other text."""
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
    options, separator = job.options, job.options.separator
    cut = re.compile(options.cut) if options.cut else None
    if separator is None:
        heads = {str(file): text.head(file, options.encoding) for file in job.files[:_SAMPLED_FILES]}
        lines = {name: _marked_lines(head.split("\n"), job) for name, head in heads.items()}
        separator = find_separator(
            {name: [line.strip() for line, _ in _pieces(its, cut, True)] for name, its in lines.items()}
        )
    for file in job.files:
        pieces = _pieces(_marked_lines(text.lines(file, options.encoding), job), cut, bool(separator))
        records = (Item(split_labels(line, separator), key) for line, key in pieces)
        yield from in_sequence(records, file, job, "key" if options.heading else "record")


def _pieces(
    lines: Iterable[Item], cut: re.Pattern[str] | None, whole_words: bool
) -> Iterator[tuple[str, Hashable]]:
    """Each line with its key, or the parts that `cut` leaves of it."""
    part = 0
    for line in lines:
        if not cut:
            yield str(line.content), line.key
            continue
        for number, piece in enumerate(cut_line(str(line.content), cut, whole_words)):
            part += number > 0
            if piece.strip():
                yield piece, (line.key, part)


def articles(file: File, job: ReadJob) -> RowSource:
    """WikiExtractor's output, without its tags and blank lines. An article begins with its title."""

    def rows() -> NumberedRows:
        number, about = 0, ("", "")
        for line in text.lines(file, job.options.encoding):
            if start := _ARTICLE.fullmatch(line):
                number, about = number + 1, (start[1], unescape(start[2]))
            elif line.strip() not in ("", "</doc>"):
                yield number, [unescape(line, {"&quot;": '"'}), *about]

    return RowSource.of(["text", "id", "title"], rows(), content="text", holds="text", nested=range(3))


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
