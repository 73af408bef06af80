"""The check that keeps records, times, ids and tags from being read as text.

It asks for a structure that most lines share, and for content that is mostly not words. Numbered verses,
drama and transliterations have the first alone, and a list of digits or of signs the second.
"""

import csv
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise

from scaling.data.readers.tables.names import USUAL
from scaling.parsing.conditions import number
from scaling.parsing.header import name_key

_RUNS, _RUN = 4, 50  # of lines, from all along the head
_MOST, _NEARLY_ALL = 0.8, 0.9
_LEADING = 8  # fields, of lines that have no delimiter but spaces

_VALUE = re.compile(  # a number, a time, an id, an address or a setting
    r"""\W*( \d[\d.,:/T_+ -]*(e[-+]?\d+|Z|[AP]M)? | (?=\S*\d)[0-9a-fA-F-]{8,} | \S*\d{3}\S*
    | 0x\w+ | \w+://\S+ | [\w.]+=\S+ | \S+\.(?i:wav|flac|mp3|jpg|png|txt) )\W*""",
    re.X,
)
_STAMP = re.compile(
    r"""\d:\d\d[.,]\d\d                                                # a fraction of a second
    | (\d{4}[-/]\d\d[-/]\d\d|\d\d?[/.]\w+[/.]\d{2,4}|[A-Z][a-z]{2}\ +\d\d?)\W{0,2}T?\d\d?:\d\d:\d\d
    | \d\d?[/.]\d\d?[/.]\d{2,4},?\ \d\d?:\d\d.{0,4}[-\]]\ [^:]+:       # a chat's export
    | \d:\d\d:\d\d\W+\d\d?:\d\d:\d\d                                   # a start and an end""",
    re.X,
)
_ADDRESS = re.compile(r"\w+://\S+|[\w./\\-]+\.(?i:wav|flac|mp3|jpg|png)")
_MARKUP = re.compile(r"""</?[A-Za-z][\w:.-]*(\s+[\w:.-]+=("[^"]*"|'[^']*'|[^\s>]+))*\s*/?>""")
# A first line that is one tag, though not of the HTML with which Markdown often begins.
_WRAPPER = re.compile(r"\s*<(?!(?:div|p|a|h\d|center|details|table|pre|picture)\b)(\w+)(\s[^<>]*)?> *\n")
_TAG = re.compile(r"[A-Z][A-Z0-9$]{0,7}([-_|=:+]\S+)?")
_USUAL_TAG = re.compile(
    r"O|[BIES]-\S+|(NN|VB|JJ|RB|PRP|DT|IN|NOUN|VERB|ADJ|ADV|ADP|DET|PRON|PROPN|PUNCT)\S{0,2}"
)
_TAGGED = re.compile(r"\S+?[/_|]([A-Za-z][\w$+*-]{0,9}|\W{1,2})")
_FIELD = re.compile(r"""\s*(?:- )?([^\W\d][\w -]{0,24}?)\s*[:=]\s*(.*)""")
_OBJECT = re.compile(r"""\s*[\[(]?\{\s*['"]?\w+['"]?\s*:.*\}\W*""")

_TABLE = "Set `column` to the name of its content's column or, if it has no header, to the number"
_AS_TABLE = "Export its content as CSV or JSON Lines"


def seems_to_be(head: str) -> str | None:
    """What a file that begins so is, and how to read it. None if it may be text."""
    lines = [line for line in head.split("\n")[: -1 if len(head) > 16_000 else None] if line.strip()]
    if len(lines) > _RUNS * _RUN:
        firsts = (run * (len(lines) - _RUN) // (_RUNS - 1) for run in range(_RUNS))
        lines = [line for first in firsts for line in lines[first : first + _RUN]]
    lines = [unicodedata.normalize("NFKC", line[:2000]) for line in lines]
    if _is_markup(lines):
        return "text in tags. Set `format` to xml or, if it is not well formed, `remove` to '<[^>]*>'"
    rows = [line for line in lines if not line.startswith(("#", "%", ";;", "```"))]
    checks = (_delimited, _stamped, _spaced, _tagged, _listed)
    return next(filter(None, (check(rows) for check in checks)), None) if len(rows) > 1 else None


def _share(things: Sequence, test: Callable) -> float:
    return sum(map(bool, map(test, things))) / max(len(things), 1)


def _size(texts: Iterable[str]) -> int:
    return len("".join(texts).encode(errors="replace"))


def _is_markup(lines: list[str]) -> bool:
    if not re.search(r"</\w+>|/>", whole := "\n".join(lines)):
        return False
    if (first := _WRAPPER.match(whole)) and f"</{first[1]}>" in whole:
        return True
    in_tags = sum(len(match[0]) for match in _MARKUP.finditer(whole))
    return in_tags > len(whole) / 3 or _share(lines, lambda line: _MARKUP.match(line.lstrip())) >= _MOST


def _usual_rows(rows: list[list[str]]) -> list[list[str]]:
    """Those of the usual width, if most have it and it is more than one."""
    width, count = Counter(map(len, rows)).most_common(1)[0]
    return [row for row in rows if len(row) == width] if width > 1 and count >= _MOST * len(rows) else []


def _delimited(lines: list[str]) -> str | None:
    for mark in "\t,;|":
        if _share(lines, lambda line, mark=mark: mark in line.strip()) < _MOST or (
            mark != "\t" and len(lines) < 3
        ):
            continue
        cells = (
            line.split(mark) if mark == "\t" else next(csv.reader([line], delimiter=mark)) for line in lines
        )
        if not (rows := _usual_rows([[cell.strip(' "') for cell in row] for row in cells])):
            continue
        are_names = all(re.fullmatch(r"(\w[\w.()/-]*( [\w()]+){0,2})?", cell) for cell in rows[0])
        usual = sum(name_key(cell) in {*USUAL, "id"} for cell in rows[0]) > (mark != "\t")
        above_values = len(rows) > 2 and any(map(_holds_values, zip(*rows[1:], strict=True)))
        if are_names and (usual or (above_values and not any(map(_VALUE.fullmatch, rows[0])))):
            return f"a table with a header. {_TABLE}"
        columns = [column for column in zip(*rows, strict=True) if any(column)]
        words = [column for column in columns if not _holds_values(column)]
        if _has_spans(rows):
            return f"a table of annotations with their times. {_TABLE}"
        if _has_tags(columns, _TAG):
            return f"a table of words and their tags. {_TABLE}"
        if not words:
            return f"a table of numbers. {_TABLE}" if _is_indexed(rows) else None
        sentences = sum(_share(column, lambda cell: " " in cell) > 0.5 for column in words)
        mostly_other = len(words) < len(columns) and 2 * max(map(_size, words)) < _size(chain(*rows))
        # A verse's number may stand after it too, but seldom recurs.
        has_classes = mark == "\t" and _holds_values(columns[-1]) and len({*columns[-1]}) <= len(rows) / 2
        if mostly_other or has_classes or (mark == "\t" and len(columns) > 2 and sentences > 1):
            return f"a table of records. {_TABLE}"
    return None


def _spaced(lines: list[str]) -> str | None:
    if len(rows := [line.split() for line in lines]) < 3:
        return None
    usual = _usual_rows(rows)
    if usual and _has_tags(list(zip(*usual, strict=True)), _USUAL_TAG):
        return "words and their tags in columns. Put tabs between them, and set `column` to a number"
    if _share(lines, re.compile(r"\d").search) < _MOST:
        return None
    values = _size(field for row in rows for field in row if _VALUE.fullmatch(field)) / _size(chain(*rows))
    if usual and values > _NEARLY_ALL and all(map(_holds_values, zip(*usual, strict=True))):
        return f"a table of numbers. {_AS_TABLE}" if _is_indexed(usual) else None
    if values < 0.99 and _has_spans(rows):
        plain = _share(rows, lambda row: len(row) > 2 and None not in map(number, row[:2])) == 1
        return f"annotations with their times. {'Set `format` to audacity' if plain else _AS_TABLE}"
    columns = [[row[n] for row in rows if n < len(row)] for n in range(_LEADING)]
    kinds = [_share(column, _VALUE.fullmatch) for column in columns if len(column) >= _MOST * len(rows)]
    if values > 0.6 and max(kinds) >= _NEARLY_ALL and min(kinds) <= 1 - _NEARLY_ALL:
        return f"records that are mostly numbers, times or ids. {_AS_TABLE}"
    return None


def _stamped(lines: list[str]) -> str | None:
    if _share(lines, lambda line: _STAMP.search(line, 0, 80)) > 0.6:
        return "a log, or a transcript with times. Set `remove` to a regular expression for the times"
    return None


def _tagged(lines: list[str]) -> str | None:
    words = " ".join(lines).split()[:500]
    tags = [match[1] for match in map(_TAGGED.fullmatch, words) if match]
    if len(tags) >= max(_MOST * len(words), 2 * len(lines[:50]), 6) and len({*tags}) <= 0.7 * len(tags):
        return r"words with a tag on each. Set `remove` to a regular expression for the tags, like '[/_]\S+'"
    return None


def _listed(lines: list[str]) -> str | None:
    if _share(lines, lambda line: _ADDRESS.fullmatch(line.strip())) >= _MOST:
        return "a list of addresses or files. Point to the content itself"
    if _share(lines, _OBJECT.fullmatch) >= _MOST:
        return f"records, one to a line, that are not valid JSON. {_AS_TABLE}"
    fields = defaultdict(list)
    for match in filter(None, map(_FIELD.fullmatch, lines)):
        fields[match[1]].append(match[2])
    recurring = [values for values in fields.values() if len(values) > 2]
    if (
        sum(map(len, recurring)) >= _MOST * len(lines)
        and len(recurring) > 1
        and any(map(_holds_values, recurring))
    ):
        return f"records with a field on each line. {_AS_TABLE}"
    return None


def _holds_values(column: Sequence[str]) -> bool:
    return _share([cell for cell in column if cell], _VALUE.fullmatch) >= _NEARLY_ALL


def _has_tags(columns: Sequence[Sequence[str]], tag: re.Pattern[str]) -> bool:
    """Whether single words are followed by a column of tags, as in CoNLL."""
    if len(columns) < 2 or len(columns[0]) < 4 or any(" " in cell for column in columns for cell in column):
        return False
    tags = [_share(column, tag.fullmatch) > 0.6 for column in columns]
    return any(not (tags[n] or _holds_values(column)) and any(tags[n:]) for n, column in enumerate(columns))


def _has_spans(rows: list[list[str]]) -> bool:
    """Whether two neighbouring fields are a start that mostly rises, and an end that follows it."""
    for field in range(_LEADING):
        pairs = [[number(cell) for cell in row[field : field + 2]] for row in rows]
        spans = [
            (one, two)
            for one, two in (pair for pair in pairs if len(pair) == 2)
            if one is not None and two is not None and one < two
        ]
        rises = _share(
            list(pairwise(spans)), lambda step: step[0][1] <= step[1][1] and step[0][0] < step[1][0]
        )
        if (
            len(spans) >= min(_NEARLY_ALL * len(rows), len(rows) - 1)
            and rises > 0.6
            and not _is_one_series(rows)
        ):
            return True
    return False


def _is_one_series(rows: list[list[str]]) -> bool:
    """Whether the rows only wrap one list that rises, like the primes."""
    values = [number(cell.rstrip(",;")) for row in rows[:_RUN] for cell in row if cell]
    return all(one is not None and two is not None and one < two for one, two in pairwise(values))


def _is_indexed(rows: list[list[str]]) -> bool:
    """Whether the first field rises from row to row, as a time or an id does."""
    firsts = [(len(row[0].partition(".")[0]), row[0]) for row in rows]
    rises = _share(list(pairwise(firsts)), lambda step: step[0] < step[1])
    return len(rows) > 4 and rises >= _NEARLY_ALL and not _is_one_series(rows)
