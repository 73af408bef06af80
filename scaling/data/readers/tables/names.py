"""What columns are usually called, as `name_key` spells it."""

import re
from collections.abc import Sequence
from functools import cache

from scaling.data.readers.files import File
from scaling.errors import InputError
from scaling.parsing.header import name_key, shown

LINES = ("paragraphs", "lines", "verses")
TEXTS = (
    "text",
    "content",
    "body",
    "sentence",
    "sentences",
    "utterance",
    "transcript",
    "transcription",
    *LINES,
)
LABEL_LISTS = ("inputids", "tokenids", "tokens", "labels")
SEQUENCES = ("sequence", "seq")  # of labels, which may be letters with nothing between
SPECIFIC_LABELS = ("syllable", "calltype", "codatype", "symbol")
LABELS = (*SPECIFIC_LABELS, "label", "annotation", *LABEL_LISTS, *SEQUENCES)
WEAK_LABELS = ("species", "unit", "call", "callname", "song", "type", "tag")  # these may name something else
# What says where, when or whose a row is, and so is hardly the content.
CIRCUMSTANCES = re.compile(
    r".*(notes|comments?|remarks?|id|date|time|file|path|filename|folder|url)|note|view|channel|tags|quality"
    r"|annotator|observer|recordist|site|location|bird|animal|individual|speaker|caller|subject|sex|age|group"
    r"|recording|session|day|month|year|title|author|source|lang|language|split|attentionmask|condition"
)
RECORDINGS = re.compile(
    r"(?!end|pro)\w*(file|path|wav|recording)s?(name|id|no|num|number)?\*?|(rec|clip|audio|video)(name|id)?|fname"
)
FOLDERS = re.compile(r"(in)?(folder|dir|directory)")
MEDIA = re.compile(r"\.(wav|flac|mp3|ogg|aiff?|w4v|wac|cbin|m4a|mp4|mov|avi)$", re.I)


def _times(*names: str) -> list[str]:
    units = ("", "s", "sec", "seconds", "ms", "(s)", "(sec)", "(ms)", "[s]", "[ms]")
    return [name + time + unit for name in names for time in ("time", "") for unit in units if name or time]


STARTS = [*_times("begin", "start", "onset", ""), "timestamp", "t1", "xmin", "tmin"]
ENDS = [*_times("end", "stop", "offset"), "t2", "xmax", "tmax"]
USUAL = {*TEXTS, *LABELS, *WEAK_LABELS, *STARTS, *ENDS}


def own_key(name: str) -> str:
    """The key of a path's last step, unless the dots are those that R writes for spaces."""
    whole = name_key(name).replace(".", "")
    return whole if whole in USUAL else name_key(name.rstrip(".").rpartition(".")[2])


def column_index(header: list[str], name: str) -> int | None:
    if name in header:
        return header.index(name)
    return next((index for index, one in enumerate(header) if name_key(one) == name_key(name)), None)


def usual_column(header: list[str], usual: Sequence[str], beside: str = "") -> int | None:
    """The first column with one of the `usual` names; in nested rows, one that lies `beside` that path."""
    keys = [name_key(name).replace(".", "") for name in header]
    parent = name_key(beside).rpartition(".")[0].replace(".", "")
    wanted = (prefix + key for prefix in dict.fromkeys([parent, ""]) for key in usual)
    return next((keys.index(key) for key in wanted if key in keys), None)


def required(file: File, header: list[str], name: str, option: str) -> int:
    if (index := column_index(header, name)) is None:
        raise lacking(file, header, f"column {name!r}", option)
    return index


def lacking(file: File, header: list[str], what: str, option: str) -> InputError:
    return InputError(f"{file} has no {what}. Choose with the `{option}` option, from: {listed(header)}.")


def listed(header: Sequence[str]) -> str:
    return ", ".join(repr(shown(name)) for name in header[:40])


@cache
def in_milliseconds(name: str) -> bool:
    return name_key(name).rstrip(")]").endswith("ms")
