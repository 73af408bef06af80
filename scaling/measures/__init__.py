"""Measures of a corpus or an actor, built on predictors and runs."""
