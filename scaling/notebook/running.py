"""Plan and run a study from Python.

The command does the work, in a process of its own. Ray cannot be started safely in one that has imported it
already, or forked from one that has imported JAX, and a notebook may have done either.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import tomli_w

from scaling.cluster.compute import Compute
from scaling.errors import EVENTS_VARIABLE, InputError
from scaling.notebook.opened import OpenStudy, open_study
from scaling.study.file import with_settings
from scaling.study.store import default_folder

Definition = str | os.PathLike | Mapping[str, Any]  # a built-in name, a file, or what a file would hold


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
    with_settings(Compute(), device=options["device"], workers=options["workers"])  # refuses bad ones
    table = _as_toml(study) if isinstance(study, Mapping) else None
    given = [f"--{option}={value}" for option, value in options.items() if value is not None]
    arguments = [name, "--json", *given, "--", "-" if table else str(study)]
    reading, writing = os.pipe()
    with (
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as definition,
        os.fdopen(reading) as events,
    ):
        definition.write(table or b"")
        definition.seek(0)
        with os.fdopen(writing, "w"):
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "scaling", *arguments],
                stdin=definition,
                stdout=output,
                pass_fds=[writing],
                env=os.environ | {EVENTS_VARIABLE: str(writing)},
                start_new_session=True,  # so that it gets an interrupt only from here, and only once
            )
        with process:
            try:
                error = _relay(events)
            except BaseException:
                process.send_signal(signal.SIGINT)
                _relay(events)
                raise
        if error:
            raise InputError(error)
        if process.returncode:
            raise RuntimeError(
                f"`scaling {name}` ended with status {process.returncode}; the log in the study's folder "
                "says why. Finished runs are kept, and running it again goes on."
            )
        output.seek(0)
        return json.load(output)


def _relay(events: Iterable[str]) -> str | None:
    """Print the command's messages, with each line of progress over the last. Returns its error, if any."""
    error, width = None, 0
    for event in map(json.loads, events):
        if event["kind"] == "error":
            error = event["text"]
            continue
        line, passing = f"\r{event['text']:{width}}" if width else event["text"], event["kind"] == "progress"
        print(line, end="" if passing else "\n", flush=True)
        width = len(event["text"]) if passing else 0
    return error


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
