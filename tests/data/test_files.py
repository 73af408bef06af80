import bz2
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import tarfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from scaling import InputError, load_corpus


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(text, bytes):
                member.size = len(text)
            else:
                member.type, member.linkname = tarfile.SYMTYPE, str(text)
            archive.addfile(member, io.BytesIO(text) if member.size else None)
    return content.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
PACKERS["zst"] = lambda content: pa.compress(content, "zstd", asbytes=True)


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files_are_read_and_damaged_ones_refused(saved, documents, suffix):
    packed = PACKERS[suffix](b">a\n" + b"acgt" * 9000)
    assert documents(saved(f"a.fa.{suffix}", packed), unit="character") == ["ACGT" * 9000]
    with pytest.raises(InputError, match="damaged or cut short"):
        load_corpus(saved(f"a.fa.{suffix}", packed[:-10]))


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tgz", tarred)])
def test_an_archive_is_a_folder_that_writes_nowhere(saved, documents, tmp_path, monkeypatch, name, pack):
    monkeypatch.setenv("SCALING_CACHE", str(tmp_path / "a/b/cache"))
    members = {
        "z.txt.gz": gzip.compress(b"last"),
        "../../../../../out.txt": b"first",
        str(tmp_path / "abs.txt"): b"next",
    }
    members |= {"__MACOSX/._z.txt": b"\0", "d/.DS_Store": b"\0"}
    if pack is tarred:
        members["link.txt"] = saved("secret.txt", "secret")
    file = saved(name, pack(members))
    before = {path for path in tmp_path.rglob("*") if path.is_file()}
    assert sorted(documents(file)) == ["first", "last", "next"]
    assert {path for path in tmp_path.rglob("*") if path.is_file() and "cache" not in path.parts} == before


def test_limits_of_expansion_and_nesting(saved, documents):
    with pytest.raises(InputError, match="expands to over 200 times"):
        load_corpus(saved("bomb.txt.gz", gzip.compress(b"a" * 10**7) * 1000))
    with pytest.raises(InputError, match="expands to over 200 times"):
        load_corpus(saved("bomb.zip", zipped({"a.txt": b"a" * (10**8 + 1)})))
    nested = zipped({"a.zip": zipped({"b.zip": zipped({"c.txt": "deep"})})})
    assert documents(saved("three.zip", nested)) == ["deep"]
    with pytest.raises(InputError, match="too deep"):
        load_corpus(saved("four.zip", zipped({"a.zip": nested})))
    with pytest.raises(InputError, match="100 folders deep"):
        load_corpus(saved("d/" * 105 + "a.txt", "a").parents[104])


def test_a_change_that_keeps_size_and_time_is_noticed(saved, documents):
    before = (file := saved("a.txt", "before")).stat()
    assert documents(file) == ["before"]
    os.utime(saved("a.txt", "after!"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert documents(file) == ["after!"]


def test_a_killed_preparation_is_redone_and_two_can_run_at_once(saved, scaling, tmp_path, monkeypatch):
    monkeypatch.setenv("SCALING_CACHE", str(cache := tmp_path / "cache"))
    file = saved("a.jsonl", "".join(f'{{"text": "{f"{n} " * 20}"}}\n' for n in range(60_000)))
    with subprocess.Popen([sys.executable, "-m", "scaling", "corpus", "show", file]) as first:
        while not list(cache.glob("drafts/*/corpus/symbols/c/0")):
            assert first.poll() is None
            time.sleep(0.005)
        first.kill()
    assert not list(cache.glob("corpora*/*"))
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda _: scaling("corpus", "show", file, "--json"), range(2)))
    one, other = (json.loads(process.stdout) for process in done)
    assert (one, one["documents"]) == (other, 60_000)
    assert not [path for path in (cache / "drafts").iterdir() if path.is_dir()]
