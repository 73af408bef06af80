"""Whatever is written in a format is read back."""

import csv
import io
import json
import textwrap
import unicodedata
from xml.sax.saxutils import escape

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scaling import load_corpus

LABEL = st.sampled_from(["NA", "nan", "null", "0", "007", "1.0"]) | st.text(
    "aAé史(-)'\"&<", min_size=1, max_size=4
)
SONGS = st.lists(st.lists(LABEL, min_size=2, max_size=6), min_size=1, max_size=4)
TEXT = st.text('ab é\u0301史😀\n\t,;"<&>', max_size=30).map(lambda text: f"x{text}y")


def table(rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(name, contents, **options):
        folder = tmp_path_factory.mktemp("corpus")
        for number, content in enumerate(contents):
            (folder / f"{number}{name}").write_bytes(content.encode())
        corpus = load_corpus(folder, **options)
        symbols = np.split(corpus.read(corpus.offsets[:1], corpus.offsets[-1:]), corpus.offsets[1:-1])
        return [
            [corpus.alphabet[s] for s in part] if corpus.unit == "label" else corpus.decode(part)
            for part in symbols
        ]

    return read


@given(SONGS, st.randoms(use_true_random=False))
def test_annotations_come_back_in_order_of_time(read, songs, rng):
    shuffled = [
        rng.sample([(1.5 * n, 1.5 * n + 1, label) for n, label in enumerate(song)], len(song))
        for song in songs
    ]
    header = ["Selection", "Begin Time (s)", "End Time (s)", "Label"]
    assert (
        read(".txt", [table([header, *((n, *row) for n, row in enumerate(rows))], "\t") for rows in shuffled])
        == songs
    )
    assert read(".txt", ["".join("{}\t{}\t{}\n".format(*row) for row in rows) for rows in shuffled]) == songs


@given(SONGS, st.sampled_from([",", ";", "\t"]))
def test_labels_come_back(read, songs, mark):
    assert read(".txt", ["\n".join(map(mark.join, songs))], format="lines") == songs
    rows = [("song", "label"), *((n, label) for n, song in enumerate(songs) for label in song)]
    assert read(".csv", [table(rows, mark)], group="song") == songs
    assert read(".jsonl", ["\n".join(json.dumps({"labels": song}) for song in songs)]) == songs


@given(st.lists(TEXT, min_size=1, max_size=4), st.sampled_from(["byte", "character"]))
def test_texts_come_back(read, texts, unit):
    clean = [unicodedata.normalize("NFC", text) + "\n" for text in texts]
    assert read(".csv", [table([("id", "text"), *enumerate(texts)])], unit=unit) == clean
    assert read(".jsonl", ["\n".join(json.dumps({"text": text}) for text in texts)], unit=unit) == clean
    tei = f"<TEI>{''.join(f'<p>{escape(text)}</p>' for text in texts)}</TEI>"
    assert read(".xml", [tei], unit=unit, group="record") == [" ".join(text.split()) + "\n" for text in clean]


@given(st.lists(st.text("ACGTacgtN", min_size=1, max_size=600), min_size=1, max_size=3), st.integers(1, 80))
def test_sequences_come_back(read, records, width):
    fasta = "".join(f">r\n{textwrap.fill(record, width)}\n" for record in records)
    assert read(".fa", [fasta]) == [list(record.upper()) for record in records]
    kept = read(".txt", [f"x{record}" for record in records], unit="character", drop="N")
    assert kept == [f"x{record.replace('N', '')}" for record in records]
