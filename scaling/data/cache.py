"""Prepared corpora in the user's cache. A corpus is there whole and checked, or is prepared again."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from scaling.data.corpus import Corpus
from scaling.errors import InputError, StoreError
from scaling.storage import cache
from scaling.storage.folder import Folder, fingerprint, unseal
from scaling.storage.locks import locked

# Raise this when a reader changes what it reads, so that cached corpora are prepared again.
_READERS = 5


def prepared(origin: Any, write: Callable[[Folder, Path], Corpus], *, private: bool = False) -> Corpus:
    """The corpus of `origin`, a JSON value. If it is new, `write` gets an empty folder and one for scratch.

    Two processes may ask at once: the second waits for the first. A `private` one is for this user's eyes.
    """
    root, key = Folder(cache.cache_folder()), fingerprint([_READERS, origin])
    drafts, corpora, index = root.path / "drafts", root / f"corpora-{_READERS}", f"origins/{key}.json"
    try:
        root.path.mkdir(0o700, parents=True, exist_ok=True)
        with locked(drafts / f"{key}.lock", wait=True) as alone:
            known = unseal(root.read(index))
            if not (corpus := known and Corpus.open_if_whole(corpora / known["digest"])):
                if alone:
                    _sweep(drafts, key)
                cache.trim()
                corpus = _write(Path(tempfile.mkdtemp(dir=drafts, prefix=f"{key}-")), corpora, write, private)
                # Different files can give one corpus, so how it was read is kept apart from it.
                known = {name: getattr(corpus, name) for name in ("digest", "empty_documents", "reading")}
                root.write_sealed(index, known)
                known = unseal(root.read(index)) or known  # in the form that later calls get
    except (OSError, StoreError) as error:
        cause = f"Cannot write to {root}: {error.strerror}." if isinstance(error, OSError) else error
        raise InputError(
            f"{cause} This is the cache: `scaling cache --clear` empties it, and SCALING_CACHE moves it."
        ) from error
    cache.mark_used(corpus.folder.path)
    return replace(corpus, **known)


def derived(source: Corpus, origin: Any, write: Callable[[Folder], Corpus]) -> Corpus:
    """`prepared`, for a corpus that is made from another, and so is as private."""
    return prepared([origin, source.is_private], lambda folder, _: write(folder), private=source.is_private)


def _write(draft: Path, corpora: Folder, write: Callable[[Folder, Path], Corpus], private: bool) -> Corpus:
    try:
        (draft / "scratch").mkdir()
        corpus = write(Folder(draft / "corpus"), draft / "scratch")
        if private:
            corpus.make_private()
        with locked(draft.with_name(f"{corpus.digest}.lock"), wait=True):
            corpora.path.mkdir(exist_ok=True)
            if not Corpus.open_if_whole(home := corpora / corpus.digest):
                shutil.rmtree(home.path, ignore_errors=True)
                corpus.folder.path.rename(home.path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    corpus = replace(corpus, folder=home)
    if private:  # also if a file that others may read has given the same corpus before
        corpus.make_private()
    return corpus


def _sweep(drafts: Path, mine: str) -> None:
    """Remove what killed processes left."""
    for draft in filter(os.path.isdir, list(drafts.iterdir())):
        if (key := draft.name.partition("-")[0]) == mine:
            shutil.rmtree(draft, ignore_errors=True)
            continue
        with suppress(BlockingIOError), locked(drafts / f"{key}.lock", wait=False):
            shutil.rmtree(draft, ignore_errors=True)
