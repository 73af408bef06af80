import hashlib
import logging
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scaling import InputError
from scaling.data import CATALOGUE, load_corpus, split
from scaling.data.catalogue import download
from scaling.data.catalogue.download import Hosted, Wheel, fetch_all

SONG = b"abcde" * 2000
HOSTED = Hosted("owner/repo/commit/song.txt", hashlib.sha256(SONG).hexdigest())
LARGE = [name for name, entry in CATALOGUE.items() if entry.size["symbols"] > 10**7]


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


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A server on loopback in GitHub's place. It sends a file's first half alone until `whole` is set."""

    class Handler(BaseHTTPRequestHandler):
        whole, asked, refusals, together = False, 0, (), None

        def do_GET(self):
            Handler.asked += 1
            if self.asked <= len(self.refusals):
                self.send_error(self.refusals[self.asked - 1])
                return
            if self.together:
                self.together.wait(10)
            song = SONG + self.path.partition("song-")[2].encode()
            self.send_response(200)
            self.send_header("Content-Length", len(song))
            self.end_headers()
            self.wfile.write(song if self.whole else song[:5000])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(download, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(download, "_PAUSES", (0, 0))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("SCALING_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("SCALING_MIRROR", raising=False)
        yield Handler
        server.shutdown()


def test_an_interrupted_download_is_not_taken_for_whole(host, tmp_path):
    with pytest.raises(InputError, match=r"Could not download|wrong hash"):
        HOSTED.fetch()
    assert not list((tmp_path / "cache/downloads").iterdir())
    host.whole = True
    assert HOSTED.fetch().read_bytes() == HOSTED.fetch().read_bytes() == SONG
    assert host.asked == 3 + 1


def test_a_download_is_tried_again_while_the_server_is_busy(host):
    host.whole, host.refusals = True, (503, 429)
    assert HOSTED.fetch().read_bytes() == SONG


@pytest.mark.parametrize(("status", "tries"), [(404, 1), (403, 1), (502, 3)])
def test_a_refused_download_names_its_status(host, status, tries):
    host.refusals = [status] * 9
    with pytest.raises(InputError, match=f"HTTP {status} .*SCALING_MIRROR"):
        HOSTED.fetch()
    assert host.asked == tries


def songs(count):
    contents = {f"song-{number}": SONG + b"%d" % number for number in range(count)}
    return contents, [
        Hosted(f"o/r/c/{name}", hashlib.sha256(song).hexdigest()) for name, song in contents.items()
    ]


def test_many_files_come_side_by_side_in_order_and_with_progress(host, monkeypatch):
    lines = []
    monkeypatch.setattr(download, "_SECONDS_BETWEEN_LINES", 0.001)
    monkeypatch.setattr(logging.getLogger(download.__name__), "info", lines.append)
    host.whole, host.together = True, threading.Barrier(4)  # none is answered until four have asked
    contents, hosted = songs(20)
    assert [(file.name, file.path.read_bytes()) for file in fetch_all(hosted)] == list(contents.items())
    assert lines[0].endswith("of 20 files of o/r")


def test_one_failure_ends_a_long_download(host):
    host.whole, host.refusals = True, [404]
    with pytest.raises(InputError, match="HTTP 404"):
        fetch_all(songs(500)[1])
    assert host.asked < 100


def test_a_cache_that_cannot_take_a_download_is_not_blamed_on_the_network(host, saved):
    saved("cache/downloads", "a file in the folder's place")
    with pytest.raises(InputError, match=r"Cannot keep a download.*SCALING_CACHE"):
        HOSTED.fetch()


def test_a_mirror_is_tried_first_and_checked(host, index, tmp_path, monkeypatch):
    monkeypatch.setenv("SCALING_MIRROR", str(mirror := tmp_path / "mirror"))
    with pytest.raises(InputError, match="not a folder"):
        HOSTED.fetch()
    (file := mirror / HOSTED.place).parent.mkdir(parents=True)
    file.write_bytes(SONG)
    assert (HOSTED.fetch(), host.asked) == (file, 0)
    file.write_bytes(SONG[1:])
    with pytest.raises(InputError, match="wrong hash"):
        HOSTED.fetch()
    (mirror / "wheels").mkdir()
    wheel = index.rename(mirror / "wheels" / index.name)
    assert Wheel("sample-corpus==1.0", hashlib.sha256(wheel.read_bytes()).hexdigest()).fetch() == wheel


def test_the_catalogue_spans_eras_languages_scripts_and_species():
    def distinct(fact, kind):
        return {getattr(entry, fact) for entry in CATALOGUE.values() if entry.kind == kind}

    assert len(CATALOGUE) >= 24
    assert len({year // 100 for year in distinct("year", "text") - {None}}) >= 8
    assert len({language for language in distinct("language", "text") if "English" not in language}) >= 10
    assert (
        len(
            {
                script
                for script in distinct("script", "text")
                if "translit" not in script and "(" not in script
            }
        )
        >= 6
    )
    assert len(distinct("language", "animal")) >= 4


def test_the_large_corpora_span_scripts_and_species():
    large = [CATALOGUE[name] for name in LARGE]
    assert len({entry.script for entry in large if entry.kind == "text"}) >= 5
    assert len({entry.language for entry in large if entry.kind != "text"}) >= 3
    assert all(len(file.sha256) == 64 for entry in large for file in entry.downloads)
    assert len(CATALOGUE["latin-library"].downloads) == 2063


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in LARGE)) for name in CATALOGUE]
)
def test_each_corpus_has_its_listed_size_and_splits(name, mirrored):
    mirrored(name)
    corpus = load_corpus(name)
    size = {"documents": corpus.documents, "symbols": corpus.symbols, "alphabet": len(corpus.alphabet)}
    assert size == CATALOGUE[name].size
    assert corpus.aligned == bool(CATALOGUE[name].work)
    assert split(corpus).train.symbols > corpus.symbols / 3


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


@pytest.mark.parametrize(
    ("translation", "chapters_shared"), [("wycliffe", 1280), ("cherokee", 259), ("swahili", 255)]
)
def test_translations_hold_out_the_same_chapters(translation, chapters_shared, request):
    if translation != "wycliffe":
        request.getfixturevalue("mirror")

    def chapters(corpus, part):
        return set(corpus.keys[corpus.document_at(part.starts)])

    latin, english = load_corpus("vulgate"), load_corpus(translation)
    shared = set(latin.keys) & set(english.keys)
    assert len(shared) > chapters_shared
    for part in ("validation", "test"):
        in_latin, in_english = (
            chapters(corpus, getattr(split(corpus), part)) & shared for corpus in (latin, english)
        )
        assert in_latin == in_english
        assert len(in_latin) > chapters_shared / 15
