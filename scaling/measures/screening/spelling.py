"""Text that only spells out something else: bytes in hex or base64, or a list of values."""

import re
import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from scaling.data import Corpus
from scaling.data.cache import derived
from scaling.data.corpus import CHUNK, Document
from scaling.data.readers.text import cut_after
from scaling.data.writing import write_corpus

_REVISION = 1
_NEARLY_ALL = 0.995
_FEWEST_VALUES, _MOST_LABELS, _LEVELS = 50, 256, 64
_SEPARATOR = re.compile(r"[\s,;]+")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_ARMOUR = re.compile(r"^-----.*-----|[\r\n=]", re.M)
# For each code: its layout, each way of writing its digits, and kinds of digit that must all be common.
_CODES = {
    "hex": (
        re.compile(r"0x|\\x|[\s,:;-]", re.I),
        ["0123456789abcdef", "0123456789ABCDEF"],
        ["[0-9]", "[a-fA-F]"],
    ),
    "base32": (_ARMOUR, [string.ascii_uppercase + "234567"], ["[2-7]", "[A-Z]"]),
    "base64": (
        _ARMOUR,
        [string.ascii_uppercase + string.ascii_lowercase + string.digits + last for last in ("+/", "-_")],
        ["[0-9]", "[a-z]", "[A-Z]"],
    ),
}

Decoder = Callable[[Iterable[str]], Iterator[bytes | list[str]]]


def decoded(corpus: Corpus, sample: str) -> tuple[Corpus, str] | None:
    """What the corpus spells out, if a `sample` of its text shows that it does, and in what symbols."""
    if not (found := _recognise(sample)):
        return None
    name, decode = found
    origin = ["spelt out", _REVISION, corpus.digest]
    return derived(
        corpus, origin, lambda folder: write_corpus(folder, [Document(decode(_texts(corpus)))])
    ), name


def _recognise(sample: str) -> tuple[str, Decoder] | None:
    words = _SEPARATOR.split(sample.strip())
    if len(words) >= _FEWEST_VALUES:
        numbers = [float(word) for word in words if len(word) < 30 and _NUMBER.fullmatch(word)]
        if len(numbers) >= _NEARLY_ALL * len(words) - 1:  # one may be a heading
            edges = np.unique(numbers)
            if len(edges) > _MOST_LABELS:
                edges = np.quantile(numbers, np.arange(1, _LEVELS) / _LEVELS, method="lower")
            return "numbers", partial(_numbers, edges)
        common = Counter(words).most_common(_MOST_LABELS)
        for labels in (common[:3], [(word, count) for word, count in common if len(word) == 1]):
            if sum(count for _, count in labels) >= _NEARLY_ALL * len(words):
                return "values", partial(_labels, {word for word, _ in labels})
    for name, (layout, alphabets, kinds) in _CODES.items():
        bare = layout.sub("", sample)
        values = {digit: n for digits in alphabets for n, digit in enumerate(digits)}
        spelt = len(bare) >= _FEWEST_VALUES and sum(map(bare.count, values)) >= _NEARLY_ALL * len(bare)
        if spelt and all(len(re.findall(kind, bare)) > len(bare) / 100 for kind in kinds):
            width = len(alphabets[0]).bit_length() - 1
            return f"bytes, written in {name},", partial(_bytes, layout, values, width)
    return None


def _texts(corpus: Corpus) -> Iterator[str]:
    pieces = (corpus.decode(corpus.span(first, first + CHUNK)) for first in range(0, corpus.symbols, CHUNK))
    return cut_after(" \n,", pieces)


def _numbers(edges: np.ndarray, texts: Iterable[str]) -> Iterator[list[str]]:
    for text in texts:
        numbers = [float(word) for word in _SEPARATOR.split(text) if _NUMBER.fullmatch(word)]
        yield list(map(str, np.searchsorted(edges, numbers).tolist()))


def _labels(labels: set[str], texts: Iterable[str]) -> Iterator[list[str]]:
    return ([word for word in _SEPARATOR.split(text) if word in labels] for text in texts)


def _bytes(layout: re.Pattern, values: dict[str, int], width: int, texts: Iterable[str]) -> Iterator[bytes]:
    table, bits = np.full(256, 255, np.uint8), np.zeros(0, np.uint8)
    table[list(map(ord, values))] = list(values.values())
    for text in texts:
        digits = table[np.frombuffer(layout.sub("", text).encode(), np.uint8)]
        bits = np.append(bits, np.unpackbits(digits[digits < 255, None], 1)[:, -width:])
        whole, bits = np.split(bits, [len(bits) // 8 * 8])
        yield np.packbits(whole).tobytes()
