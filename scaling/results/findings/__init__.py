"""The findings of one corpus: the model size, data and context that it needs, and when hard tasks appear."""

from scaling.results.findings.corpus import Findings

__all__ = ["Findings"]
