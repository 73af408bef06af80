"""New text, labels or another corpus, as the symbols of a corpus that a model knows."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from scaling.data.corpus import Corpus
from scaling.data.readers.text import clean
from scaling.data.splits import Sample
from scaling.errors import InputError, known

Text = str | bytes | Iterable[str]  # or labels
Unknown = Literal["refuse", "skip"]

_MOST_NAMED = 8


class Encoded(NamedTuple):
    sample: Sample
    skipped: int  # symbols


def encode(corpus: Corpus, text: Text, unknown: Unknown | None = None) -> Encoded:
    """Text is tidied as a reader would tidy it. Labels come as a list, or as text with spaces between.

    What the alphabet lacks is refused, or with `unknown="skip"` left out, and a new segment begins after it.
    """
    values = _values(corpus, text)
    alphabet = list(dict.fromkeys(values))
    places = {value: place for place, value in enumerate(alphabet)}
    return _recoded(corpus, alphabet, Sample.of(np.array([places[value] for value in values], int)), unknown)


def recode(corpus: Corpus, other: Corpus, sample: Sample, unknown: Unknown) -> Encoded:
    """The same, for a sample of the `other` corpus."""
    if other.unit != corpus.unit:
        raise InputError(
            f"The model knows {corpus.unit}s, and this corpus is in {other.unit}s. "
            f'Load it with unit="{corpus.unit}".'
        )
    return _recoded(corpus, other.alphabet, sample, unknown)


def _values(corpus: Corpus, text: Text) -> Sequence[Any]:
    if isinstance(text, bytes):
        if corpus.unit != "byte":
            raise InputError(f"The model knows {corpus.unit}s, not bytes. Give it text.")
        return text
    if not isinstance(text, Iterable):
        raise InputError(f"Give text or a list of labels, not {type(text).__name__}.")
    if corpus.unit != "label":
        text = clean(text if isinstance(text, str) else "".join(map(str, text)))
        return text.encode(errors="surrogatepass") if corpus.unit == "byte" else text
    if not isinstance(text, str):
        return [clean(str(label)) for label in text]
    words = clean(text).split()
    return "".join(words) if all(len(str(label)) == 1 for label in corpus.alphabet) else words


def _recoded(corpus: Corpus, alphabet: Sequence[Any], sample: Sample, unknown: Unknown | None) -> Encoded:
    places: dict[Any, int] = {value: place for place, value in enumerate(corpus.alphabet)}
    symbols = np.array([places.get(value, -1) for value in alphabet], int)[sample.symbols]
    values = np.array(alphabet, object)[sample.symbols]
    # A character is known only if all its bytes are.
    begins = values.astype(int) & 0xC0 != 0x80 if corpus.unit == "byte" else np.ones(len(sample), bool)
    character = np.cumsum(begins)
    lacking = np.isin(character, character[symbols < 0])
    if (
        known(unknown or "refuse", ("refuse", "skip"), "way with unknown symbols") == "refuse"
        and lacking.any()
    ):
        found = (
            bytes(values[lacking].tolist()).decode(errors="replace")
            if corpus.unit == "byte"
            else values[lacking]
        )
        names = list(dict.fromkeys(found))
        raise InputError(
            f"The model's corpus lacks {', '.join(map(repr, names[:_MOST_NAMED]))}"
            f"{f' and {len(names) - _MOST_NAMED} more' * (len(names) > _MOST_NAMED)}, which come to "
            f"{lacking.sum():,} of these {len(sample):,} symbols. "
            + ('Take them out, or give unknown="skip".' if unknown else "Take them out.")
        )
    kept, segment = np.flatnonzero(~lacking), sample.segment()
    starts = np.flatnonzero((np.diff(kept, prepend=-2) > 1) | (np.diff(segment[kept], prepend=-1) > 0))
    return Encoded(
        Sample(symbols[kept], starts, sample.passages[segment[kept[starts]]]), len(sample) - len(kept)
    )
