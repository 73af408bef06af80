"""Several corpora under short names: those that are given, or the files of a single one."""

from collections import Counter
from pathlib import Path
from typing import Any

from scaling.data.catalogue import CATALOGUE
from scaling.data.catalogue.download import fetch_all
from scaling.data.corpus import Corpus
from scaling.data.loading import load_corpus
from scaling.data.readers.files import find_files, searching
from scaling.data.sources import Source
from scaling.errors import InputError


def named_corpora(given: list[str], most: int, **options: Any) -> dict[str, Corpus]:
    """A file is named by its stem, or by its path where two have one stem."""
    sources = [Source.parse(corpus, **options) for corpus in given]
    parts = [
        (source.paths[0] if source.paths else Path(str(source.name or source.dataset)), source)
        for source in sources
    ]
    if len(parts) == 1 and not sources[0].dataset:
        parts = _files_of(sources[0], options) or parts
    if len(parts) > most:
        raise InputError(f"There are {len(parts):,} corpora, and {most} is the most. Choose fewer.")
    stems = Counter(path.absolute().stem for path, _ in parts)
    names = [stem if stems[stem := path.absolute().stem] == 1 else str(path) for path, _ in parts]
    names = ["".join(letter if letter.isprintable() else " " for letter in name) for name in names]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice. Keep one.")
    return {name: load_corpus(source) for name, (_, source) in zip(names, parts, strict=True)}


def _files_of(source: Source, options: dict[str, Any]) -> list[tuple[Path, Source]]:
    for given in source.paths:
        with searching(given):
            return [(path, Source.parse(path, **options)) for path in find_files(given)]
    entry = CATALOGUE[str(source.name)]
    files = fetch_all(entry.downloads) if isinstance(entry.downloads, list) and not entry.layout else []
    options = entry.options | {"hold_out": None} | options  # one file cannot be held out from itself
    return [(Path(file.name), Source.parse(file.path, **options)) for file in files]
