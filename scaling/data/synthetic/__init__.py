"""Corpora that are generated: planted sources, civilizations, surrogates, and two reference machines."""
