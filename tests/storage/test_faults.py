"""Faults of disks and buckets are each one true message."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from mock_s3 import serving

from scaling.errors import StoreError
from scaling.storage.folder import Folder

APART = ["unshare", "--map-root-user", "--mount"]
# A seccomp filter makes this process's flock and fcntl locks fail with ENOSYS, as Lustre's do.
WITHOUT_LOCKS = """
import ctypes, fcntl, struct, sys

load, equals, give, no_such_call, allow = 0x20, 0x15, 0x06, 0x50026, 0x7FFF0000
program = [(load, 0, 0, 0), (equals, 6, 0, 73), (equals, 0, 6, 72), (load, 0, 0, 24)]
program += [(equals, 3, 0, 6), (equals, 2, 0, 7), (equals, 1, 0, 37), (equals, 0, 1, 38)]
program += [(give, 0, 0, no_such_call), (give, 0, 0, allow)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == prctl(22, 2, struct.pack("HP", len(program), ctypes.addressof(code))) == 0
try:
    fcntl.lockf(open("probe", "w"), fcntl.LOCK_EX)
except OSError:
    from scaling.cli import main
    main()
sys.exit("locks still work")
"""


@pytest.fixture
def apart(tmp_path):
    if (
        not shutil.which("unshare")
        or subprocess.run([*APART, "mount", "-t", "tmpfs", "x", tmp_path]).returncode
    ):
        pytest.skip("needs a mount namespace")
    return APART


@pytest.mark.parametrize(
    ("code", "cure"),
    [
        ("ExpiredToken", "credentials have expired. Renew them"),
        ("AuthorizationHeaderMalformed", "another region. Set AWS_REGION"),
        ("AccessDenied", "permission is denied"),
    ],
)
def test_s3s_errors_are_put_into_words_and_never_taken_for_damage(tmp_path, monkeypatch, code, cure):
    with serving(tmp_path) as s3:
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, value)
        folder = Folder.at(f"s3://{code.lower()}/study")
        folder.create_array("a", np.dtype("uint8"), (3,)).write([1, 2, 3]).result()
        assert folder.read_array("a").tolist() == [1, 2, 3]
        s3.errors.extend([code] * 100)
        for use in (folder.names, lambda: folder.write("b", b""), lambda: folder.read_array("a")):
            with pytest.raises(StoreError, match=cure):
                use()


@pytest.mark.slow
@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="its system calls")
def test_a_model_is_trained_and_stored_on_a_file_system_without_locks(tmp_path, monkeypatch):
    monkeypatch.setenv("SCALING_CACHE", str(tmp_path / "cache"))
    (tmp_path / "a.txt").write_text(" ".join(map(str, range(3000))))
    arguments = ["train", "a.txt", "--params", "200", "--tokens", "10k", "--out", "out"]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_LOCKS, *arguments], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    assert list(tmp_path.glob("out/store/runs/*.json"))


@pytest.mark.parametrize(
    ("size", "message"),
    [("4k", "come to 13.9 kB, and the cache's disk has"), ("40k", "the disk is full")],
)
def test_a_full_cache_is_named_with_true_sizes(apart, scaling, saved, tmp_path, monkeypatch, size, message):
    (cache := tmp_path / "small").mkdir()
    monkeypatch.setenv("SCALING_CACHE", str(cache))
    mounted = [*apart, "sh", "-ec", f'mount -t tmpfs -o size={size} x {cache}; "$@"', "sh"]
    text = saved("a.txt", " ".join(map(str, range(3000))))
    said = scaling("corpus", "show", text, before=mounted, status=2).stderr
    assert message in said
    assert "SCALING_CACHE" in said


@pytest.mark.slow
def test_a_short_soak(apart):
    soak = Path(__file__).parents[2] / "benchmarks/soak.py"
    command = [*apart, sys.executable, soak, "--faults", "10", "--runs", "12"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "10 faults, no run lost" in done.stdout, done.stderr
