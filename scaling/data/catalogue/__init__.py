"""The built-in corpora, and how their files are fetched."""

from scaling.data.catalogue.entries import CATALOGUE

__all__ = ["CATALOGUE"]
