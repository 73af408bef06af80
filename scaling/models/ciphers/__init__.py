"""Reading one corpus's symbols as another's, with no symbol known to be shared."""
