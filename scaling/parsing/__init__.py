"""What people write, read once for corpora and runs alike: sizes, options, tables, encodings and TOML."""
