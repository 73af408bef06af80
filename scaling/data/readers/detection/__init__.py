"""What a file is, by its name and its first lines."""
