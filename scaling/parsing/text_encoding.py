"""Encodings by the names that people know them by."""

import codecs

import webencodings

from scaling.errors import InputError


def encoding_named(name: str | None) -> webencodings.Encoding:
    """A WHATWG label, or else one of Python's names. None is UTF-8."""
    try:
        if found := webencodings.lookup(name or "utf-8"):
            return found
        "".encode(str(name))  # refuses the codecs that are not of text
        return webencodings.Encoding(name, codecs.lookup(str(name)))
    except (LookupError, ValueError) as error:
        raise InputError(
            f"{name!r} is not a known encoding. Use a name like utf-8, latin1 or gb18030."
        ) from error
