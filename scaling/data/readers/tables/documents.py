"""From the rows of tables to documents."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from scaling.data.corpus import Document
from scaling.data.readers.files import File
from scaling.data.readers.records import UNWANTED_ROWS, Item, Reader, ReadJob, in_sequence, labelled
from scaling.data.readers.separators import cut_labels
from scaling.data.readers.tables import names
from scaling.data.readers.tables.bins import JOINER, Measured, binned
from scaling.data.readers.tables.cells import CellKind, Profile
from scaling.data.readers.tables.columns import Roles
from scaling.data.readers.tables.rows import SAMPLE, NumberedRows, RowSource, Timeline
from scaling.data.readers.tables.times import in_time, seconds, seconds_or_nan
from scaling.errors import InputError
from scaling.parsing.conditions import number
from scaling.parsing.header import cell_text, shown

_SAMPLED_FILES = 20


def reader(open_table: Callable[[File, ReadJob], RowSource]) -> Reader:
    def read(job: ReadJob) -> Iterator[Document]:
        documents = _documents(((file, open_table(file, job)) for file in job.files), job)
        return binned(documents, job) if job.options.bins else documents

    return read


def _documents(tables: Iterable[tuple[File, RowSource]], job: ReadJob) -> Iterator[Document]:
    empty = list[File]()

    def filled() -> Iterator[_FileRows]:
        for file, table in tables:
            if any(table.sample):
                yield _FileRows(file, table, Roles.of(file, table, job))
            else:
                empty.append(file)

    rest, first = filled(), list[_FileRows]()
    for one in islice(rest, _SAMPLED_FILES):
        first.append(one)
        if sum(max(map(len, each.table.sample)) for each in first) >= SAMPLE:
            break
    if first:
        kinds = _kinds(first, job)
        job.facts["columns"] = first[0].described(kinds)
        for one in chain(first, rest):
            if (
                one.content != first[0].content
                and not job.options.column
                and first[0].content[0] in one.table.header
            ):
                raise InputError(
                    f"The content of {first[0].file} seems to be {first[0].content[0]!r}, and that of "
                    f"{one.file} {one.content[0]!r}. Choose with the `column` option."
                )
            yield from one.documents(kinds, job)
    yield from [Document([])] * len(empty)


def _kinds(first: list["_FileRows"], job: ReadJob) -> list[CellKind]:
    """What each column of the content holds. The first files decide together, so that all agree."""
    file, table, roles, kinds = first[0].file, first[0].table, first[0].roles, []
    for place, name in enumerate(first[0].content):
        cells = [cell for one in first for cell in one.table.sample[one.roles.content[place]]]
        kinds.append(CellKind.of(Profile(name, cells), table, bool(roles.times), file, job))
    if any(kind.is_text for kind in kinds):
        if job.options.cut:
            raise InputError(f"In a table `cut` applies to labels, and {file} holds text. Use `group`.")
        return [replace(kind, is_text=True, separator=None) for kind in kinds]
    if job.options.remove:
        raise InputError(f"`remove` applies to text, and {file} holds labels. Use `drop`, or set `content`.")
    if len(kinds) + len(roles.measures) > 1 and any(kind.is_sequence for kind in kinds):
        raise InputError(
            f"A symbol of several columns takes one label from each, and {file} has lists of them."
        )
    return kinds


@dataclass(frozen=True)
class _FileRows:
    file: File
    table: RowSource
    roles: Roles

    @property
    def content(self) -> list[str]:
        return [self.table.header[index] for index in self.roles.content]

    def described(self, kinds: list[CellKind]) -> dict[str, str]:
        roles, header = self.roles, self.table.header
        named = {
            "content": [*self.content, *roles.measures],
            "group": [header[index] for index in roles.groups or roles.recordings],
            "time": [header[index] for index in roles.times[:1] if not (kinds and kinds[0].is_text)],
        }
        return {role: ", ".join(columns) for role, columns in named.items() if columns}

    def documents(self, kinds: list[CellKind], job: ReadJob) -> Iterator[Document]:
        table, roles, options = self.table, self.roles, job.options
        is_text, sequences = any(kind.is_text for kind in kinds), any(kind.is_sequence for kind in kinds)
        timed = bool(roles.times and (not is_text or options.time or options.gap or table.is_document))
        job = replace(job, by_column=bool(roles.groups))
        records = self._records(kinds, timed, job)
        nested = any(index in table.nested for index in (*roles.content, *roles.measures.values()))
        by_key = bool(roles.groups or roles.recordings) or nested or table.is_document or not sequences
        if roles.groups or roles.recordings or (by_key and (timed or roles.held)):
            suspect = roles.suspect(table) if timed and table.content is None else None
            records = in_time(records, self.file, job, self._timeline(job), suspect)
        if job.grouping == "file":  # its rows have one key, which `gap` and `cut` may yet divide
            job, by_key = job.with_options(group=()), True
        elif options.cut and not by_key:
            records, by_key = (one._replace(key=n) for n, one in enumerate(records)), True
        if options.cut:
            records = cut_labels(records, re.compile(options.cut))
        return in_sequence(records, self.file, job, "key" if by_key else "record")

    def _timeline(self, job: ReadJob) -> Timeline:
        if self.roles.recordings or job.grouping == "file":
            return Timeline.CERTAIN
        known = self.table.timeline
        return Timeline.LIKELY if self.roles.groups and known is Timeline.UNKNOWN else known

    def _records(self, kinds: list[CellKind], timed: bool, job: ReadJob) -> Iterator[Item]:
        roles = self.roles
        measured = [index for index in roles.measures.values() if index is not None]
        nested = any(index in self.table.nested for index in (*roles.content, *measured))
        times = roles.times if timed else []
        tested = [index for index, _ in roles.conditions]
        indices = list(
            dict.fromkeys(
                [*roles.content, *measured, *times, *roles.groups, *roles.recordings, *roles.held, *tested]
            )
        )
        recording, in_file = "", job.grouping == "file"
        for row, picked in self._rows(indices, job):
            cells = dict(zip(indices, picked, strict=True))
            if roles.recordings:  # in a spreadsheet, often only a recording's first row names it
                spelt = [cell_text(cells[index]) for index in roles.recordings]
                recording = "/".join(spelt) if any(spelt) else recording
            if tested and not self._is_wanted(row, cells, job):
                continue
            key: str | int | None = None
            if roles.groups:
                key = "/".join(cell_text(cells[index]) for index in roles.groups)
            elif not in_file:
                key = recording or (row if nested else None)
            content = self._content([cells[index] for index in roles.content], kinds, job)
            if kinds and not content and (timed or roles.measures):
                continue
            start, end = self._times(row, cells) if timed else (math.nan, math.nan)
            if roles.measures and isinstance(content, list) and not {*content} & {*job.options.drop}:
                values = [
                    None if n is None else self._number(row, n, cells[n]) for n in roles.measures.values()
                ]
                content = Measured(content, values, start, end, recording)
            held_out_by = cell_text(cells[roles.held[0]]) if roles.held else None
            yield Item(content, key, start, end, held_out_by, recording)

    def _rows(self, indices: Sequence[int], job: ReadJob) -> NumberedRows:
        """The first `limit` of them. Those that share a number count as one."""
        count, last = 0, None
        for row, cells in self.table.rows(indices):
            count, last = count + (row != last), row
            if count > (job.options.limit or count):
                job.pass_over("files or splits that go on beyond `limit`", self.file.plain_name.name)
                return
            yield row, cells

    def _content(self, cells: list[Any], kinds: list[CellKind], job: ReadJob) -> str | list[str]:
        if len(cells) == 1:
            return kinds[0].read(cells[0], self.file, job)
        if not cells:
            return []
        if kinds[0].is_text:
            return "".join(
                str(kind.read(cell, self.file, job)) for kind, cell in zip(kinds, cells, strict=True)
            )
        parts = ["" if cell != cell else cell_text(cell) for cell in cells]  # NaN is a blank
        dropped = [part for part in parts if part in job.options.drop]
        return dropped[:1] or labelled(JOINER.join(parts) if any(parts) else "", job)

    def _is_wanted(self, row: int, cells: dict[int, Any], job: ReadJob) -> bool:
        for index, condition in self.roles.conditions:
            if (holds := condition.holds(cell := cell_text(cells[index]))) is None:
                raise InputError(
                    f"{self._place(row, index)}: {cell[:40]!r} is not a number, which `where` needs."
                )
            if not holds:
                why = (
                    f"not {condition.comparison} {condition.values[0]}" if condition.is_order else f"= {cell}"
                )
                job.pass_over(UNWANTED_ROWS, shown(f"{self.table.header[index]} {why}"))
                return False
        return True

    def _times(self, row: int, cells: dict[int, Any]) -> tuple[float, float]:
        first, last = self.roles.times
        start, end = seconds_or_nan(cells[first]), seconds_or_nan(cells[last])
        if not math.isfinite(start + end):
            start = seconds(cells[first], self._place(row, first))
            end = seconds(cells[last], self._place(row, last)) if cell_text(cells[last]) else start
        scale = 1e-3 if names.in_milliseconds(self.table.header[first]) else 1
        return scale * start, scale * end

    def _number(self, row: int, index: int, cell: Any) -> float:
        if (value := number(cell_text(cell))) is None:
            raise InputError(
                f"{self._place(row, index)}: {shown(cell, 40)!r} is not a number, which `bins` needs."
            )
        return value

    def _place(self, row: int, index: int) -> str:
        return f"{self.file}, row {row}, column {shown(self.table.header[index])!r}"
