"""The page, the figures and the tables of a study."""

from scaling.report.files import write_report

__all__ = ["write_report"]
