import numpy as np
import pytest

from scaling.data import Source, load_corpus, split
from scaling.data.decontamination import decontaminate
from scaling.models.classical import Markov


def prose(seed):
    return "".join(np.random.default_rng(seed).choice(list("abcdefghé "), 400))


@pytest.mark.parametrize("unit", ["byte", "character"])
def test_what_an_alien_quotes_of_the_held_out_passages_is_withheld(saved, unit):
    for number in range(60):
        ours = saved(f"local/{number:02}.txt", prose(number)).parent
        theirs = saved(f"alien/{number:02}.txt", f"{prose(100 + number)}{prose(number)[100:300]}XYZ").parent
    local, alien = load_corpus(ours), load_corpus(theirs, unit=unit)
    test = split(local).test_sample(10**6)
    left = decontaminate(alien, 10**6, [(local, test)])

    def quotes(corpus, of):
        text = corpus.decode(corpus.read(corpus.offsets[:1], corpus.offsets[-1:]))
        return sum(of[start : start + 20] in text for start in range(0, len(of) - 20, 20))

    assert quotes(alien, local.decode(test.symbols)) > 30
    assert quotes(left, local.decode(test.symbols)) == 0
    assert 0 < left.reading["withheld"] < 0.15
    assert left.symbols > 0.65 * alien.symbols


@pytest.mark.parametrize(("length", "header"), [(35, ""), (300, prose(999)[:150])])
def test_short_documents_and_those_beside_boilerplate_are_withheld_too(saved, length, header):
    texts = [header * (number % 3 == 0) + prose(number)[:length] for number in range(300)]
    local = load_corpus(saved("local.txt", "\n".join(texts)), group="line")
    test = split(local).test_sample(10**6)
    left = decontaminate(load_corpus(saved("alien.txt", "X".join(texts))), 10**6, [(local, test)])
    text = left.decode(left.read(left.offsets[:1], left.offsets[-1:]))
    assert not any(line[-20:] in text for line in local.decode(test.symbols).splitlines())


def test_a_corpus_keeps_its_own_and_its_translations_held_out_chapters_from_pretraining():
    latin, english = load_corpus("vulgate"), load_corpus("wycliffe")
    held = set(english.keys[english.document_at(split(english).test.starts)])
    left = decontaminate(latin, 10**7, [(english, split(english).test_sample(1000))])
    text = left.decode(left.read(left.offsets[:1], left.offsets[-1:]))
    chapters = [
        latin.decode(latin.read(latin.offsets[n : n + 1], latin.offsets[n + 1 : n + 2])) for n in range(300)
    ]
    kept = [chapter[-120:] in text for chapter in chapters]
    translated = [key in held for key in latin.keys[:300]]
    assert sum(translated) > 15
    assert not np.any(np.logical_and(kept, translated))
    assert np.mean(kept) > 0.7


@pytest.mark.slow
def test_each_layer_of_a_civilization_adds_structure():

    bits, layers = [], ["spelling", "vocabulary", "grammar", "reasoning"]
    for count in range(5):
        corpus = load_corpus(Source(civilization={"layers": layers[:count], "symbols": "300k"}))
        splits = split(corpus)
        models = (
            Markov(len(corpus.alphabet), order).trained(splits.training_sample(10**6, 0))
            for order in (1, 3, 6)
        )
        bits.append(min(model.score(splits.test_sample(10**4)).bits.mean() for model in models))
    assert np.all(np.diff(bits) < -0.05)


def test_what_two_predictable_sources_share_by_chance_is_not_withheld():
    layers = ["spelling", "vocabulary", "grammar"]
    sources = [{"layers": layers + more, "symbols": "300k"} for more in ([], ["reasoning"])]
    local, alien = (load_corpus(Source(civilization=source)) for source in sources)
    assert (
        decontaminate(alien, 100_000, [(local, split(local).test_sample(30_000))]).reading["withheld"] < 0.2
    )
