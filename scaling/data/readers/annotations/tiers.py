"""Annotations in tiers, of which only those that are asked for are read."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from scaling.data.readers.files import File
from scaling.data.readers.records import OTHER_TIERS, ReadJob
from scaling.data.readers.tables.rows import RowSource, Timeline
from scaling.errors import InputError
from scaling.parsing.header import shown

HEADER = ["start", "end", "label", "tier", "speaker"]


class Tier(NamedTuple):
    name: str
    speaker: str
    entries: list[tuple[float, float, str]]  # each one's start, end and annotation


def tiered(
    tiers: Sequence[Tier], holds: Literal["labels", "speech"], file: File, job: ReadJob, hint: str = ""
) -> RowSource:
    """Empty annotations are gaps."""
    tiers = [tier._replace(entries=[entry for entry in tier.entries if entry[-1].strip()]) for tier in tiers]
    filled = [number for number, tier in enumerate(tiers) if tier.entries]
    chosen = {wanted: _matches(wanted, tiers) for wanted in job.options.tier}
    problems = [f"no tier {wanted!r}" for wanted, found in chosen.items() if not found]
    namesakes = any(len({tiers[n].name for n in found}) < len(found) for found in chosen.values())
    if problems or namesakes or (not chosen and len(filled) > 1):
        listed = ", ".join(f"{number} {shown(tier.name)!r}" for number, tier in enumerate(tiers[:60], 1))
        raise InputError(
            f"{file} has {[*problems, 'several tiers'][0]}{hint}. Choose with the `tier` option, by number "
            f"or name: {listed}."
        )
    read, rows = {number for found in chosen.values() for number in found} or {*filled}, []
    for number, tier in enumerate(tiers):
        if number in read:
            rows += [(*entry, tier.name, tier.speaker or tier.name) for entry in tier.entries]
        else:
            job.pass_over(OTHER_TIERS, shown(tier.name), len(tier.entries))
    return RowSource.of(
        HEADER, enumerate(rows, 1), content="label", holds=holds, is_document=True, timeline=Timeline.CERTAIN
    )


def _matches(wanted: str, tiers: Sequence[Tier]) -> list[int]:
    """By name; or else by number, by glob, or as `tx` stands for each speaker's `tx@A` and `tx@B`."""
    names, folded = [tier.name.casefold() for tier in tiers], wanted.casefold()
    tests = (
        lambda n: tiers[n].name == wanted,
        lambda n: names[n] == folded,
        lambda n: str(n + 1) == wanted,
        lambda n: fnmatchcase(names[n], folded) or names[n].partition("@")[0] == folded,
    )
    return next(filter(None, ([n for n in range(len(tiers)) if test(n)] for test in tests)), [])
