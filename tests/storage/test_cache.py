"""The user's cache checks its entries, repairs itself and keeps to its limit."""

import json
import os
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

import scaling as package
from scaling import InputError, load_corpus
from scaling.data.loading import surrogate_of
from scaling.data.synthetic.surrogates import Surrogate
from scaling.storage import cache as user_cache
from scaling.storage.folder import Folder

TEXT = " ".join(map(str, range(3000)))
WITH_NUMBA = "from scaling.measures.compression import compress; print(compress(b'abracadabra', 'lz78'))"
WITH_JAX = """
import jax
from scaling.models.compiling import keep_compiled_steps
keep_compiled_steps()
print(jax.jit(lambda x: x * x + 1)(3))
"""


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCALING_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def flip(file):
    content = file.read_bytes()
    file.write_bytes(content[:30] + bytes([content[30] ^ 1]) + content[31:])


def python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("name", ["symbols/c/0", "symbols/zarr.json", "corpus.json", "checksums.json"])
def test_a_damaged_corpus_replaces_no_good_copy_and_is_prepared_again(own_cache, saved, tmp_path, name):
    corpus = load_corpus(text := saved("a.txt", TEXT))
    corpus.copy_to(copy := Folder(tmp_path / "copy"))
    good = contents(copy.path)
    flip(corpus.folder.path / name)
    if name == "checksums.json":
        with pytest.raises(InputError, match="damaged"):
            corpus.copy_to(copy)
    else:
        corpus.copy_to(copy)
        with pytest.raises(InputError, match="damaged"):
            corpus.copy_to(Folder(tmp_path / "new"))
    assert contents(copy.path) == good
    assert contents(load_corpus(text).folder.path) == good


@pytest.mark.parametrize(("mode", "private"), [(0o600, True), (0o640, True), (0o644, False)])
def test_copies_are_no_more_readable_than_their_source(own_cache, saved, tmp_path, mode, private):
    (text := saved("a.txt", TEXT)).chmod(mode)
    corpus = load_corpus(text)
    corpus.copy_to(copy := Folder(tmp_path / "copy"))
    shuffled = surrogate_of(corpus, Surrogate("markov", 2, 8, 0))
    for folder in (corpus.folder, copy, shuffled.folder):
        assert (stat.S_IMODE(folder.path.stat().st_mode) == 0o700) == private


@pytest.mark.slow
@pytest.mark.parametrize("script", [WITH_NUMBA, WITH_JAX], ids=["numba", "jax"])
def test_compiled_code_is_reused_and_if_cut_short_is_compiled_again_in_silence(own_cache, script):
    right = python(script)
    files = {file: file.stat().st_size for file in own_cache.glob("compiled/*")}
    written = {file: file.read_bytes() for file in files}
    assert files
    for file in files:
        file.chmod(0o444)
        os.utime(file, (0, 0))
    assert python(script) == right
    assert any(file.stat().st_mtime for file in files)
    assert {file: file.read_bytes() for file in files} == written
    for file, size in files.items():
        file.chmod(0o644)
        os.truncate(file, size // 2)
    assert python(script) == right
    assert all(file.stat().st_size > 0.9 * size for file, size in files.items())


@pytest.mark.slow
def test_with_no_cache_to_write_to_nothing_is_written_into_the_package(saved, monkeypatch):
    monkeypatch.setenv("SCALING_CACHE", str(saved("a file", "") / "cache"))
    began = time.time()
    assert python(WITH_NUMBA)
    assert not [file for file in Path(package.__file__).parent.rglob("*.nb?") if file.stat().st_mtime > began]


def test_the_least_recently_used_go_once_the_limit_is_passed(own_cache, monkeypatch):
    (own_cache / "compiled").mkdir(parents=True)
    (mine := own_cache / "thesis.tex").write_bytes(bytes(5000))
    for days in (0, 2, 3, 4):
        (file := own_cache / f"compiled/{days}").write_bytes(bytes(1000))
        os.utime(file, (time.time() - days * 86400,) * 2)
    for limit, left in [("4k", "0234"), ("2500", "02"), ("1", "0")]:  # the last may be in use
        monkeypatch.setenv("SCALING_CACHE_LIMIT", limit)
        user_cache.trim()
        assert sorted(file.name for file in own_cache.glob("compiled/*")) == list(left)
    assert mine.exists()


def test_a_command_shows_the_cache_and_clears_only_what_is_ours(own_cache, saved, scaling):
    corpus, mine = load_corpus(saved("a.txt", TEXT)), saved("cache/notes/mine.txt", "mine")
    assert json.loads(scaling("cache", "--json").stdout)["bytes"]["corpora"] > len(TEXT)
    assert corpus.folder.path.exists()
    assert "has been cleared" in scaling("cache", "--clear").stdout
    assert list(contents(own_cache)) == [mine.relative_to(own_cache)]
