"""Corpora in tables. Each format gives rows, and one path leads from rows to documents."""
