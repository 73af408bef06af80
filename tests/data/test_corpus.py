import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scaling.data import Corpus, Document
from scaling.data.writing import write_corpus
from scaling.storage.folder import Folder


@given(documents=st.lists(st.lists(st.binary(max_size=40), max_size=3), min_size=1, max_size=5))
def test_documents_come_back_whole(tmp_path_factory, documents):
    folder = Folder(tmp_path_factory.mktemp("corpus"))
    write_corpus(folder, map(Document, [*documents, [b"end"]]), "byte")
    corpus = Corpus.open(folder)
    expected = [whole for chunks in documents if (whole := b"".join(chunks))] + [b"end"]
    assert np.diff(corpus.offsets).tolist() == list(map(len, expected))
    assert corpus.empty_documents == len(documents) + 1 - len(expected)
    backwards = corpus.read(corpus.offsets[-2::-1], corpus.offsets[:0:-1])
    assert bytes(corpus.alphabet[symbol] for symbol in backwards) == b"".join(reversed(expected))


def test_the_digest_follows_content_and_boundaries_but_not_chunks(tmp_path):
    def digest(name, *documents):
        return write_corpus(Folder(tmp_path / name), map(Document, documents), "byte").digest

    assert digest("a", [b"abcd"]) == digest("b", [b"ab", b"cd"], [])
    assert len({digest("c", [b"abcd"]), digest("d", [b"abce"]), digest("e", [b"ab"], [b"cd"])}) == 3


def test_an_alphabet_may_exceed_a_byte(tmp_path):
    labels = [f"call {number}" for number in range(700)]
    corpus = write_corpus(Folder(tmp_path), [Document([labels])], "label")
    assert corpus.decode(corpus.read(np.array([698]), np.array([700]))) == "call 698 call 699"


def test_writing_streams_and_spans_cross_chunks(tmp_path):
    chunk = np.random.default_rng(0).bytes(300_001)
    tracemalloc.start()
    corpus = write_corpus(Folder(tmp_path), [Document(chunk[:-1] + chunk[-1:] for _ in range(100))], "byte")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < corpus.symbols / 4
    assert bytes(corpus.read(np.array([300_001 * 3]), np.array([300_001 * 11]))) == chunk * 8


def test_a_lost_chunk_is_an_error_not_zeros(tmp_path):
    corpus = write_corpus(Folder(tmp_path), [Document([b"abc"])], "byte")
    (tmp_path / "symbols/c/0").unlink()
    with pytest.raises(ValueError, match="is damaged"):
        corpus.read(np.array([0]), np.array([3]))
