"""Corpora: reading them, storing them, splitting them and cutting them into batches."""

from scaling.data.catalogue import CATALOGUE
from scaling.data.corpus import Corpus, Document
from scaling.data.loading import load_corpus
from scaling.data.sources import Source
from scaling.data.splits import Sample, Splits, split
from scaling.data.synthetic.planted import MarkovSource, StepsSource

__all__ = [
    "CATALOGUE",
    "Corpus",
    "Document",
    "MarkovSource",
    "Sample",
    "Source",
    "Splits",
    "StepsSource",
    "load_corpus",
    "split",
]
