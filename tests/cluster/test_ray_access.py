import re
import shutil
import subprocess
import sys

import pytest

from scaling import InputError
from scaling.cluster.ray_access import private_ray

ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
PROGRAM = """
import os
from scaling.cluster.ray_access import private_ray

home = os.environ["HOME"]
with private_ray(1) as ray:
    seen = ray.get(ray.remote(lambda: (os.environ["HOME"], os.environ["RAY_AUTH_MODE"])).remote())
    assert seen == (home, "token") and os.environ["HOME"] == home, seen
assert "RAY_AUTH_TOKEN" not in os.environ
"""


@pytest.mark.slow
def test_ray_binds_and_connects_to_loopback_only(tmp_path):
    if (
        not all(map(shutil.which, ["unshare", "ip", "strace"]))
        or subprocess.run([*ISOLATED, "true"]).returncode
    ):
        pytest.skip("needs strace, and a network namespace that has only loopback")
    trace = [
        "strace",
        "--follow-forks",
        "--seccomp-bpf",
        "--trace=bind,connect,sendto,sendmmsg",
        "-o",
        tmp_path / "calls",
    ]
    subprocess.run([*ISOLATED, *trace, sys.executable, "-c", PROGRAM], check=True, timeout=300)
    addresses = re.findall(
        r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', (tmp_path / "calls").read_text()
    )
    assert len(addresses) > 10
    assert set(addresses) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.slow
def test_sigterm_prints_no_native_stack_trace():
    program = PROGRAM.replace(
        "    seen = ", "    os.kill(os.getpid(), 15); __import__('time').sleep(60)\n    seen = "
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert done.returncode == 15
    assert not re.search("SIGTERM received|PC: @", done.stderr)


def test_a_ray_imported_with_its_defaults_is_never_started(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", object())
    with pytest.raises(InputError, match="new process"), private_ray(1):
        pass
