"""What a corpus is like before any training."""
