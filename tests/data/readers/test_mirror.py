"""Real files, against counts that were made without these readers."""

import pytest

from scaling import load_corpus

SHIJI = {"heading": r"(\d+\.\d+)《.*》", "remove": r"^[#*].*|<pb:[^>]*>|¶", "drop": "\n", "unit": "character"}


@pytest.mark.parametrize(
    ("pattern", "options", "documents", "symbols"),
    [
        ("gettysburg.txt", {}, 1, 1463),
        ("calgary/*", {"format": "bytes"}, 3, 111_261 + 53_161 + 82_199),
        ("mammals/*", {}, 24, 398_988),
        ("sars/*", {"format": "fasta"}, 13, 17_334),
        ("b?_M?_BS_Learning.txt", {"format": "lines"}, 7294, 395_960),
        ("bl26lb16_sequences.txt", {"format": "lines", "drop": ["S", "E"]}, 613, 97_914),
        ("DominicaCodas.csv", {}, 1, 8719),
        ("phrases.txt", {"format": "csv", "column": "5-"}, 3502, 29_246),
        ("humpback_schall_2022/*", {}, 15, 6915 - 94),  # those rows have no label
        ("killer_selbmann_2023.csv", {}, 86, 7058),
        ("bl26lb16.wav", {}, 1, 184_463),
        ("KR2a0001_*", SHIJI, 119, pytest.approx(610_867, abs=20)),
        ("ZL3b-n.txt", {"unit": "character"}, 227, 233_763 + 7),  # the last line break, and six <~> as spaces
        # Here too, the last line ends in a break.
        ("tlg0016*", {}, 1578, 2_288_520 + 1),
        ("brahmapurana.xml", {"elements": "l"}, 246, 1_730_964 + 1),
        ("*.on.xml", {"elements": ["paragraph", "line"]}, 7, 670_783 + 1),
        ("Swahili-NT.xml", {}, 256, 939_192 + 1),
        ("Ukranian-NT.xml", {}, 260, 1_331_051 + 1),
        ("Cherokee-NT.xml", {"unit": "character"}, 260, 638_133 + 1),
        ("phi0690*", {"unit": "character"}, 10, 37_640 + 1),
        ("*.selections.txt", {}, 1, 279),
        ("*.audacity.txt", {}, 1, 61),
        ("spinetail.txt", {}, 1, 18),
        ("panTro5.fa", {}, 1, 71_700),
        ("sequence.fa", {"drop": "N"}, 6, 1723 - 139),
        ("*.gb", {}, 7, 9609 + 2819),
        ("1952-0.txt", {"unit": "character"}, 1, pytest.approx(31_500, rel=0.01)),
        ("ylwlp10.txt", {"unit": "character"}, 1, pytest.approx(31_500, rel=0.02)),
        ("*.sigmf-meta", {}, 1, 288_000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_counts(mirror, pattern, options, documents, symbols):
    corpus = load_corpus(mirror / "**" / pattern, **options)
    assert (corpus.documents, corpus.symbols) == (documents, symbols)


@pytest.mark.parametrize(
    ("pattern", "tiers", "labels"), [("AVO*", 3, 19), ("*short.utf16*", 2, 21), ("*sun.utf16*", 2, 21)]
)
def test_textgrids(mirror, pattern, tiers, labels):
    assert sum(load_corpus(mirror / "**" / pattern, tier=tier + 1).symbols for tier in range(tiers)) == labels


@pytest.mark.parametrize("name", ["1952-0.txt", "ylwlp10.txt"])
def test_a_book_is_its_story(mirror, documents, name):
    [story] = documents(mirror / "**" / name)
    assert story.lower().startswith("the yellow wallpaper")
    assert story.endswith("time!\n")
    assert "gutenberg" not in story.lower()
