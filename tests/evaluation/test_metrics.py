import numpy as np

from scaling.data import Sample
from scaling.evaluation.metrics import Evaluator
from scaling.models import Scores


def scored(corpus, text, wrong, starts):
    symbols = np.array([corpus.alphabet.index(byte) for byte in text.encode()])
    guesses = symbols + np.isin(np.arange(len(symbols)), wrong)
    evaluate = Evaluator(Sample(symbols, np.array(starts), np.arange(len(starts))), corpus)
    return evaluate(Scores(np.ones(len(symbols)), guesses))


def test_a_worked_example(make_text):
    # Bytes: "a né to " is 0 to 8, with é at 3 and 4; "b cd e" is 9 to 14.
    text = "a né to b cd e"
    tallies = scored(make_text(text), text, wrong=[4, 9], starts=[0, 9])
    assert tallies == {
        "bits_per_symbol": ([9, 6], [9, 6]),
        "accuracy": ([8, 5], [9, 6]),
        "accuracy_2": ([6, 4], [8, 5]),
        "accuracy_4": ([2, 2], [6, 3]),
        "accuracy_8": ([0, 0], [2, 0]),
        "bits_per_character": ([9, 6], [8, 6]),
        "character_accuracy": ([7, 5], [8, 6]),
        "word_accuracy": ([1, 1], [2, 1]),
    }


def test_a_script_without_spaces_has_characters_but_no_words(make_text):
    text = "太史公曰" * 10
    tallies = scored(make_text(text), text, wrong=range(2, 120, 3), starts=[0])
    assert (tallies["accuracy"], tallies["character_accuracy"]) == (([80], [120]), ([0], [40]))
    assert "word_accuracy" not in tallies
