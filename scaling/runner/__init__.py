"""Conducts a study: what is trained and evaluated where, at what cost, and in what order."""
