"""Prepared corpora in the user's cache. A corpus is there whole or not at all."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from scaling.data.corpus import Corpus
from scaling.errors import InputError
from scaling.storage.folder import Folder, fingerprint
from scaling.storage.paths import cache_folder

# Raise this when a reader changes what it reads, so that cached corpora are prepared again.
_READERS = 4


def prepared(origin: Any, write: Callable[[Folder, Path], Corpus]) -> Corpus:
    """The corpus of `origin`, a JSON value. If it is new, `write` gets an empty folder and one for scratch.

    Two processes may ask at once: the second waits for the first.
    """
    cache, key = Folder(cache_folder()), fingerprint([_READERS, origin])
    drafts, corpora = cache.path / "drafts", cache / f"corpora-{_READERS}"
    try:
        for folder in (drafts, corpora.path):
            folder.mkdir(parents=True, exist_ok=True)
        with FileLock(drafts / f"{key}.lock"):
            known = cache.read_json(f"origins/{key}.json")
            if not (known and Corpus.open(corpora / known["digest"])):
                _sweep(drafts, key)
                known = _write(drafts / key, corpora, write)
                cache.write_json(f"origins/{key}.json", known)
    except OSError as error:
        raise InputError(
            f"Cannot write to {cache.path}: {error.strerror}. Make room, or set SCALING_CACHE elsewhere."
        ) from error
    corpus = Corpus.open(corpora / known["digest"])
    assert corpus
    return replace(corpus, **known)


def _write(draft: Path, corpora: Folder, write: Callable[[Folder, Path], Corpus]) -> dict[str, Any]:
    """What was read. Different files can give one corpus, so that is kept apart from the corpus itself."""
    try:
        (draft / "scratch").mkdir(parents=True)
        corpus = write(Folder(draft / "corpus"), draft / "scratch")
        with FileLock(draft.with_name(f"{corpus.digest}.lock")):
            if Corpus.open(home := corpora / corpus.digest) is None:
                shutil.rmtree(home.path, ignore_errors=True)
                corpus.folder.path.rename(home.path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return {"digest": corpus.digest, "empty_documents": corpus.empty_documents, "reading": corpus.reading}


def _sweep(drafts: Path, mine: str) -> None:
    """Remove what killed processes left."""
    shutil.rmtree(drafts / mine, ignore_errors=True)
    for draft in filter(Path.is_dir, list(drafts.iterdir())):
        with suppress(Timeout), FileLock(drafts / f"{draft.name}.lock", timeout=0):
            shutil.rmtree(draft, ignore_errors=True)
