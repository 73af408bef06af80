"""ATF, the cuneiform transliterations of CDLI and ORACC: a document for each tablet."""

import re

from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables.rows import NumberedRows, RowSource
from scaling.errors import InputError

_NUMBERED = re.compile(
    r"\s*(?![#$@&>=|<])(?:\S*\d\S*\.|[a-zA-Z]'*\.|\d+'*\.?(?=\s))(?:\s+|$)(.*)|\d+'*\.(\S.*)"
)
_LANGUAGE = re.compile(r"#\s*atf:?\s+lang\s*=?\s*(\S+)")
_REMARK = re.compile(r"\(\$.*?\$\)|\(#.*?#\)")  # in English, within a line
_KINDS = {
    "#tr": "translations",
    "#lem": "lemmas",
    "#": "comments and protocols",
    "$": "states of the surface",
    "@": "structure",
    "": "links, variants and others",
}


def atf(file: File, job: ReadJob) -> RowSource:
    """Numbered lines without their numbers. The editor's marks of damage stay."""

    def rows() -> NumberedRows:
        tablet, name, language, translating = 0, "", "", False
        held: list[tuple[int, list[str]]] = []  # a line, which may yet run on
        for line in text.lines(file, job.options.encoding):
            numbered = None if translating else _NUMBERED.match(line := line.rstrip())
            if held and not numbered and re.match(r"\s+[^\s#$@&>=]", line):
                held[0][1][0] += f" {_signs(line)}"
                continue
            yield from held
            held, line = [], line.strip()
            if numbered:
                held = [(tablet, [_signs(numbered[1] or numbered[2] or ""), name, language])]
            elif line.startswith("&"):
                tablet, name, language, translating = (
                    tablet + 1,
                    re.split(r"[\s=]", line[1:].strip())[0],
                    "",
                    False,
                )
            elif line:
                if line.startswith(("@translation", "@transliteration", "@end")):
                    translating = line.startswith("@translation")
                elif found := _LANGUAGE.match(line):
                    language = found[1]
                kind = next(kind for mark, kind in _KINDS.items() if line.startswith(mark))
                job.pass_over("lines that are no transliteration", "translations" if translating else kind)
        yield from held

    table = RowSource.of(["text", "id", "language"], rows(), content="text", holds="text", nested=range(3))
    if not any(table.sample) and not re.search("^[&@]", text.head(file, job.options.encoding), re.M):
        raise InputError(f"{file} has no ATF lines, which begin like `1. ` or `&P000001`. Name its `format`.")
    return table


def _signs(line: str) -> str:
    return " ".join(_REMARK.sub("", line).split())
