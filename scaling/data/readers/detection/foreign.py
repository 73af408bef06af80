"""Formats that no reader takes, so that a refusal can name them and say what to do."""

import re
from typing import NamedTuple

from scaling.data.readers.files import File

# These are read as text whatever they hold.
SOURCE_CODE = frozenset(
    [
        ".py",
        ".pyi",
        ".pyx",
        ".c",
        ".h",
        ".cc",
        ".cpp",
        ".cxx",
        ".hpp",
        ".hh",
        ".cu",
        ".rs",
        ".go",
        ".java",
        ".kt",
        ".scala",
        ".cs",
        ".swift",
        ".js",
        ".mjs",
        ".cjs",
        ".jsx",
        ".ts",
        ".tsx",
        ".vue",
        ".svelte",
        ".rb",
        ".php",
        ".pl",
        ".pm",
        ".lua",
        ".r",
        ".jl",
        ".m",
        ".hs",
        ".ml",
        ".lisp",
        ".el",
        ".clj",
        ".scm",
        ".erl",
        ".ex",
        ".f",
        ".f90",
        ".s",
        ".asm",
        ".v",
        ".sh",
        ".bash",
        ".zsh",
        ".ps1",
        ".bat",
        ".sql",
        ".css",
        ".scss",
        ".tex",
        ".mk",
        ".cmake",
        ".lean",
    ]
)


class Foreign(NamedTuple):
    name: str  # ends the sentence "It is ..."
    cure: str
    suffixes: str = ""
    start: str | None = None  # a pattern for how its files begin, with U+FFFD for bytes that are not UTF-8
    is_binary: bool = False  # so a text with its suffix is something else, like Portuguese in .pt


_AS_TEXT = "Save it as plain text"
_AS_TABLE = "Export its content as CSV, JSON Lines or Parquet"
_AS_FASTA = "Point to the sequences themselves, as FASTA or FASTQ"
_CUE = r"(\d+:)?\d\d:\d\d[.,]\d+ *--> *\d"
_FOREIGN = [
    Foreign("a PDF", _AS_TEXT, ".pdf", r"%PDF-\d"),
    Foreign("a rich-text (RTF) document", _AS_TEXT, ".rtf", r"\{\\rtf\d"),
    Foreign("a word processor's document", _AS_TEXT, ".doc .docx .odt .pages .wpd", is_binary=True),
    Foreign("an e-book", _AS_TEXT, ".epub .mobi .azw3 .djvu", is_binary=True),
    Foreign("an HTML page", _AS_TEXT, ".html .htm .xhtml", r"(?i)(<\?xml.*?>\s*)?<(!doctype html|html\b)"),
    Foreign("a web archive (WARC)", _AS_TABLE, ".warc .wet", r"WARC/\d"),
    Foreign("a Jupyter notebook", "Export it as a script", ".ipynb"),
    Foreign("a mailbox", _AS_TABLE, ".mbox .eml", r"From \S+ +\w{3} \w{3} .*\n[\w-]+: "),
    Foreign(
        "SubRip (SRT) subtitles",
        "Take out the numbers and times: set `remove` to '^\\d+$|.*-->.*'",
        ".srt",
        rf"\d+ *\n{_CUE}",
    ),
    Foreign(
        "WebVTT subtitles",
        "Take out the times and tags: set `remove` to '^WEBVTT.*|^\\d+$|.*-->.*|<[^>]*>'",
        ".vtt",
        r"WEBVTT\b",
    ),
    Foreign("SubStation Alpha subtitles", _AS_TEXT, ".ass .ssa", r"\[Script Info\]"),
    Foreign("a USFM Bible", "Export it as plain text", ".usfm", r"\\id [0-9A-Z]{3}\b"),
    Foreign(
        "Toolbox (Shoebox) interlinear text",
        "Keep one field: for \\tx, set `remove` to '^(?!\\\\tx ).*|^\\\\tx '",
        start=r"\\_sh v|(?=(.*\n){0,20}?\\(ref|lx) )(\\[a-z_]+\d?( .*)?\n+){3}",
    ),
    Foreign(
        "a bracketed (Penn) treebank",
        "Convert it to CoNLL-U",
        ".mrg .psd",
        r"\((ROOT|TOP)?\s*\((S|IP|NP|CODE|FRAG)[\w=-]*\s+[(<]",
    ),
    Foreign(
        "a BibTeX or RIS bibliography",
        _AS_TABLE,
        ".bibtex .ris .nbib",
        r"(?i:@(article|book|inproceedings)\{)|TY  - |PMID- ",
    ),
    Foreign("a table of variants (VCF)", _AS_FASTA, ".vcf .bcf", "##fileformat=VCF"),
    Foreign("a genome annotation (GFF, GTF or BED)", _AS_FASTA, ".gff .gff3 .gtf .bed", "##gff-version"),
    Foreign("aligned reads (SAM or BAM)", _AS_FASTA, ".sam .bam .cram", r"@(HD\tVN|SQ\tSN):"),
    Foreign("an EMBL or UniProt record", _AS_FASTA, ".embl", r"ID {3}\S+.*\b(BP|AA)\.\n"),
    Foreign(
        "a sequence alignment", _AS_FASTA, ".sto .aln .nex .phy .maf", "# STOCKHOLM|CLUSTAL |#NEXUS|##maf"
    ),
    Foreign("a packed genome (2bit)", _AS_FASTA, ".2bit"),
    Foreign(
        "a spreadsheet that is not .xlsx",
        "Save it as .xlsx or CSV",
        ".xls .xlsb .ods .numbers",
        is_binary=True,
    ),
    Foreign("an SQLite database", _AS_TABLE, ".sqlite .sqlite3 .db", "SQLite format 3\0", True),
    Foreign("a MATLAB file that is no .not.mat", _AS_TABLE, ".mat", r"MATLAB \d\.\d MAT-file", True),
    Foreign("an HDF5 file", _AS_TABLE, ".h5 .hdf5 .nwb .nc", "\ufffdHDF\n", True),
    Foreign("saved by R, Stata or SPSS", _AS_TABLE, ".rds .rdata .rda .dta .sav", is_binary=True),
    Foreign("a Python pickle, which is never opened", _AS_TABLE, ".pkl .pickle .joblib", is_binary=True),
    Foreign(
        "an archive of arrays or tensors",
        "Save its tokens as .npy",
        ".npz .pt .pth .safetensors",
        is_binary=True,
    ),
    Foreign(
        "a file of binary records (TFRecord, Avro, ORC or MDS)",
        _AS_TABLE,
        ".tfrecord .tfrecords .avro .orc .mds",
        is_binary=True,
    ),
    Foreign("Megatron's index of a token file", "Point to the .bin file alone", start="MMIDIDX\0"),
    Foreign("a MIDI score", "Export its notes as CSV", ".mid .midi", "MThd\0", True),
    Foreign(
        "sound or video in a format that is not read",
        "Save the sound as WAV or FLAC",
        ".m4a .aac .wma .mp4 .mov .avi .mkv .webm .cbin .wac .w4v",
        is_binary=True,
    ),
    Foreign(
        "a picture",
        "Point to a transcription",
        ".png .jpg .jpeg .gif .tif .tiff .webp .bmp",
        "\ufffdPNG\n",
        True,
    ),
    Foreign(
        "compressed, though its name does not say so",
        "Add .gz, .bz2, .xz or .zst to the name",
        start="\x1f\ufffd\x08|BZh\\d1AY&SY|\ufffd7zXZ\0|\\(\ufffd/\ufffd",
    ),
    Foreign(
        "an archive that is not .zip or .tar by name", "Unpack it", ".7z .rar .lz4 .br", "PK\x03\x04", True
    ),
]
_BY_SUFFIX = {suffix: one for one in _FOREIGN for suffix in one.suffixes.split()}
_STARTS = [(re.compile(one.start), one) for one in _FOREIGN if one.start]


def is_binary(head: str) -> bool:
    return "\0" in head or "\ufffd" in head[:-1]  # the head may stop within a character


def foreign_format(file: File, head: str) -> Foreign | None:
    if (found := _BY_SUFFIX.get(file.suffix)) and (not found.is_binary or is_binary(head)):
        return found
    return next((one for start, one in _STARTS if start.match(head)), None)
