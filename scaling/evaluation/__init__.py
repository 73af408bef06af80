"""Metrics, for any predictor. Importing this does not load JAX."""
