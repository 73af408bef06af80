"""CHAT, the transcripts of CHILDES and TalkBank: the words that were said, an utterance to a line."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import OTHER_TIERS, ReadJob
from scaling.data.readers.tables.rows import NumberedRows, RowSource
from scaling.errors import InputError
from scaling.parsing.header import shown

_TIER = re.compile(r"([*%@])([^:\s][^:]*):\s*(.*)")
_TIMES = re.compile(r"\x15[^\x15]*\x15|\u2022[^\u2022]*_\d+\u2022|(?<!\S)\d+_\d+(?!\S)")
_CODES = re.compile(
    r"""\[[^\]]*\]                            # comments, corrections and marks of retracing
    | (?<![^\s<])(?: &[=*{}]\S* | 0[^\s>]*    # events, and words that were not said
      | (?:xxx|yyy|www)(?:@\w+)?(?!\w)        # speech that was not made out or not transcribed
      | \([\d:]*\.+\d*\)                      # pauses
      | \+[<^,+"\u224b\u2248](?=\s|$)         # links between utterances
      | \+[^\w\s]*(?=[.?!](?:\s|$))           # all but the last mark of a special terminator
      | &[-+~]? )                             # the prefix of a filler or fragment
    | (?<=[\w)])[@$][\w:$+&-]+ | (?<=\w):+    # the kind of word, and lengthening
    | \u21ab[^\u21ab]*\u21ab                  # repeated sounds
    | [<>()^\u2308-\u230b\u2039\u203a\u2021\u201e\u2190-\u21ff\u00b0\u2206\u2207\u2219\u2248\u224b\u2261]""",
    re.X,
)


def chat(file: File, job: ReadJob) -> RowSource:
    """`tier` names speakers, like CHI; or a dependent tier, like mor, to read in place of the words."""
    wanted = {name.lstrip("*%").casefold() for name in job.options.tier}

    def rows() -> NumberedRows:
        roles, speaker = dict[str, str](), None
        for number, mark, name, content in _tiers(text.lines(file, job.options.encoding)):
            if mark == "@":
                if name == "Participants":
                    roles |= {one[0]: one[-1] for one in map(str.split, content.split(",")) if one}
                continue
            speaker = name if mark == "*" else speaker
            if name.casefold() not in wanted if wanted else mark == "%":
                job.pass_over(OTHER_TIERS, shown(mark + name))
                continue
            content = _TIMES.sub("", content)
            words = " ".join((_CODES.sub("", content) if mark == "*" else content).split())
            if re.search(r"\w", words):
                yield number, [words, speaker, roles.get(speaker or "")]
            else:
                job.pass_over("utterances without a word", shown(mark + name))
        if speaker is None and not roles:
            raise InputError(f"{file} has no CHAT utterances, which begin like *CHI:. Name its `format`.")

    return RowSource.of(["text", "speaker", "role"], rows(), content="text", holds="text", is_document=True)


def _tiers(lines: Iterable[str]) -> Iterator[tuple[int, str, str, str]]:
    """Each one's line, mark, name and content. It runs on until a line begins with another mark."""
    held: list[str] = []
    start = 0
    for number, line in enumerate(chain(lines, ["@End"]), 1):
        if line.startswith(("*", "%", "@")):
            if tier := _TIER.match(" ".join(held)):
                yield start, tier[1], tier[2], tier[3]
            held, start = [], number
        held.append(line.strip())
