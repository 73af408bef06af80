"""CoNLL-U: the sentences as text, or one field of each word as labels."""

from collections.abc import Iterator
from typing import Any

from scaling.data.corpus import Document
from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import Item, ReadJob, as_line, each_file, in_sequence
from scaling.errors import InputError, suggest

_FIELDS = ("form", "lemma", "upos", "xpos", "deprel")


@each_file
def read_conllu(file: File, job: ReadJob) -> Iterator[Document]:
    import conllu
    from conllu.exceptions import ParseException

    field = "+".join(job.options.column).lower() or "text"
    if field not in ("text", *_FIELDS):
        raise InputError(f"CoNLL-U has no column {field!r}. {suggest(field, ('text', *_FIELDS))}")

    def records() -> Iterator[Item]:
        key: str | int | None = None
        number = 0
        try:
            for number, words in enumerate(conllu.parse_incr(text.lines(file, job.options.encoding)), 1):
                if "newdoc" in words.metadata or "newdoc id" in words.metadata:
                    key = words.metadata.get("newdoc id") or number
                if field == "text":
                    yield Item(as_line(words.metadata.get("text") or _surface(words)), key)
                else:
                    yield Item([word[field] or "_" for word in words if isinstance(word["id"], int)], key)
        except (ParseException, KeyError, TypeError) as error:
            raise InputError(f"{file} is not CoNLL-U, near sentence {number + 1}: {error}") from error

    return in_sequence(records(), file, job)


def _surface(words: Any) -> str:
    """The sentence as written: a contraction like 1-2 stands for its words, and empty nodes are unsaid."""
    written, covered = [], 0
    for word in words:
        number = word["id"]
        if number > covered if isinstance(number, int) else number[1] == "-":
            covered = number if isinstance(number, int) else number[2]
            written += [word["form"], "" if (word.get("misc") or {}).get("SpaceAfter") == "No" else " "]
    return "".join(written)
