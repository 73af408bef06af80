import numpy as np
import pytest

from scaling import InputError, load_corpus
from scaling.data import Sample
from scaling.data.encoding import encode, recode


@pytest.fixture
def corpus(saved):
    return lambda text, **options: load_corpus(saved(f"{len(text)}.txt", text), **options)


@pytest.mark.parametrize("unit", ["byte", "character"])
def test_text_is_tidied_as_the_reader_tidies_it(corpus, unit):
    known = corpus("café 史\nx", unit=unit)
    sample, skipped = encode(known, "cafe\u0301\r\n史")
    assert (known.decode(sample.symbols), skipped) == ("café\n史", 0)


def test_labels_come_as_a_list_or_as_text(corpus):
    song, bases = corpus("up down up", unit="label"), corpus("A C G T", unit="label")
    assert song.decode(encode(song, " down\nup").sample.symbols) == "down up"
    assert song.decode(encode(song, iter(["down", "up"])).sample.symbols) == "down up"
    assert bases.decode(encode(bases, "GAT TA").sample.symbols) == "G A T T A"


def test_unknown_symbols_are_named_or_skipped_whole(corpus):
    known = corpus("abé")  # è shares its first byte with é
    with pytest.raises(InputError, match=r"lacks 'è', 'z', which come to 3 of these 7"):
        encode(known, "aèbéz")
    sample, skipped = encode(known, "aèbéz", "skip")
    assert (known.decode(sample.symbols), sample.starts.tolist(), skipped) == ("abé", [0, 1], 3)


def test_another_corpus_is_matched_by_meaning_and_keeps_its_breaks(corpus):
    known, other = corpus("x y z", unit="label"), corpus("z q y x", unit="label")
    sample = Sample(np.array([0, 1, 2, 3, 0]), np.array([0, 4]), np.array([7, 9]))
    found = recode(known, other, sample, "skip").sample
    assert (known.decode(found.symbols), found.starts.tolist()) == ("z y x z", [0, 1, 3])
    assert found.passages.tolist() == [7, 7, 9]
    with pytest.raises(InputError, match='unit="byte"'):
        recode(corpus("abc"), other, sample, "skip")
