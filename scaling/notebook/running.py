"""Plan and run a study from Python.

The command does the work, in a process of its own. Ray cannot be started safely in one that has imported it
already, or forked from one that has imported JAX, and a notebook may have done either.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Mapping
from typing import Any

import pandas as pd
import tomli_w

from scaling.errors import InputError
from scaling.notebook.opened import OpenStudy, open_study
from scaling.study.store import default_folder

Definition = str | os.PathLike | Mapping[str, Any]  # a built-in name, a file, or what a file would hold

_PROGRESS = re.compile(r"\[\d+/\d+\] ")


def run_study(
    study: Definition,
    out: str | os.PathLike | None = None,
    *,
    address: str | None = None,
    device: str | None = None,
    workers: int | None = None,
) -> OpenStudy:
    """As `scaling run`, and then open it. Interrupting it loses nothing, and calling it again resumes."""
    results = _command("run", study, out=out, address=address, device=device, workers=workers)
    return open_study(out or default_folder(results["name"]))


def plan_study(
    study: Definition,
    out: str | os.PathLike | None = None,
    *,
    address: str | None = None,
    device: str | None = None,
    workers: int | None = None,
) -> pd.Series:
    """As `scaling plan`: its `runs`, how many are `remaining`, and their `flops`, `seconds` and `bytes`."""
    cost = _command("plan", study, out=out, address=address, device=device, workers=workers)
    return pd.Series({key: value for key, value in cost.items() if key != "corpora"}, name="plan")


def _command(name: str, study: Definition, **options: Any) -> Any:
    """The JSON that it prints."""
    table = _as_toml(study) if isinstance(study, Mapping) else None
    given = [f"--{option}={value}" for option, value in options.items() if value is not None]
    command = [
        sys.executable,
        "-P",
        "-m",
        "scaling",
        name,
        "--json",
        *given,
        "--",
        "-" if table else str(study),
    ]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as definition:
        definition.write(table or b"")
        definition.seek(0)
        # In a session of its own it gets an interrupt only from here, and so only once.
        with subprocess.Popen(
            command,
            stdin=definition,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            start_new_session=True,
        ) as process:
            try:
                said = _relay(process)
            except BaseException:
                process.send_signal(signal.SIGINT)
                _relay(process)
                raise
        if process.returncode == 2:
            raise InputError("\n".join(said).rpartition("Error: ")[2])
        if process.returncode:
            raise RuntimeError(
                f"`scaling {name}` ended with status {process.returncode}; its messages say why. Finished "
                "runs are kept, and running it again goes on."
            )
        output.seek(0)
        return json.load(output)


def _relay(process: "subprocess.Popen[str]") -> deque[str]:
    """Print what it says, with each line of progress over the last. Returns its latest lines."""
    assert process.stderr
    said, width = deque[str](maxlen=20), 0
    for line in (line.rstrip("\n") for line in process.stderr):
        said.append(line)
        if _PROGRESS.match(line):
            print(f"\r{line:{width}}", end="", flush=True)
            width = len(line)
        elif not line.startswith("Error: "):
            print(f"\r{line:{width}}" if width else line, flush=True)
            width = 0
    return said


def _as_toml(table: Mapping[str, Any]) -> bytes:
    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(key): plain(item) for key, item in value.items() if item is not None}
        if isinstance(value, list | tuple | range):
            return list(map(plain, value))
        if hasattr(value, "tolist"):
            return value.tolist()
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    try:
        return tomli_w.dumps(plain(table)).encode() + b"\n"
    except TypeError as error:
        raise InputError(
            f"A study holds only text, numbers, paths, lists and dictionaries. {error}."
        ) from error
