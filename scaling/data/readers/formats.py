"""The formats. Each is one reader, and one entry in this table."""

from typing import NamedTuple

from scaling.data.readers import markup, plain, recordings, sequences, tokens, treebanks
from scaling.data.readers.annotations import atf, chat, elan, praat, tracks
from scaling.data.readers.records import Reader
from scaling.data.readers.tables import columnar, grids, json_files
from scaling.data.readers.tables.documents import reader as table


class FileFormat(NamedTuple):
    read: Reader
    options: str  # those that it takes, beside those that all do
    suffixes: str = ""
    start: str | None = None  # a pattern for how its files begin, for those without a telling suffix


ALWAYS = "format unit drop work hold_out validation test fold copies"
TABLE = "group column content where bins limit time gap separator cut remove"
_LABELS = "group column content where bins gap separator cut"
_TRANSCRIPT = "encoding group where limit remove"
_SIGNAL = "channel levels frame"
_CLOCK, _DECIMAL = r"\d+:\d\d:\d\d[.:]\d+", r"\d+\.\d+"
FORMATS = {
    "raven": FileFormat(
        table(tracks.raven),
        f"encoding time {_LABELS}",
        start=r"(?i)(.*\n){0,9}(.*[\t,;])?\W?begin time \(s\)\W?([\t,;\n]|\Z)",
    ),
    "audacity": FileFormat(
        table(tracks.audacity),
        f"encoding {_LABELS}",
        start=r"-?\d+([.,]\d+)?([eE][+-]?\d+)?\t-?\d+[.,][\deE+-]+"
        r"(\t[^\t\n]*(\t[01]([.,]\d+)?)?)?\t? *(\n|\Z)",
    ),
    "textgrid": FileFormat(
        praat.read_textgrid,
        f"encoding tier remove {_LABELS}",
        ".textgrid",
        r'File type = "ooTextFile|"Praat chronological TextGrid|ooBinaryFile.TextGrid',
    ),
    "elan": FileFormat(
        table(elan.elan),
        f"encoding tier remove {_LABELS}",
        ".eaf",
        r'(<\?xml.*?>\s*)?<ANNOTATION_DOCUMENT\b|("#.*\n+)*[^\t\n]+\t'
        rf"([^\t\n\d][^\t\n]*\t{_CLOCK}|\t({_CLOCK}|{_DECIMAL}))\t[\d:.]+\t",
    ),
    "svl": FileFormat(
        table(tracks.sonic_visualiser), f"encoding {_LABELS}", ".svl", r"(<\?xml.*?>\s*)?<!DOCTYPE sonic-vis"
    ),
    "notmat": FileFormat(table(tracks.notmat), _LABELS, ".not.mat"),
    "chat": FileFormat(
        table(chat.chat),
        f"tier {_TRANSCRIPT}",
        ".cha",
        r"@UTF8\s|(@.*\n)*@(Begin\s*\n|Participants:)|(\*[A-Z0-9]{3}:\t.*\n([%\t].*\n)*){2}",
    ),
    "atf": FileFormat(
        table(atf.atf),
        _TRANSCRIPT,
        ".atf",
        # CDLI's export has fields of the catalogue above each text.
        r"(?>(#.*|[\w .()/-]{1,40}:.*| *)\n){0,80}(&[PQX]\d+ *=|&.*\n+(#atf|#project|@tablet))"
        r"|(#atf.*\n)*@(tablet|obverse) *\n",
    ),
    "fasta": FileFormat(
        sequences.read_fasta,
        "encoding group",
        ".fa .fasta .fna .faa .ffn .fas .frn",
        r">.*\n\s*([A-Za-z*-]{20,}|(?i:[ACGTUN][ACGTUN ]{3,}))[ \t]*(\n|\Z)",
    ),
    "fastq": FileFormat(
        sequences.read_fastq,
        "encoding group",
        ".fastq .fq",
        r"@.*\n([A-Za-z.*-]+ *\n)+\+.*\n|@.*\n[ACGTUN]{200}",
    ),
    "genbank": FileFormat(
        sequences.read_genbank,
        "encoding group",
        ".gb .gbk .gbff .genbank",
        r"(.*Genetic Sequence Data Bank(.*\n){1,15})?LOCUS {5}",
    ),
    "ivtff": FileFormat(plain.read_ivtff, "encoding group", start="#=IVTFF"),
    "wikiextractor": FileFormat(
        table(plain.articles), _TRANSCRIPT, start=r'<doc id="[^>]* url="[^>]* title="'
    ),
    "xml": FileFormat(
        markup.read_xml,
        "encoding group elements content skip remove",
        ".xml .tei .ces",
        r"<\?xml|<TEI\b|<cesDoc\b",
    ),
    "conllu": FileFormat(
        treebanks.read_conllu,
        "encoding group column",
        ".conllu .conllup",
        r"# *global\.columns *=|(#.*\n)*1(-\d)?(\t[^\t\n]+){9}\n",
    ),
    "csv": FileFormat(table(grids.delimited), f"encoding {TABLE}", ".csv .tsv .tab"),
    "xlsx": FileFormat(table(grids.workbook), f"sheet {TABLE}", ".xlsx .xlsm"),
    "jsonl": FileFormat(
        table(json_files.json_table),
        f"encoding {TABLE}",
        ".jsonl .ndjson .json",
        r'(\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*("[^"\n]*"\s*,\s*"|\[\s*("[^"\n]*"|\d+)\s*,)',
    ),
    "parquet": FileFormat(table(columnar.parquet), TABLE, ".parquet .pq", "PAR1\x15"),
    "arrow": FileFormat(table(columnar.arrow), TABLE, ".arrow .arrows .feather", "ARROW1\0"),
    "audio": FileFormat(
        recordings.read_audio,
        _SIGNAL,
        ".wav .flac .aif .aiff .ogg .opus .w64 .mp3",
        r"(?s)RIFF.{1,4}WAVE|fLaC\0",
    ),
    "sigmf": FileFormat(recordings.read_sigmf, _SIGNAL, ".sigmf-meta .sigmf-data"),
    "tokens": FileFormat(tokens.read_tokens, "group dtype cut", ".npy", "\ufffdNUMPY"),
    "bytes": FileFormat(plain.read_bytes, "", ".bin"),
    "lines": FileFormat(plain.read_lines, "encoding group separator heading cut remove"),
    "text": FileFormat(plain.read_text, "encoding group heading cut remove"),
}
