"""Output. Results go to standard output and all else to standard error; users' text is never markup."""

import json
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

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value on standard output.")]


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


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
    if not sys.stderr.isatty():
        yield lambda done, event, left: say(f"[{done}/{total}] {event}; about {duration(left)} left")
        return
    columns = [SpinnerColumn(), BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn()]
    text = TextColumn("{task.description}", markup=False)
    with Progress(*columns, text, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(f"about {duration(seconds)} left", completed=done, total=total)
        yield lambda done, event, left: bar.update(
            task, completed=done, description=f"about {duration(left)} left; {event}"
        )
