"""Where a curve of accuracy converges, and where it surges."""
