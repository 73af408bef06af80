import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scaling import InputError
from scaling.data import Source, load_corpus
from scaling.data.readers.text import normalise

CLEAN = "Café naïve\nlínea dos\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        unicodedata.normalize("NFD", CLEAN).encode(),
    ],
)
def test_text_as_people_save_it_is_the_clean_text(tmp_path, make_text, saved):
    (tmp_path / "a.txt").write_bytes(saved)
    assert load_corpus(str(tmp_path / "a.txt")).digest == make_text(CLEAN).digest


LETTERS = "ae\r\n\u0301\u0323\u1100\u1161\u11a8\u0628\u0651\u064e"
LETTERS += "\u0b47\u0b3e\u0928\u093c\u0f40\u0f73\u0f72\u4e0d\uf900"


@settings(max_examples=300)
@given(st.text(LETTERS, max_size=40), st.integers(1, 30))
def test_chunking_never_changes_the_text(text, size):
    content = text.encode()
    chunks = [content[first : first + size] for first in range(0, len(content), size)]
    whole = text.replace("\r\n", "\n").replace("\r", "\n")
    assert b"".join(normalise(chunks)).decode() == unicodedata.normalize("NFC", whole)


def test_every_character_is_composed_as_python_does_wherever_it_is_cut():
    composite = [letter for letter in map(chr, range(0x30000)) if unicodedata.decomposition(letter)]
    text = "".join(letter + unicodedata.normalize("NFD", letter) for letter in [*composite, "\ud55c"])
    for chunks in ([text.encode()], map(str.encode, text)):
        assert b"".join(normalise(chunks)).decode() == unicodedata.normalize("NFC", text)


@pytest.mark.parametrize("marks", ["\u0301\u0323", "\u0344\u0323", "\u0f73"])
@pytest.mark.parametrize("times", [50, 100, 130, 1000])
def test_any_number_of_marks_on_one_letter_is_ordered(marks, times):
    text = f"a{marks * times} b"
    assert b"".join(normalise([text.encode()])).decode() == unicodedata.normalize("NFC", text)


def test_a_file_that_ends_within_a_character_is_refused(saved):
    with pytest.raises(InputError, match="not valid utf-8"):
        load_corpus(saved("a.txt", CLEAN.encode()[:4]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "cp850"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, make_text, encoding):
    (file := tmp_path / "old.txt").write_bytes(CLEAN.encode(encoding))
    with pytest.raises(InputError, match=r"old\.txt.*`encoding`"):
        load_corpus(str(file))
    assert load_corpus(Source(path=file, encoding=encoding)).digest == make_text(CLEAN).digest


def test_a_folder_is_its_visible_files(tmp_path, make_text):
    files = {
        "a.txt": "",
        "b.txt": "one",
        "c/d.txt": "two",
        ".DS_Store": "\0",
        "c/Thumbs.db": "\0",
        ".git/x": "no",
        "study/civ-scaling.json": "{}",
        "study/report.txt": "output",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "c/loop").symlink_to(tmp_path)
    corpus = load_corpus(str(tmp_path))
    assert (corpus.digest, corpus.empty_documents) == (make_text("one", "two").digest, 1)
    assert load_corpus(str(tmp_path / "*/*.txt")).digest == make_text("two").digest
    assert load_corpus(str(tmp_path / "*.txt")).digest == make_text("one").digest


def test_a_changed_file_is_read_again(tmp_path):
    (file := tmp_path / "a.txt").write_text("before")
    before = load_corpus(str(file))
    file.write_text("after!")
    assert load_corpus(str(file)).alphabet != before.alphabet
