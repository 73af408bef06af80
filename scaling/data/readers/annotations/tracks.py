"""Labels in time: from Raven, Audacity, Sonic Visualiser and evsonganaly."""

import warnings
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables import grids, names
from scaling.data.readers.tables.rows import NumberedRows, RowSource, Timeline
from scaling.data.readers.tables.times import seconds_or_nan
from scaling.data.readers.xml_events import events, tag
from scaling.errors import InputError
from scaling.parsing.header import name_key


def _track(rows: Any, *more: str, timeline: Timeline = Timeline.CERTAIN) -> RowSource:
    header = ["start", "end", "label", *more]
    return RowSource.of(header, rows, content="label", holds="labels", timeline=timeline)


def raven(file: File, job: ReadJob) -> RowSource:
    """A selection is one row, though each view has its own, with the measures of that view."""
    table = grids.delimited(file, job)
    header = table.header
    columns = [
        names.column_index(header, name) for name in ("Selection", "Channel", "Begin Time (s)", "View")
    ]
    if columns[0] is None:
        return replace(table, holds="labels", timeline=Timeline.CERTAIN)
    names_recording = any(names.RECORDINGS.fullmatch(name_key(name)) for name in header)
    merged: dict[Any, tuple[int, list[Any]]] = {}
    seen, numbered, part, last = Counter[Any](), set(), 0, 0.0
    for number, cells in table.rows(range(len(header))):
        selection, channel, begins, view = (None if index is None else cells[index] for index in columns)
        # Tables that were joined number their selections anew.
        part += (
            not names_recording
            and (part, selection, channel, view) in numbered
            and seconds_or_nan(begins) < last
        )
        numbered.add((part, selection, channel, view))
        key, last = (part, selection, channel, begins), seconds_or_nan(begins)
        seen[key, view] += 1
        _, row = merged.setdefault((key, seen[key, view]), (number, [*cells, part]))
        row[: len(cells)] = [mine if mine.strip() else other for mine, other in zip(row, cells, strict=False)]
    header = [*header, "Recording"] if part else header
    return RowSource.of(header, merged.values(), holds="labels", timeline=Timeline.CERTAIN)


def audacity(file: File, job: ReadJob) -> RowSource:
    """A start, an end and a label on each line. BirdNET adds a confidence, and TIMIT and HTK use spaces."""

    def rows() -> NumberedRows:
        held: list[Any] = []
        for number, line in enumerate(text.lines(file, job.options.encoding), 1):
            fields = [*(line.split("\t") if "\t" in line else line.split(None, 2)), "", "", ""]
            if line.startswith("\\") and held:  # the frequencies of the label above
                held[0][1][4:] = fields[1:3]
            elif line.strip():
                yield from held
                held = [(number, [*fields[:4], "", ""])]
        yield from held

    return _track(rows(), "confidence", "low", "high", timeline=Timeline.LIKELY)


def sonic_visualiser(file: File, job: ReadJob) -> RowSource:
    rate, rows = 0.0, []
    try:
        for event, element in events(file, job):
            if event == "start" and tag(element) == "model":
                rate = float(element.get("sampleRate"))
            elif event == "start" and tag(element) == "point":
                start, length = (float(element.get(key, 0)) / rate for key in ("frame", "duration"))
                cells = [start, start + length, *map(element.get, ("label", "value", "extent"))]
                rows.append((element.sourceline, cells))
    except InputError:
        raise
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(f"{file} is not a whole Sonic Visualiser layer. Export it again.") from error
    return _track(rows, "value", "extent")


def notmat(file: File, job: ReadJob) -> RowSource:
    """evsonganaly's .not.mat: a letter for each syllable, with onsets and offsets in milliseconds."""
    from scipy.io import loadmat

    with file.unpacked(job.scratch).open("rb") as raw, warnings.catch_warnings(action="ignore"):
        try:
            found = loadmat(raw, variable_names=["labels", "onsets", "offsets"], chars_as_strings=False)
            labels, starts, ends = (np.ravel(found[name]) for name in ("labels", "onsets", "offsets"))
            codes = labels.dtype.kind in "fiu" and labels.min(initial=33) > 32  # MATLAB's double('a')
            letters = [chr(int(one)) if codes else "".join(map(str, np.ravel(one))) for one in labels]
            rows = list(zip((starts / 1000).tolist(), (ends / 1000).tolist(), letters, strict=True))
        except NotImplementedError as error:
            raise InputError(f"{file} is a MATLAB 7.3 file. Save it again with -v7.") from error
        except Exception as error:  # SciPy lets through whatever a damaged file causes
            raise InputError(
                f"{file} is not a whole .not.mat file, with as many `labels` as `onsets` and `offsets`."
            ) from error
    return _track(enumerate(rows, 1))
