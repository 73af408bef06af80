"""Data sets on the Hugging Face Hub, streamed. Each split is read as a file would be."""

import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from scaling.data.corpus import Document, Split
from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables.columnar import BATCH, from_batches
from scaling.data.readers.tables.documents import reader
from scaling.data.readers.tables.rows import RowSource
from scaling.errors import InputError, known
from scaling.parsing.header import shown


@dataclass(frozen=True)
class HubDataset:
    name: str
    commit: str

    @classmethod
    def find(cls, given: str) -> "HubDataset":
        """From `OWNER/NAME`, or `OWNER/NAME@REVISION`. A commit is taken without asking the Hub."""
        name, _, revision = given.partition("@")
        if re.fullmatch("[0-9a-f]{40}", revision):
            return cls(name, revision)
        with _explaining(name):
            from huggingface_hub import HfApi

            return cls(name, str(HfApi().dataset_info(name, revision=revision or None, timeout=30).sha))

    def splits(self, job: ReadJob) -> dict[File, Any]:
        """Those that are to be read, each with its stream."""
        options = job.options
        with _explaining(self.name):
            import datasets

            # It would report each use to a host of Amazon's. With a commit, it asks no other but the Hub.
            datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
            datasets.disable_progress_bars()
            streams = datasets.load_dataset(
                f"hf://datasets/{self.name}", options.subset, revision=self.commit, streaming=True
            )
        roles = dict.fromkeys(options.split or map(str, streams), Split.NONE)
        if not options.hold_out_column:
            roles |= dict.fromkeys(options.validation, Split.VALIDATION) | dict.fromkeys(
                options.test, Split.TEST
            )
        for name in streams.keys() - roles.keys():
            job.pass_over("other splits", str(name))
        return {
            File(f"hf:{self.name}/{name}", Path(), split=role): streams[known(name, streams, "split")]
            for name, role in roles.items()
        }

    def documents(self, splits: dict[File, Any], job: ReadJob) -> Iterator[Document]:
        def open_table(file: File, job: ReadJob) -> RowSource:
            def batches(_: list[str] | None) -> Generator[Any, None, None]:
                with _explaining(self.name):  # as Arrow, so that no sound or picture is decoded
                    yield from splits[file].with_format("arrow").iter(BATCH)

            return from_batches(batches, job)

        return reader(open_table)(replace(job, files=list(splits)))


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    if not find_spec("datasets"):
        raise InputError(
            "Reading a data set by name needs Hugging Face's `datasets`. In this project's folder, run "
            '`pip install ".[huggingface]"`.'
        )
    from huggingface_hub.errors import RepositoryNotFoundError

    try:
        yield
    except RepositoryNotFoundError as error:
        raise InputError(
            f"The Hub has no data set {name!r} that you may read. Check its name, or run `hf auth login`."
        ) from error
    except Exception as error:  # its builders let through whatever the network and their readers raise
        cause = shown(" ".join(str(error).partition("Example of usage")[0].split()), 400)
        cure = "Choose with the `subset` option" if "onfig" in cause else "Check its name, and the network"
        raise InputError(f"Cannot read the data set {name!r}: {cause.rstrip('.')}. {cure}.") from error
