"""The three ways to Ray: a private instance, a cluster joined from inside, and its Jobs API.

By default Ray listens on every interface without authentication, and asks the cloud metadata addresses
where it is even with usage statistics off. This is the only module that imports or starts it.
"""

import json
import logging
import os
import re
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil

from scaling.errors import InputError

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or under `uv run` each worker builds the environment anew
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # or SIGTERM prints a native stack trace
}
_PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds to loopback, on Linux too
    "RAY_AUTH_TOKEN": secrets.token_hex(32),  # one for each process, since Ray reads it once
}
_TOKEN_HELP = "Set RAY_AUTH_TOKEN to the cluster's token, or put it in ~/.ray/auth_token."
_imported_as: str | None = None


def _import_ray(role: str) -> ModuleType:
    """Ray reads its settings once, on import, so a process keeps to one role."""
    global _imported_as
    if "ray" in sys.modules and _imported_as != role:
        raise InputError("Ray was imported before it could be set up safely. Run the study in a new process.")
    _imported_as = role
    import ray

    return ray


@contextmanager
def private_ray(cores: int, gpus: int = 0, memory: float | None = None) -> Iterator[ModuleType]:
    """Start a Ray that only this user can reach. On leaving, for any reason, all its processes end."""
    before = set(psutil.Process().children(recursive=True))
    with (
        _environment(_SETTINGS | _PRIVATE),
        redirect_stdout(sys.stderr),  # where Ray tells of lost workers
        tempfile.TemporaryDirectory(prefix="ray-", dir=_short_temp(), ignore_cleanup_errors=True) as folder,
    ):
        ray = _import_ray("private")
        # Ray looks for a cloud only when this file is missing from the home folder.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        real_home = str(Path.home())
        try:
            with _environment({"HOME": folder}):
                ray.init(
                    address="local",
                    include_dashboard=False,
                    num_cpus=cores,
                    num_gpus=gpus,
                    resources={"TPU": 0},  # or Ray asks the cloud's metadata server about them
                    _memory=memory and int(memory) + (1 << 20),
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


@contextmanager
def joined_ray(address: str) -> Iterator[ModuleType]:
    """Join the cluster that this machine is a node of, at `auto` or at its head's host and port."""
    if not re.fullmatch(r"auto|[^/\s]+:\d+", address):
        raise InputError(
            f"{address} is not `auto` or a head's host:port. For a dashboard's URL, use `scaling submit`."
        )
    with _environment(_SETTINGS), redirect_stdout(sys.stderr):
        _token()
        ray = _import_ray("member")
        if address != "auto":
            _knock(address)
        try:
            # The workers run this very code, whatever version their nodes have.
            code = {"py_modules": [str(Path(__file__).parents[1])], "excludes": ["__pycache__"]}
            ray.init(address=address, runtime_env=code, logging_level=logging.ERROR, log_to_driver=False)
        except ray.exceptions.AuthenticationError as error:
            raise InputError(f"The cluster refused the token. {_TOKEN_HELP}") from error
        except (ConnectionError, RuntimeError) as error:
            if str(error).startswith("Version mismatch"):
                raise InputError(
                    f"{' '.join(str(error).split())}. Install the cluster's Ray and Python here; the "
                    "Python's patch version must match too."
                ) from error
            raise InputError(
                f"Cannot join a Ray cluster at {address}: {str(error).splitlines()[0]} Run this on one of "
                "its nodes, or use `scaling submit`."
            ) from error
        try:
            yield ray
        finally:
            ray.shutdown()


@contextmanager
def job_client(url: str) -> Iterator[Any]:
    """Ray's client for the Jobs API, with its errors put into words."""
    if not re.match(r"https?://[^/\s]", url):
        raise InputError(f"{url} is not a dashboard's URL, like http://127.0.0.1:8265.")
    if not find_spec("aiohttp"):
        raise InputError("Jobs need the extra `cluster`. Install it: pip install '.[cluster]'.")
    # Ray would prefer these two to the address that it is given.
    with _environment(_SETTINGS | {"RAY_ADDRESS": url, "RAY_API_SERVER_ADDRESS": url}):
        _token()
        ray = _import_ray("member")
        from aiohttp import ClientError
        from ray.job_submission import JobSubmissionClient

        for name in (
            "ray",
            "ray.dashboard.modules.dashboard_sdk",
            "ray.dashboard.modules.job.sdk",
            "ray._private.runtime_env.packaging",
        ):
            logging.getLogger(name).setLevel(logging.ERROR)
        try:
            yield JobSubmissionClient(url)
        except ray.exceptions.AuthenticationError as error:
            raise InputError(f"The cluster at {url} refused the token. {_TOKEN_HELP}") from error
        except (OSError, ClientError) as error:
            if (
                not isinstance(error, ConnectionError | ClientError)
                and "requests" not in type(error).__module__
            ):
                raise
            raise InputError(
                f"No Ray cluster answers at {url}. Check the address and the tunnel; any job goes on "
                "meanwhile."
            ) from error
        except RuntimeError as error:
            if type(error) is not RuntimeError:
                raise
            if "status code 413" in str(error):
                raise InputError(
                    f"Something on the way to {url} refuses a job of this size. Let it pass 100 MB, or reach "
                    "the dashboard through a tunnel."
                ) from error
            raise InputError(f"The cluster at {url} failed to do that: {str(error).strip()[:300]}") from error


def nodes_starting() -> int:
    """How many nodes the joined cluster's autoscaler has asked for, and not yet got."""
    import ray
    from ray.autoscaler.v2.sdk import get_cluster_status
    from ray.autoscaler.v2.utils import is_autoscaler_v2
    from ray.experimental.internal_kv import _internal_kv_get

    if is_autoscaler_v2():
        status = get_cluster_status(ray.get_runtime_context().gcs_address)
        return len(status.pending_nodes) + sum(launch.count for launch in status.pending_launches)
    report = json.loads(_internal_kv_get("__autoscaling_status") or "{}").get("autoscaler_report", {})
    return len(report.get("pending_nodes", [])) + sum(report.get("pending_launches", {}).values())


def wait_for_tpus() -> None:
    """In a worker. Chips stay busy for seconds after their last worker has ended, and libtpu tries once."""
    from ray._private.accelerators.tpu import wait_for_tpu_vfio_ready

    wait_for_tpu_vfio_ready()


def _token() -> None:
    """Ray aborts the process if it finds none."""
    file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray/auth_token")
    if not os.environ.get("RAY_AUTH_TOKEN", "").strip() and not (
        os.access(file, os.R_OK) and file.is_file() and file.read_bytes().strip()
    ):
        raise InputError(f"A cluster refuses anyone without its token, and none was found. {_TOKEN_HELP}")


def _knock(address: str) -> None:
    """Ray itself would try for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, OverflowError) as error:
        raise InputError(
            f"No Ray cluster answers at {address}. Check the head's address and port."
        ) from error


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
