"""Output. Results go to standard output and all else to standard error; users' text is never markup."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)
from rich.table import Table

from scaling.errors import EVENTS_VARIABLE

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value on standard output.")]


say = logging.getLogger("scaling.cli").info


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Standard error is looked up each time, since a progress bar takes it over.
        print(record.getMessage(), file=sys.stderr, flush=True)


class _Events(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        kind = "progress" if record.name == "scaling.progress" else "message"
        error = getattr(record, "input_error", None)
        return json.dumps({"kind": "error" if error else kind, "text": error or record.getMessage()})


def start_logging() -> None:
    """To standard error, or as lines of JSON to the file descriptor that a notebook has named."""
    handler: logging.Handler = _Terminal()
    if descriptor := os.environ.pop(EVENTS_VARIABLE, None):
        os.set_inheritable(int(descriptor), False)
        handler = logging.StreamHandler(os.fdopen(int(descriptor), "w"))
        handler.setFormatter(_Events())
    handler.setLevel(logging.INFO)
    package = logging.getLogger("scaling")
    package.handlers, package.propagate = [handler], False
    package.setLevel(logging.INFO)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    width = None if sys.stdout.isatty() else 400
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress(done: int, total: int, seconds: float) -> Iterator[Callable[[int, str, float], None]]:
    """Gives a function to call with the count done, what happened, and the seconds left.

    A terminal shows one live bar. Anything else gets a plain line for each call.
    """
    if not sys.stderr.isatty() or not isinstance(logging.getLogger("scaling").handlers[0], _Terminal):
        log = logging.getLogger("scaling.progress").info
        yield lambda done, event, left: log(f"[{done}/{total}] {event}; about {duration(left)} left")
        return
    columns = [SpinnerColumn(), BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn()]
    text = TextColumn("{task.description}", markup=False)
    with Progress(*columns, text, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(f"about {duration(seconds)} left", completed=done, total=total)
        yield lambda done, event, left: bar.update(
            task, completed=done, description=f"about {duration(left)} left; {event}"
        )
