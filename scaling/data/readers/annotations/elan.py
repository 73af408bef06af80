"""ELAN's annotation files (.eaf), and its tab-delimited export."""

import re
from itertools import takewhile
from typing import Any

from scaling.data.readers import text
from scaling.data.readers.annotations.tiers import Tier, tiered
from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables.rows import RowSource
from scaling.data.readers.tables.times import seconds
from scaling.data.readers.xml_events import events, tag
from scaling.errors import InputError
from scaling.parsing.header import name_key

_TIME = re.compile(r"[\d:.]*\d")


def elan(file: File, job: ReadJob) -> RowSource:
    if not text.head(file, job.options.encoding).lstrip().startswith("<"):
        hint = " in its first column, each with its annotations in the column after the times"
        return tiered(_exported(file, job), "speech", file, job, hint)
    try:
        return tiered(_Annotations(file, job).tiers(), "speech", file, job)
    except InputError:
        raise
    except (KeyError, ValueError, RecursionError) as error:
        raise InputError(
            f"{file} is not a whole ELAN file: an annotation lacks its time or parent. Save it again."
        ) from error


class _Annotations:
    """An annotation has two time slots, or refers to a parent whose time it shares."""

    def __init__(self, file: File, job: ReadJob) -> None:
        self._times: dict[str, float] = {}  # of the slots that are aligned
        self._tiers: dict[str, dict[str, str]] = {}
        self._annotations: dict[str, dict[str, Any]] = {}
        tier = ""
        for event, element in events(file, job):
            name, given = tag(element), element.attrib
            if event == "start" and name == "TIER":
                self._tiers[tier := given["TIER_ID"]] = dict(given)
            elif event == "start" and name == "TIME_SLOT" and "TIME_VALUE" in given:
                self._times[given["TIME_SLOT_ID"]] = float(given["TIME_VALUE"]) / 1000
            elif event == "end" and name in ("ALIGNABLE_ANNOTATION", "REF_ANNOTATION"):
                value = " ".join("".join(element.itertext()).split())
                self._annotations[given["ANNOTATION_ID"]] = {**given, "tier": tier, "value": value}
                element.clear()
        self._ending = {(one["tier"], one.get("TIME_SLOT_REF2")): one for one in self._annotations.values()}

    def tiers(self) -> list[Tier]:
        tiers = {name: Tier(name, self._speaker(name), []) for name in self._tiers}
        placed = [(self._place(one), one) for one in self._annotations.values()]
        for (start, _, end), one in sorted(placed, key=lambda pair: pair[0]):
            tiers[one["tier"]].entries.append((start, end, one["value"]))
        return list(tiers.values())

    def _speaker(self, name: str) -> str:
        tier = self._tiers.get(name, {})
        return (
            tier.get("PARTICIPANT")
            or name.partition("@")[2]
            or (name and self._speaker(tier.get("PARENT_REF", "")))
        )

    def _place(self, one: dict[str, Any]) -> tuple[float, tuple[int, ...], float]:
        """Its start, its rank among those that share that, and its end."""
        if "ANNOTATION_REF" in one:
            start, ranks, end = self._place(self._annotations[one["ANNOTATION_REF"]])
            _, rank = self._first(
                one, lambda later: self._annotations.get(later.get("PREVIOUS_ANNOTATION", ""))
            )
            return start, (*ranks, rank), end

        def before(later: dict[str, Any]) -> dict[str, Any] | None:
            slot = later["TIME_SLOT_REF1"]
            return None if slot in self._times else self._ending.get((later["tier"], slot))

        first, rank = self._first(one, before)
        start = self._times.get(first["TIME_SLOT_REF1"], 0)
        return start, (rank,), self._times.get(one["TIME_SLOT_REF2"], start)

    def _first(self, one: dict[str, Any], before: Any) -> tuple[dict[str, Any], int]:
        """The first part of the subdivision that `one` is in, and how many parts come before `one`."""
        for rank in range(len(self._annotations)):
            if (earlier := before(one)) is None:
                return one, rank
            one = earlier
        raise ValueError("Its annotations follow each other in a circle.")


def _exported(file: File, job: ReadJob) -> list[Tier]:
    """Each line has a tier, a speaker, times in one or more notations, the annotation and perhaps a file."""
    lines = enumerate(text.lines(file, job.options.encoding), 1)
    rows = [
        (number, line.rstrip("\n").split("\t")) for number, line in lines if line.strip() and line[:2] != '"#'
    ]
    count = min((len(list(takewhile(_TIME.fullmatch, fields[2:-1]))) for _, fields in rows), default=2)
    if count < 2:
        raise InputError(
            f"Not every line of {file} has a tier, a speaker, two times and a value. Point to the .eaf file."
        )
    if len({tuple(filter(None, fields[3 + count :])) for _, fields in rows}) > 1:
        raise InputError(
            f"{file} joins several ELAN files. Point to the .eaf files; or give numbers as `column` "
            f"({count + 3}), `group` ({count + 4}) and `where` (1=TIER)."
        )
    tiers: dict[str, Tier] = {}
    for number, (name, speaker, *fields) in rows:
        notation = re.sub(r"\d", "", fields[0])
        times = [field for field in fields[:count] if re.sub(r"\d", "", field) == notation]
        start, end = (
            seconds(time, f"{file}, line {number}") / (1 if notation else 1000) for time in (times * 2)[:2]
        )
        tiers.setdefault(name_key(name), Tier(name.strip(), speaker.strip(), [])).entries.append(
            (start, end, fields[count])
        )
    return list(tiers.values())
