"""From files, or a data set's name, to documents. `formats.py` lists the readers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from scaling.data.corpus import Document
from scaling.data.readers.detection.choice import choose
from scaling.data.readers.formats import ALWAYS, FORMATS, TABLE
from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables.hub import HubDataset
from scaling.errors import InputError


def read(job: ReadJob, trusted: bool = False) -> Iterator[Document]:
    """The documents of the job's files, which must be of one format. Empty files are empty documents."""
    name, files, empty = choose(job, trusted)
    job.facts.update(files=len(files) + empty, format=name)
    format = FORMATS[name]
    if files:
        _check_options(job, format.options, f"{files[0]}, whose `format` is {name}")
    has_columns = "where" in format.options or name == "xml"
    if job.options.group and not job.grouping and not has_columns:
        raise InputError(f"For the format {name}, `group` is file or record, not {job.options.group[0]!r}.")
    documents = format.read(replace(job, files=files)) if files else iter(())
    return chain(documents, [Document([])] * empty)


def read_dataset(dataset: HubDataset, job: ReadJob) -> Iterator[Document]:
    _check_options(job, f"subset split {TABLE}", f"the data set {dataset.name}")
    splits = dataset.splits(job)
    job.facts.update(files=len(splits), format="dataset", commit=dataset.commit)
    return dataset.documents(splits, job)


def _check_options(job: ReadJob, own: str, what: str) -> None:
    if unused := [option for option in job.options.given() if option not in f"{ALWAYS} {own}".split()]:
        others = f" It takes {', '.join(f'`{option}`' for option in own.split())}." if own else ""
        raise InputError(f"The option `{unused[0]}` does not apply to {what}.{others}")
