"""Cutting lines into labels, and sequences into documents."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median

from scaling.data.readers.records import Item
from scaling.errors import InputError
from scaling.parsing.header import shown


def find_separator(samples: Mapping[str, Sequence[str]]) -> str:
    """The tab, comma, semicolon or space between labels, from some lines of each file. Empty for letters."""
    lines = [line for sample in samples.values() for line in sample]
    marks = (mark for mark in "\t,; " if lines and 20 * sum(mark in line for line in lines) >= len(lines))
    if not (separator := next(marks, "")):
        return ""
    labels = [label for line in lines if separator in line for label in split_labels(line, separator)]
    known, longest = set(labels), max(3, median([*map(len, labels)] or [0]))
    unknown = {line for line in lines if separator not in line and line not in known and len(line) > 1}
    mostly = 2 * sum(line in unknown for line in lines) > len(lines)
    for name, sample in samples.items():
        alone = [line for line in sample if line in unknown and (mostly or len(line) > longest)]
        if alone and 2 * len(alone) >= len(sample):
            raise InputError(
                f"Some lines have {separator!r} between labels, but those of {name} have none, like "
                f"{shown(alone[0], 30)!r}. Set `separator` to it or, if each letter is a label, to nothing."
            )
    return separator


def split_labels(line: str, separator: str) -> list[str]:
    parts = line if not separator else line.split() if separator == " " else line.split(separator)
    return [label for part in parts if (label := " ".join(part.split()))]


def cut_line(line: str, cut: re.Pattern[str], whole_words: bool = False) -> list[str]:
    """What lies between the matches. With `whole_words`, one that begins or ends in a word does not count."""
    pieces, start = [], 0
    for match in cut.finditer(line):
        edges = (line[edge - 1 : edge + 1] for edge in match.span() if 0 < edge < len(line))
        if not (whole_words and any(map(str.isalnum, edges))):
            pieces.append(line[start : match.start()])
            start = match.end()
    return [*pieces, line[start:]]


def cut_labels(records: Iterable[Item], cut: re.Pattern[str]) -> Iterator[Item]:
    """With a new key at each label that `cut` matches. The label goes, unless the match only looks ahead."""
    part = 0
    for record in records:
        labels, start = record.content, 0
        for place, label in enumerate(labels):
            if (match := cut.match(label)) and match.end() in (0, len(label)):
                if start < place:
                    yield record._replace(content=labels[start:place], key=(record.key, part))
                part, start = part + 1, place + bool(match.end())
        if start < len(labels) or not labels:
            yield record._replace(content=labels[start:] if start else labels, key=(record.key, part))
