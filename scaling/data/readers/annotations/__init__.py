"""Annotations and transcripts. Each is read as a table, so it takes the options of one."""
