"""Token files, and alphabets too large for 16 bits. The tokens are synthetic."""

import io

import numpy as np
import pytest

from scaling import InputError, load_corpus
from scaling.data import split
from scaling.data.corpus import CHUNK
from scaling.measures.screening.verdicts import screen

RNG = np.random.default_rng(0)


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def llmc(magic, version, tokens):
    return np.array([magic, version, len(tokens), *[0] * 253], "<i4").tobytes() + tokens.tobytes()


def tokens_of(corpus):
    return np.array(corpus.alphabet, int)[corpus.span(0, corpus.symbols)]


@pytest.mark.parametrize(
    ("vocabulary", "dtype"),
    [(4, "<u2"), (65, "<u2"), (50_257, "<u2"), (65, "<i4"), (1 << 20, "<u4"), (999, "<i8")],
)
def test_the_width_of_bare_tokens_is_seen(saved, vocabulary, dtype):
    tokens = RNG.integers(vocabulary, size=900).astype(dtype)
    assert np.array_equal(tokens_of(load_corpus(saved("a.bin", tokens.tobytes()))), tokens)


@pytest.mark.parametrize(
    "content",
    [
        RNG.bytes(9000),
        RNG.bytes(100) * 90,
        RNG.integers(4, size=9000, dtype="u1").tobytes(),
        b"a.b.c.a." * 999,
    ],
    ids=["noise", "a loop", "four values", "text"],
)
def test_bytes_stay_bytes(saved, content):
    assert load_corpus(saved("a.bin", content)).unit == "byte"


def test_too_few_bytes_to_tell_bring_a_warning_each_time(saved, caplog):
    file = saved("a.bin", np.array([700, 9000, 41_000], "<u2").tobytes())
    assert [load_corpus(file).symbols for _ in range(2)] == [6, 6]
    assert caplog.text.count("set `dtype` to uint16") == 2
    assert load_corpus(file, dtype="uint16").alphabet == ("700", "9000", "41000")


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.bin", llmc(20240520, 1, np.array([9, 5, 6, 9, 7], "<u2")), {"cut": 9}, ["5 6", "7"]),
        ("a", llmc(20240801, 7, np.array([128_000, 3], "<u4")), {}, ["128000 3"]),
        ("a.npy", npy(np.asfortranarray([[1, 2, 0], [3, 0, 0]], ">i8")), {"drop": 0}, ["1 2", "3"]),
        ("a.npy", npy(np.array(["up", "low"])), {}, ["up low"]),
        ("a.npy", np.array([300, 2], "<u2").tobytes(), {"dtype": "uint16"}, ["300 2"]),
    ],
    ids=lambda value: str(value)[:10],
)
def test_headers_are_no_content(saved, documents, name, content, options, expected):
    assert documents(saved(name, content), **options) == expected


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.bin", llmc(20240520, 1, np.arange(9, dtype="<u2"))[:-2], {}, "promises 9"),
        ("a.bin", b"\1\2\3", {"dtype": "uint16"}, "whole number of uint16"),
        ("a.npy", npy(np.array([1, 1 << 20])), {}, "tokens are from 0 to 1,048,575"),
        ("a.npy", npy(np.zeros(4)), {}, "float64"),
        ("a.npy", npy(np.array([[1], None], object)), {}, "Python objects"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_refusals(saved, name, content, options, message):
    with pytest.raises(InputError, match=message):
        load_corpus(saved(name, content), **options)


def test_an_alphabet_may_outgrow_16_bits_after_some_of_it_is_stored(saved):
    tokens = np.r_[RNG.integers(100, size=CHUNK + 9), RNG.permutation(1 << 20)[:70_000]]
    corpus = load_corpus(saved("a.npy", npy(tokens)), copies="score")
    assert np.array_equal(tokens_of(corpus), tokens)
    assert not any(name.startswith("narrow") for name in corpus.folder.names())


@pytest.mark.parametrize("vocabulary", [65, 50_257])
def test_random_tokens_are_noise(saved, vocabulary):
    tokens = RNG.integers(vocabulary, size=5000, dtype="<u2")
    assert screen(load_corpus(saved("a.bin", tokens.tobytes()))).verdict == "noise"


@pytest.mark.slow
def test_a_text_of_over_65536_words_is_split_screened_and_imitated(saved):
    file = saved("a.txt", " ".join(f"w{n}" for n in RNG.permutation(70_000)))
    corpus = load_corpus(file, unit="label")
    assert np.array_equal(corpus.span(0, 70_000), np.arange(70_000))
    assert split(corpus).training_sample(50_000, 0, 256).symbols.max() > 65_536
    assert screen(corpus).verdict == "noise"
    loop = load_corpus(file, unit="label", surrogate="repeated-noise", period=70_000)
    assert set(loop.alphabet) & set(corpus.alphabet[65_536:])
