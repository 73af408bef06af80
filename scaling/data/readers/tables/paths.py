"""Nested records as a table, whose columns are paths like `messages.content`.

A path passes through lists. A number picks one entry of a list, and `*` takes every value of an object.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables.rows import SAMPLE, NumberedRows, RowSource
from scaling.parsing.conditions import Condition

Steps = tuple[str, ...]
Records = Iterable[tuple[int, Any]]  # each with its number

_MOST_COLUMNS = 500
_MANY_KEYS = 20  # an object of so many records is keyed by their ids


def nested_table(
    first: list[Any], records: Callable[[Collection[str]], Records], job: ReadJob, is_whole: bool = False
) -> RowSource:
    """`first` is a sample of the `records`, which are asked for with the keys that are needed.

    If the one record `is_whole` file, the rows are those of the outermost list on the content's path.
    """
    paths = {".".join(path): path for path in islice(_distinct(first), _MOST_COLUMNS)}
    for name in _named(job):
        path = tuple(re.sub(r"\[\*?\]|^\$?\.", "", re.sub(r"\[(\d+)\]", r".\1", name)).split("."))
        if name not in paths and any(cell is not None for _, cell in _cells(first, path)):
            paths[name] = path
    columns = list(paths.values())
    found = [list(islice(_cells(first, path), 10 * SAMPLE if is_whole else None)) for path in columns]

    def rows(indices: Sequence[int]) -> NumberedRows:
        chosen = [columns[index] for index in indices]
        flat = [path[0] for path in chosen if len(path) == 1 and path != ("*",)]
        for number, record in records({path[0] for path in chosen}):
            if len(flat) == len(chosen) and isinstance(record, dict):
                yield number, [_plain(record.get(key)) for key in flat]
            else:
                for trail, cells in _spread(record, dict(enumerate(chosen)), [None] * len(chosen), ()):
                    yield trail[0] + 1 if is_whole and trail else number, cells

    nested = [n for n, cells in enumerate(found) if any(len(trail) > is_whole for trail, _ in cells)]
    sample = [[cell for _, cell in cells[:SAMPLE]] for cells in found]
    return RowSource(list(paths), rows, sample, nested=nested, keeps_spaces=True)


def _named(job: ReadJob) -> Iterator[str]:
    options = job.options
    yield from (*options.column, *options.group, *options.bin_counts)
    yield from filter(None, [options.time, options.hold_out_column])
    yield from (Condition.parse(condition).column for condition in options.where)


def _plain(value: Any) -> Any:
    """An object whose keys are all whole numbers stands for a list, in their order."""
    if isinstance(value, dict) and value and all(key.isdecimal() and len(key) < 19 for key in value):
        return [_plain(value[key]) for key in sorted(value, key=int)]
    return value


def _distinct(records: list[Any]) -> Iterable[Steps]:
    paths = dict.fromkeys(path for record in records for path in _leaves(record, ()))
    parents = {path[:length] for path in paths for length in range(len(path))}
    return (path for path in paths if path and path not in parents)


def _leaves(value: Any, path: Steps) -> Iterator[Steps]:
    if isinstance(value := _plain(value), dict) and value:
        keyed = len(value) >= _MANY_KEYS and all(isinstance(one, dict | list) for one in value.values())
        for key, child in islice(value.items(), SAMPLE if keyed else None):
            yield from _leaves(child, (*path, "*" if keyed else key))
    elif isinstance(value, list) and value and isinstance(value[0], dict | list):
        for child in value[:SAMPLE]:
            yield from _leaves(child, path)
    else:
        yield path


def _cells(records: list[Any], path: Steps) -> Iterator[tuple[tuple[int, ...], Any]]:
    for record in records:
        for trail, cells in islice(_spread(record, {0: path}, [None], ()), 10 * SAMPLE // len(records)):
            yield trail, cells[0]


def _spread(
    value: Any, paths: dict[int, Steps], cells: list[Any], trail: tuple[int, ...]
) -> Iterator[tuple[tuple[int, ...], list[Any]]]:
    """A row for each value that path 0 reaches, with its place in each list on the way.

    The other paths go along with it for as long as they agree, so that each row has its own speaker or time.
    """
    lead = paths[0]
    step = lead[0] if lead else None
    if not (isinstance(value, dict) and step in value):
        value = _plain(value)
    if step and isinstance(value, list) and step != "*" and not step.isdecimal():
        for place, entry in enumerate(value or [None]):
            yield from _spread(entry, paths, cells, (*trail, place))
        return
    onward, cells = {n: path[1:] for n, path in paths.items() if step and path[:1] == (step,)}, cells.copy()
    for n in paths.keys() - onward.keys():
        found = [row[0] for _, row in _spread(value, {0: paths[n]}, [None], ())] if paths[n] else [value]
        cells[n] = found[0] if len(found) == 1 else found
    if step is None:
        yield trail, cells
    elif step == "*" and isinstance(value, dict | list) and value:
        for place, entry in enumerate(value.values() if isinstance(value, dict) else value):
            yield from _spread(entry, onward, cells, (*trail, place))
    elif isinstance(value, list):
        yield from _spread(
            value[int(step)] if step != "*" and int(step) < len(value) else None, onward, cells, trail
        )
    else:
        yield from _spread(value.get(step) if isinstance(value, dict) else None, onward, cells, trail)
