"""Rows in order of time. Those of different recordings are never sorted together."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median_low

from scaling.data.readers.files import File
from scaling.data.readers.records import Item, ReadJob
from scaling.data.readers.tables.rows import Timeline
from scaling.errors import InputError

_FEW_RESETS = 0.1  # the fraction of the rows at which time goes back
_LONG_RUN = 3  # rows in order; a shuffled table has runs of two
_DENSE = 1 / 3  # of the time; recordings that are so full of calls would overlap
_DATES = 1e8  # seconds


def seconds_or_nan(cell: object) -> float:
    """A time in seconds, perhaps with a decimal comma; or minutes or hours with colons; or an ISO date."""
    try:
        if isinstance(cell, float):
            return cell
        if re.match(r"\d{4}-\d\d-", spelt := str(cell).strip()):
            moment = datetime.fromisoformat(spelt)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        parts = spelt.replace(",", ".").split(":")
        return sum(float(part) * 60**index for index, part in enumerate(reversed(parts[-3:])))
    except ValueError:
        return math.nan


def seconds(cell: object, where: str) -> float:
    if not math.isfinite(value := seconds_or_nan(cell)):
        raise InputError(f"{where}: {str(cell)[:40]!r} is not a time in seconds, or an ISO date.")
    return value


def in_time(
    records: Iterable[Item], file: File, job: ReadJob, timeline: Timeline, suspect: str | None
) -> Iterator[Item]:
    """The records of each key together, a recording at a time, with a new key after each long silence.

    `suspect` is a column that may name recordings.
    """
    groups: dict[tuple[Hashable, str | None], dict[str, list[Item]]] = {}
    for record in records:
        groups.setdefault((record.key, record.held_out_by), {}).setdefault(record.recording, []).append(
            record
        )
    gap = job.options.gap or math.inf
    for (key, _), recordings in groups.items():
        part, last_start, last_end = 0, math.nan, math.nan
        for _, members in sorted(recordings.items()):
            if not (math.isnan(members[0].start) or _are_recordings(members, file, timeline, suspect)):
                members.sort(key=lambda record: (record.start, record.end))
            for number, record in enumerate(members):
                goes_back = record.start < last_start
                job.notes["resets of time, each taken as a new document"] += goes_back and number > 0
                begins = record.start - last_end > gap or (goes_back and (number > 0 or gap < math.inf))
                part, last_start = part + begins, record.start
                last_end = record.end if begins else max(record.end, last_end)
                yield record._replace(key=(key, part) if part else key)


def _are_recordings(records: list[Item], file: File, timeline: Timeline, suspect: str | None) -> bool:
    """Whether time goes back because a recording ends, rather than because the rows are in another order."""
    resets = [row for row, (one, two) in enumerate(pairwise(records), 1) if two.start < one.start]
    if not resets or timeline is Timeline.CERTAIN or (not suspect and _fit_one_recording(records, resets)):
        return False
    if timeline is Timeline.LIKELY:
        runs = [stop - start for start, stop in pairwise([0, *resets, len(records)])]
        return bool(suspect) or median_low(runs) >= _LONG_RUN
    if len(resets) <= _FEW_RESETS * len(records):
        return True
    if records[0].start > _DATES and not suspect:
        return False
    raise InputError(
        f"Time goes back in {len(resets):,} of the {len(records):,} rows of {file}. If it holds several "
        f"recordings, name their column{f' (perhaps {suspect!r})' if suspect else ''} with `group`; if one, "
        "set `group` to file."
    )


def _fit_one_recording(records: list[Item], resets: list[int]) -> bool:
    """Whether the rows run backwards, are sorted by label, or fill their time without overlapping."""
    if len(resets) == len(records) - 1:
        return True
    changes = {row for row, (one, two) in enumerate(pairwise(records), 1) if one.content != two.content}
    labels = len({tuple(record.content) for record in records})
    if changes >= {*resets} and len(changes) < labels < len(records) / 2:
        return True
    spans = sorted((record.start, record.end) for record in records)
    filled = sum(end - start for start, end in spans) > _DENSE * (spans[-1][1] - spans[0][0])
    return filled and all(one[1] <= two[0] + 1e-6 for one, two in pairwise(spans))
