"""Parquet and Arrow, a batch at a time."""

from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables.paths import Records, nested_table
from scaling.data.readers.tables.rows import SAMPLE, RowSource
from scaling.errors import InputError

BATCH = 512  # rows

Batches = Callable[[list[str] | None], Generator[Any, None, None]]  # with at least those columns, or with all


def from_batches(batches: Batches, job: ReadJob) -> RowSource:
    first: list[Any] = []
    with closing(batches(None)) as start:
        for batch in start:
            if len(first := first + batch.slice(0, SAMPLE - len(first)).to_pylist()) == SAMPLE:
                break

    def records(keys: Collection[str]) -> Records:
        wanted, number = [name for name in first[0] if name in keys or "*" in keys], 1
        for batch in batches(wanted):
            for offset in range(0, len(batch), BATCH):
                rows = batch.select(wanted).slice(offset, BATCH).to_pylist()
                yield from enumerate(rows, number)
                number += len(rows)

    return nested_table(first, records, job)


def parquet(file: File, job: ReadJob) -> RowSource:
    import pyarrow.parquet as pq

    def batches(columns: list[str] | None) -> Generator[Any, None, None]:
        path = file.unpacked(job.scratch)
        with (
            _explaining(file, "Parquet"),
            pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as table,
        ):
            yield from _checked(
                table.iter_batches(BATCH if columns else SAMPLE, columns=columns, use_threads=False)
            )

    return from_batches(batches, job)


def arrow(file: File, job: ReadJob) -> RowSource:
    """Arrow's stream format, which Hugging Face saves; or its file format, also called Feather."""
    import pyarrow as pa

    def batches(_: list[str] | None) -> Generator[Any, None, None]:
        with _explaining(file, "Arrow"), pa.OSFile(str(file.unpacked(job.scratch))) as source:
            is_file = source.read(6) == b"ARROW1"
            source.seek(0)
            if is_file:
                table = pa.ipc.open_file(source)
                yield from _checked(map(table.get_batch, range(table.num_record_batches)))
            else:
                yield from _checked(pa.ipc.open_stream(source))

    return from_batches(batches, job)


def _checked(batches: Iterator[Any]) -> Iterator[Any]:
    """Arrow trusts a file's offsets and its UTF-8 unless it is asked not to."""
    for batch in batches:
        batch.validate(full=True)
        yield batch


@contextmanager
def _explaining(file: File, kind: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{file} is not a whole {kind} file. Fetch or export it again.") from error
