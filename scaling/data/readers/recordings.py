"""Sound and radio recordings, as samples at their own rate. The quantiser makes symbols of them."""

import json
import os
import re
import shutil
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from scaling.data.corpus import Document
from scaling.data.quantiser import Recording, quantise
from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob
from scaling.errors import InputError

_STREAMED = 2**31 - 2**16  # a WAV that was written to a pipe promises about this many bytes


def read_audio(job: ReadJob) -> Iterator[Document]:
    import soundfile

    recordings = []
    for file in job.files:
        try:
            facts = soundfile.info(file.unpacked(job.scratch))
        except soundfile.SoundFileError as error:
            raise InputError(
                f"{file} is not a sound file that can be read. Save it as WAV or FLAC."
            ) from error
        promised = re.search(r"^data : (\d+) \(should be (\d+)", facts.extra_info, re.M)
        cut = promised and int(promised[2]) < int(promised[1]) < _STREAMED
        if cut or (not facts.frames and file.unpacked(job.scratch).stat().st_size > 4096):
            raise InputError(
                f"{file} is cut short, or its header was never finished. Fetch or export it again."
            )
        channel = _channel(file, facts.channels, job)
        document = job.document((), file.plain_name.stem, file)
        recordings.append(
            Recording(str(file), facts.samplerate, partial(_sound, file, job, channel), document)
        )
    return quantise(recordings, job.options, job.facts)


def _sound(file: File, job: ReadJob, channel: int, size: int) -> Iterator[np.ndarray]:
    """What the file really holds, whatever length its header gives."""
    import soundfile

    class Forward(soundfile.SoundFile):
        def seekable(self) -> bool:
            """Otherwise each read ends with a seek, which garbles an MP3's next frames."""
            return False

    try:
        with _decodable(file.unpacked(job.scratch)) as source, Forward(source, closefd=False) as sound:
            count, is_piped, cut_short = 0, isinstance(source, int), False
            while not cut_short:
                block = np.full((size, sound.channels), np.nan, np.float32)
                try:
                    block = sound.read(out=block)
                except soundfile.SoundFileError:
                    if not is_piped:
                        raise
                    block, cut_short = block[~np.isnan(block[:, -1])], True  # it ends within a frame
                if not len(block):
                    break
                count += len(block)
                yield block[:, channel]
            cut_short |= not is_piped and count < sound.frames
    except soundfile.SoundFileError as error:
        raise InputError(f"{file} is damaged: {error}") from error
    warning = f"{file} is cut short or damaged, so only its first {count:,} samples are read."
    if cut_short and warning not in job.facts.get("warnings", ()):
        job.warn(warning)


@contextmanager
def _decodable(path: Path) -> Iterator[Path | int]:
    """The path; or a pipe, for an MP3 that does not state its length.

    libsndfile would guess that from the first frame, and stop there. It reads a pipe to its end.
    """
    with path.open("rb") as raw:
        start = 0
        while (head := raw.read(64)).startswith(b"ID3"):  # its size is in four digits of seven bits
            start = raw.seek(start + 10 + sum(byte << 7 * n for n, byte in enumerate(head[9:5:-1])))
        if not re.match(rb"\0*\xff[\xe0-\xff]", head) or re.search(b"Xing|Info", head):
            yield path
            return
        raw.seek(start)
        outlet, inlet = os.pipe()

        def pour() -> None:
            with suppress(BrokenPipeError), os.fdopen(inlet, "wb") as pipe:
                shutil.copyfileobj(raw, pipe)

        (pouring := threading.Thread(target=pour, daemon=True)).start()
        try:
            yield outlet
        finally:
            os.close(outlet)
            pouring.join()


def read_sigmf(job: ReadJob) -> Iterator[Document]:
    """A document for each capture, since the receiver may have been retuned between them."""
    by_name = {file.plain_name: file for file in job.files}
    metadata = [file for file in job.files if file.suffix == ".sigmf-meta"]
    for name, file in by_name.items():
        if file.suffix == ".sigmf-data" and name.with_suffix(".sigmf-meta") not in by_name:
            raise InputError(f"{file} has no .sigmf-meta file beside it to say what its samples are.")
    return quantise(
        [one for file in metadata for one in _captures(file, by_name, job)], job.options, job.facts
    )


def _captures(file: File, by_name: dict[PurePosixPath, File], job: ReadJob) -> Iterator[Recording]:
    from sigmf import SigMFFile
    from sigmf.error import SigMFError

    if (data := by_name.get(file.plain_name.with_suffix(".sigmf-data"))) is None:
        if file.path.with_suffix(".sigmf-data").exists():  # it is empty, and counted as such
            return
        raise InputError(f"{file} has no .sigmf-data file of samples beside it.")
    content = text.whole(file, None)
    try:
        with warnings.catch_warnings(action="ignore"):
            metadata = json.loads(content)
            if any(capture.get("core:header_bytes") for capture in metadata.get("captures", [])):
                raise ValueError("its captures have headers; convert it to a conforming dataset")
            signal = SigMFFile(metadata, data_file=data.unpacked(job.scratch))
            first = metadata["global"].get("core:offset", 0)
            starts = {int(c.get("core:sample_start", 0)) - first for c in metadata.get("captures", [])}
            channel, count = _channel(file, signal.num_channels, job), signal.sample_count
    except InputError:
        raise
    except (
        SigMFError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        ArithmeticError,
    ) as error:
        raise InputError(f"{file} is not a valid SigMF recording: {error}") from error
    for start, stop in pairwise(sorted({0, count, *(start for start in starts if 0 < start < count)})):
        blocks = partial(_samples, signal.read_samples, channel, start, stop)
        document = job.document((), file.plain_name.stem, file)
        yield Recording(str(file), metadata["global"].get("core:sample_rate"), blocks, document)


def _samples(
    read: Callable[..., Any], channel: int, start: int, stop: int, size: int
) -> Iterator[np.ndarray]:
    for first in range(start, stop, size):
        count = min(size, stop - first)
        yield read(first, count).reshape(count, -1)[:, channel]


def _channel(file: File, channels: int, job: ReadJob) -> int:
    """One channel only: the others hear the same sound, and would carry it across the splits."""
    channel = job.options.channel or 1
    if channel > channels:
        noun = "channels" if channels > 1 else "channel"
        raise InputError(f"{file} has {channels} {noun}, so `channel` cannot be {channel}.")
    job.notes["other channels"] += channels - 1
    return channel - 1
