"""From files to documents. A format is one reader, and one line in the table below."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from scaling.data.corpus import Document
from scaling.data.readers import (
    annotations,
    columns,
    markup,
    plain,
    recordings,
    rows,
    sequences,
    text,
    treebanks,
)
from scaling.data.readers.files import File
from scaling.data.readers.records import Reader, ReadJob
from scaling.errors import InputError


class FileFormat(NamedTuple):
    read: Reader
    options: str  # those that it takes, beside those that all do
    suffixes: str = ""
    start: str | None = None  # a pattern for how its files begin; it outranks the suffix


_ALWAYS = "format unit drop work hold_out validation test fold copies"
_TABLE = "group column time gap separator"
_SIGNAL = "channel levels frame"
FORMATS = {
    "raven": FileFormat(
        annotations.read_raven,
        "encoding group column time gap",
        start=r"(?i)(.*\n){0,9}(.*[\t,;])?\W?begin time \(s\)\W?([\t,;\n]|\Z)",
    ),
    "audacity": FileFormat(
        annotations.read_audacity,
        "encoding group gap",
        start=r"-?\d+([.,]\d+)?\t-?\d+[.,]\d+(\t[^\t\n]*)?\t?(\n|\Z)",
    ),
    "textgrid": FileFormat(
        annotations.read_textgrid, "encoding group tier column gap", ".textgrid", r'File type = "ooTextFile'
    ),
    "fasta": FileFormat(
        sequences.read_fasta,
        "encoding group",
        ".fa .fasta .fna .faa .ffn .fas .frn",
        r">.*\n\s*([A-Za-z*-]{20,}|(?i:[ACGTUN][ACGTUN ]{3,}))[ \t]*(\n|\Z)",
    ),
    "genbank": FileFormat(
        sequences.read_genbank,
        "encoding group",
        ".gb .gbk .gbff .genbank",
        r"(.*Genetic Sequence Data Bank(.*\n){1,15})?LOCUS {5}",
    ),
    "ivtff": FileFormat(plain.read_ivtff, "encoding group", start="#=IVTFF"),
    "xml": FileFormat(
        markup.read_xml, "encoding group elements skip remove", ".xml .tei .ces", r"<\?xml|<TEI\b|<cesDoc\b"
    ),
    "conllu": FileFormat(
        treebanks.read_conllu, "encoding group column", ".conllu", r"(#.*\n)*1(-\d)?(\t[^\t\n]+){9}\n"
    ),
    "csv": FileFormat(columns.reader(rows.delimited), f"encoding {_TABLE}", ".csv .tsv .tab"),
    "jsonl": FileFormat(columns.reader(rows.json_lines), f"encoding {_TABLE}", ".jsonl .ndjson .json"),
    "parquet": FileFormat(columns.reader(rows.parquet), _TABLE, ".parquet .pq"),
    "audio": FileFormat(recordings.read_audio, _SIGNAL, ".wav .flac .aif .aiff .ogg .w64 .mp3"),
    "sigmf": FileFormat(recordings.read_sigmf, _SIGNAL, ".sigmf-meta .sigmf-data"),
    "bytes": FileFormat(plain.read_bytes, "", ".bin"),
    "lines": FileFormat(plain.read_lines, "encoding group separator heading remove"),
    "text": FileFormat(plain.read_text, "encoding group heading remove"),
}
_NOT_TEXT = re.compile(r"\.(pdf|docx?|odt|rtf|epub|html?|xlsx?|fastq|fq|embl|gff3?|gtf|vcf|sam|lab)")


def read(job: ReadJob) -> Iterator[Document]:
    """The documents of the job's files, which must be of one format. Empty files are empty documents."""
    name, files, empty = _choose(job)
    job.facts["format"] = name
    format = FORMATS[name]
    takes = {*_ALWAYS.split(), *format.options.split()}
    if files and (unused := [option for option in job.options.given() if option not in takes]):
        raise InputError(f"The option `{unused[0]}` does not apply to {files[0]}, whose `format` is {name}.")
    if job.options.group and not job.grouping and name not in ("csv", "jsonl", "parquet", "raven", "xml"):
        raise InputError(f"For the format {name}, `group` is file or record, not {job.options.group[0]!r}.")
    documents = format.read(replace(job, files=files)) if files else iter(())
    return chain(documents, [Document([])] * empty)


def _choose(job: ReadJob) -> tuple[str, list[File], int]:
    given, by_format, empty = job.options.format, defaultdict(list), 0
    for file in job.files:
        head = text.head(file, job.options.encoding)
        if not head or (given != "bytes" and head.isspace() and len(head) < 1000):
            empty += 1
        else:
            by_format[_recognise(file, head.lstrip())].append(file)
    if given and given in by_format and given != "bytes":  # then it picks those files from among others
        suffixes, chosen = {file.suffix for file in by_format[given]}, set(by_format[given])
        chosen |= {file for file in by_format["text"] if file.suffix in suffixes}
        job.notes["files of other formats"] += len(job.files) - empty - len(chosen)
        return given, [file for file in job.files if file in chosen], empty
    if given:
        chosen = set(chain(*by_format.values()))
        return given, [file for file in job.files if file in chosen], empty
    if len(by_format) > 1:
        found = "; ".join(f"{len(files)} {name}, like {files[0]}" for name, files in by_format.items())
        raise InputError(
            f"The files are of several formats: {found}. Pick one with `format`, or with a glob."
        )
    name, files = next(iter(by_format.items()), ("text", []))
    if name == "text" and (foreign := [file for file in files if _NOT_TEXT.fullmatch(file.suffix)]):
        raise InputError(
            f"{foreign[0]} would be read with all its markup. Convert it, or set `format` to text."
        )
    if name == "text" and (job.options.column or job.options.separator is not None):
        name = "csv" if job.options.column else "lines"
    return name, files, empty


def _recognise(file: File, head: str) -> str:
    by_suffix = next(
        (name for name, format in FORMATS.items() if file.suffix in format.suffixes.split()), None
    )
    for name, format in FORMATS.items():
        # Raven's tables are saved under any suffix. For the rest, a telling suffix settles it.
        if (
            format.start
            and (not by_suffix or (name, by_suffix) == ("raven", "csv"))
            and re.match(format.start, head[:4000])
        ):
            return name
    return by_suffix or "text"
