from collections import Counter

import numpy as np
import pytest

from scaling.data import MarkovSource, Source, load_corpus, split
from scaling.models.classical import Markov

CHAIN = MarkovSource(order=2, alphabet=4, symbols=200_000)


def chain_as(surrogate, **options):
    return load_corpus(Source(markov=CHAIN, surrogate=surrogate, **options))


def everything(corpus):
    return corpus.read(corpus.offsets[:1], corpus.offsets[-1:])


def bits(corpus, order):
    splits = split(corpus)
    model = Markov(len(corpus.alphabet), order).trained(splits.training_sample(10**6, 0))
    return model.score(splits.test_sample(10**6)).bits.mean()


@pytest.mark.parametrize(
    ("surrogate", "options", "kept"), [("shuffled", {}, 0), *(("markov", {"order": k}, k) for k in (0, 1, 2))]
)
def test_structure_is_kept_up_to_an_order_and_no_further(surrogate, options, kept):
    corpus = chain_as(surrogate, **options)
    assert [bits(corpus, kept), bits(corpus, 3)] == pytest.approx([bits(chain_as(None), kept)] * 2, abs=0.02)


@pytest.mark.parametrize("surrogate", ["shuffled", "markov", "enciphered", "noise", "repeated-noise"])
def test_each_keeps_the_splits_and_is_called_synthetic(surrogate):
    corpus, original = (load_corpus("finch", surrogate=kind) for kind in (surrogate, None))
    assert np.array_equal(corpus.offsets, original.offsets)
    assert np.array_equal(split(corpus).test.starts, split(original).test.starts)
    assert (
        len(
            {
                original.digest,
                corpus.digest,
                load_corpus("finch", surrogate=surrogate, surrogate_seed=1).digest,
            }
        )
        == 3
    )
    assert Source(name="finch", surrogate=surrogate).about()["synthetic"]


def test_a_cipher_shares_no_symbol_and_loses_nothing():
    cipher, plain = chain_as("enciphered"), chain_as(None)
    assert not set(cipher.alphabet) & set(plain.alphabet)
    assert len(set(zip(everything(cipher), everything(plain), strict=True))) == len(cipher.alphabet) == 4


def test_noise_is_fair_and_repeated_noise_has_its_period():
    assert bits(chain_as("noise"), 2) == pytest.approx(2, abs=0.01)
    repeated = chain_as("repeated-noise", period=777)
    assert np.array_equal(everything(repeated)[777:], everything(repeated)[:-777])
    assert bits(repeated, 0) > 1.95


def test_a_markov_surrogate_knows_only_training_and_shuffling_stays_within_documents(documents, saved):
    texts = [f"{chr(0x4E00 + n)}ab" * 30 for n in range(40)]
    for number, text in enumerate(texts):
        folder = saved(f"texts/{number:02}.txt", text).parent
    original = load_corpus(folder, unit="character")
    trained_on = set(original.decode(split(original).training_sample(10**6, 0).symbols))
    assert (
        set(load_corpus(folder, unit="character", surrogate="markov").alphabet)
        <= trained_on
        < set(original.alphabet)
    )
    shuffled = documents(folder, unit="character", surrogate="shuffled")
    assert shuffled != texts
    assert list(map(Counter, shuffled)) == list(map(Counter, texts))
