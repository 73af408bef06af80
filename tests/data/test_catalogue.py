import hashlib
import zipfile

import pytest

from scaling import InputError
from scaling.data import load_corpus, split
from scaling.data.download import Wheel


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index that is a folder with one wheel, and an empty cache."""
    wheel = tmp_path / "sample_corpus-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(
            "sample_corpus-1.0.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: sample-corpus\nVersion: 1.0\n",
        )
        archive.writestr("sample_corpus-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("SCALING_CACHE", str(tmp_path / "cache"))
    return wheel


def test_a_wheel_is_fetched_once(index):
    content = index.read_bytes()
    wheel = Wheel("sample-corpus==1.0", hashlib.sha256(content).hexdigest())
    wheel.fetch()
    index.unlink()
    assert wheel.fetch().read_bytes() == content


@pytest.mark.parametrize(("version", "cause"), [("1.0", "wrong hash"), ("2.0", "Could not download")])
def test_a_bad_download_leaves_nothing(index, version, cause):
    with pytest.raises(InputError, match=cause):
        Wheel(f"sample-corpus=={version}", "0" * 64).fetch()
    assert not list((index.parent / "cache/downloads").iterdir())


@pytest.mark.parametrize(
    ("name", "documents", "symbols", "opening"),
    [
        ("finch", 571, 7_652, "0 0 0 1"),
        ("genome", 1, 2_463_666, ""),
        ("modern-english", 92, pytest.approx(3.8e6, rel=0.02), "[Released January 21, 1946"),
        ("older-english", 91, pytest.approx(4.1e6, rel=0.02), "Fellow"),
        ("shakespeare", 38, pytest.approx(4.9e6, rel=0.02), "A Midsummer"),
        ("quran", 114, pytest.approx(1.3e6, rel=0.02), ""),
        ("vulgate", 1334, pytest.approx(4.0e6, rel=0.02), "In principio creavit"),
        ("douay-rheims", 1334, pytest.approx(4.7e6, rel=0.02), "In the beginning"),
        ("matos-soares", 1334, pytest.approx(4.5e6, rel=0.02), "No princípio"),
        ("wycliffe", 1308, pytest.approx(4.7e6, rel=0.02), "In the bigynnyng"),
    ],
)
def test_the_real_corpora_have_their_known_sizes(name, documents, symbols, opening):
    corpus = load_corpus(name)
    assert (corpus.documents, corpus.symbols) == (documents, symbols)
    assert corpus.decode(corpus.read(corpus.offsets[:1], corpus.offsets[1:2])).startswith(opening)


def test_translations_hold_out_the_same_chapters():
    def chapters(corpus, part):
        return set(corpus.keys[corpus.offsets.searchsorted(part.starts)])

    latin, english = load_corpus("vulgate"), load_corpus("wycliffe")
    shared = set(latin.keys) & set(english.keys)
    assert len(shared) > 1280
    for part in ("validation", "test"):
        in_latin, in_english = (
            chapters(corpus, getattr(split(corpus), part)) & shared for corpus in (latin, english)
        )
        assert in_latin == in_english
        assert len(in_latin) > 100
