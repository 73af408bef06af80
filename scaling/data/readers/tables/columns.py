"""Which columns of a table say what: the content, the document, the recording and the time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables import names
from scaling.data.readers.tables.cells import Profile
from scaling.data.readers.tables.names import column_index, required, usual_column
from scaling.data.readers.tables.rows import RowSource
from scaling.data.readers.tables.times import seconds_or_nan
from scaling.errors import InputError
from scaling.parsing.conditions import Condition
from scaling.parsing.header import cell_text, name_key, shown

FROM_TIMES = ("duration", "gap", "interval")  # what `bins` can measure, where no column has the name
_PER_ROW = 10  # so many rows in order of time, each with a file of its own, are clips of one recording


@dataclass(frozen=True)
class Roles:
    """Indices into a table's header."""

    content: list[int]
    measures: dict[str, int | None]  # what is binned; None if it follows from the times
    groups: list[int]
    recordings: list[int]
    times: list[int]  # none, or the start and the end, which may be the same
    held: list[int]
    conditions: list[tuple[int, Condition]]

    @classmethod
    def of(cls, file: File, table: RowSource, job: ReadJob) -> "Roles":
        options, header = job.options, table.header

        def find(wanted: Sequence[str | None], option: str) -> list[int]:
            return [required(file, header, name, option) for name in wanted if name]

        by_column = not job.grouping or column_index(header, options.group[0]) is not None
        groups, held = (
            find(options.group if by_column else (), "group"),
            find([options.hold_out_column], "hold_out"),
        )
        conditions = [(find([one.column], "where")[0], one) for one in map(Condition.parse, options.where)]
        measures = {
            name: column_index(header, name) if name in FROM_TIMES else find([name], "bins")[0]
            for name in options.bin_counts
        }
        binned = set(map(name_key, measures))
        content = find([name for name in options.column if name_key(name) not in binned], "column")
        if not (options.column or measures):
            taken = {*groups, *held, *find([options.time], "time")}
            content = find([table.content], "column") or [_only_choice(file, table, taken)]
        beside = next((header[index] for index in (*content, *measures.values()) if index is not None), "")
        start = (
            find([options.time], "time")[0] if options.time else usual_column(header, names.STARTS, beside)
        )
        end = usual_column(header, names.ENDS, beside)
        derived = [name for name, index in measures.items() if index is None]
        if start is None and (options.gap or derived):
            raise names.lacking(file, header, "time with a usual name", "time")
        if end is None and {*derived} - {"interval"}:
            raise InputError(
                f"{file} has no column of end times, like `end` or `offset`, to give each {derived[0]}. "
                "Bin `interval`, from one start to the next, or a column."
            )
        if start is None:
            return cls(content, measures, groups, [], [], held, conditions)
        recordings = _recordings(table, start, {*content, start, end})
        return cls(
            content, measures, groups, recordings, [start, start if end is None else end], held, conditions
        )

    def suspect(self, table: RowSource) -> str | None:
        """A column whose value changes just where time goes back, as a recording's name would."""
        starts = list(map(seconds_or_nan, table.sample[self.times[0]]))
        columns = [list(map(cell_text, cells)) if len(cells) == len(starts) else [] for cells in table.sample]
        known = [columns[index] for index in (*self.groups, *self.recordings) if columns[index]]
        resets = [
            row
            for row in range(1, len(starts))
            if starts[row] < starts[row - 1] and all(cells[row] == cells[row - 1] for cells in known)
        ]
        labels = columns[self.content[0]] if self.content else []
        for index, cells in enumerate(columns if resets else ()):
            runs = [value for value, _ in groupby(zip(cells, *known, strict=False))]
            renames_labels = len({*zip(cells, labels, strict=False)}) == len({*cells}) == len({*labels})
            if (
                index not in (*self.content, *self.times)
                and 0 < len({*runs}) == len(runs) <= 0.7 * len(cells)
                and all(cells[row] != cells[row - 1] for row in resets)
                and not renames_labels
            ):
                return table.header[index]
        return None


def _recordings(table: RowSource, start: int, taken: Collection[int | None]) -> list[int]:
    """The columns that name a row's recording, by their names or by cells like `owl.wav`."""
    found, folders = [], []
    for index, name in enumerate(table.header):
        column = Profile(name, table.sample[index][:50])
        if index in taken or not column.texts or column.key.startswith("end") or column.has_lists:
            continue
        if names.RECORDINGS.fullmatch(column.key) or all(map(names.MEDIA.search, column.texts)):
            found.append((index, column))
        elif names.FOLDERS.fullmatch(column.key):
            folders.append(index)
    recurring = [index for index, column in found if column.distinct < len(column.texts)]
    starts = list(map(seconds_or_nan, table.sample[start]))
    are_clips = len(starts) >= _PER_ROW and all(first < second for first, second in pairwise(starts))
    files = recurring or ([] if are_clips else [index for index, _ in found])
    return folders + files if files else []


def _only_choice(file: File, table: RowSource, taken: Collection[int]) -> int:
    """The column that has a usual name for content, if no other could be meant."""
    header = table.header
    columns = {n: Profile(name, table.sample[n]) for n, name in enumerate(header) if n not in taken}
    if not (named := _best_named(columns, table.holds != "labels")):
        if len(header) == 1:
            raise InputError(
                f"Is {shown(header[0])!r} the header of {file}? If so, set `column` to it; if not, to 1."
            )
        raise names.lacking(file, header, "column with a usual name", "column")
    best, timed = columns[named[0]], usual_column(header, names.STARTS) is not None
    rivals = [n for n, other in columns.items() if n not in named and _is_rival(other, best, timed)]
    if len(named) + len(rivals) > 1:
        choices = " or ".join(repr(shown(header[index])) for index in sorted(named + rivals)[:10])
        raise InputError(
            f"The content of {file} could be {choices}. Choose with the `column` option, from: "
            f"{names.listed(header)}."
        )
    return named[0]


def _best_named(columns: dict[int, Profile], may_be_text: bool) -> list[int]:
    def is_count(column: Profile) -> bool:
        """As `sentence`, `sequence` or `tokens` often are."""
        counts = column.key in (*names.TEXTS, *names.SEQUENCES, "tokens", "annotation")
        return counts and bool(column.texts) and column.is_numeric and not column.has_lists

    # A language model's `labels` are its `input_ids` again, with some masked.
    ranks = [names.TEXTS if may_be_text else (), ("inputids",), names.LABELS, names.WEAK_LABELS]
    for counts in (False, True):
        for usual in ranks:
            found = [n for n, one in columns.items() if one.key in usual and is_count(one) == counts]
            if found:
                return [n for n in found if "." not in columns[n].name] or found
    return []


def _is_rival(other: Profile, best: Profile, timed: bool) -> bool:
    if not (other.texts and best.texts) or other.distinct < min(2, len(best.texts)):
        return False
    if other.key in (*names.STARTS, *names.ENDS):
        return False
    if names.CIRCUMSTANCES.fullmatch(
        other.key
    ):  # but a comment or a title in every row may be what is labelled
        in_every_row = not timed and best.key not in names.TEXTS and len(other.texts) >= len(best.texts)
        is_prose = other.words >= 4 and other.is_varied and not other.key.startswith("note")
        return in_every_row and (is_prose or other.spells_sequences(0.6))
    if best.key in names.TEXTS:
        if best.is_prose() or best.has_lists:
            return other.is_prose() and other.size > 3 * best.size
        is_category = 2 * best.distinct <= len(best.texts)
        return other.is_prose() or (is_category and other.key in names.LABELS and not other.is_numeric)
    if best.has_lists and best.key != "labels":
        return False
    if (
        other.has_lists
        or (other.is_prose(3 if timed else 1.5) and other.is_varied)
        or other.spells_sequences(0.8)
    ):
        return True
    if other.is_numeric or best.key in (*names.SPECIFIC_LABELS, *names.SEQUENCES):
        return False
    return best.key in names.WEAK_LABELS or other.key in names.WEAK_LABELS or best.is_numeric
