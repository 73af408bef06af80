"""A Ray instance that only this user can reach, and that calls nobody.

By default Ray listens on every interface without authentication, and asks the cloud metadata addresses
where it is even with usage statistics off. This is the only module that imports or starts it.
"""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

import psutil

from scaling.errors import InputError

_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds to loopback, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),  # one for each process, since Ray reads it once
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or under `uv run` each worker builds the environment anew
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
_imported_here = False


@contextmanager
def private_ray(cores: int) -> Iterator[ModuleType]:
    """Start Ray with `cores` CPUs and give its module. On leaving, for any reason, all its processes end."""
    global _imported_here
    if "ray" in sys.modules and not _imported_here:
        raise InputError("Ray was imported before it could be made private. Run the study in a new process.")
    before = set(psutil.Process().children(recursive=True))
    with (
        _environment(_SETTINGS),
        tempfile.TemporaryDirectory(prefix="ray-", dir=_short_temp(), ignore_cleanup_errors=True) as folder,
    ):
        _imported_here = True
        import ray

        # Ray looks for a cloud only when this file is missing from the home folder.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        real_home = str(Path.home())
        try:
            with _environment({"HOME": folder}):
                ray.init(
                    address="local",
                    include_dashboard=False,
                    num_cpus=cores,
                    num_gpus=0,
                    object_store_memory=80 << 20,
                    runtime_env={"env_vars": {"HOME": real_home}},
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                    _temp_dir=folder,
                )
            yield ray
        finally:
            started = set(psutil.Process().children(recursive=True)) - before
            try:
                ray.shutdown()
            finally:
                for process in started:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                psutil.wait_procs(started, timeout=1)


def _short_temp() -> str:
    """Ray's sockets go in here, and a socket's whole path may have about 100 bytes."""
    return folder if len(os.fsencode(folder := tempfile.gettempdir())) <= 24 else "/tmp"


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
