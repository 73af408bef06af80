"""Files that users write in TOML, and what is wrong with them in words."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import webencodings
from pydantic import AfterValidator, ValidationError

from scaling.errors import InputError

_MAX_BYTES = 1 << 20


def _printable(name: str) -> str:
    if not name.strip() or len(name) > 100 or re.search(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", name):
        raise InputError(
            "A name needs 1 to 100 characters, with no tabs, line breaks or other control codes."
        )
    return name


Name = Annotated[str, AfterValidator(_printable)]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            return parse_toml(file, str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def parse_toml(file: BinaryIO, name: str) -> dict[str, Any]:
    if len(content := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
        raise InputError(f"{name} is over 1 MB, too large for a file of settings. Is it a corpus?")
    try:
        return tomllib.loads(webencodings.decode(content, "utf-8", "strict")[0])
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f'{name} is not valid TOML: {error}. Sizes like "4.1M" and other text need straight quotes, '
            "and a path with backslashes needs single ones."
        ) from error


def explain(error: ValidationError, cure_for_unknown: Callable[[list[str]], str]) -> str:
    """The first problem. A mistyped key comes first, since it is also why the right key is missing."""
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    keys = [key for key in problem["loc"] if isinstance(key, str) and key != "[key]"]
    where = ".".join(key if key.isprintable() else repr(key) for key in keys)
    if problem["type"] == "extra_forbidden":
        return f"unknown key {where}. {cure_for_unknown(keys)}"
    if problem["type"] == "missing":
        return f"{where} is missing."
    if problem["type"] == "value_error":
        return f"{where}: {problem['ctx']['error']}" if where else str(problem["ctx"]["error"])
    if problem["type"] == "model_type":
        example = " like { runs = 30 }" if where == "refine" else ""
        return f"{where}: expected a table{example}, not {problem['input']!r}."
    return f"{where}: {problem['msg']}, but it is {problem['input']!r}."
