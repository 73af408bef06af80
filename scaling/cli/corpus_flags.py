"""The argument and the options of any command that reads a corpus."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, get_args, get_origin

import typer

from scaling.parsing.corpus_options import TOKENIZERS, CorpusOptions, Format, SurrogateKind, TokenType

CorpusArgument = Annotated[
    str, typer.Argument(help="A catalogue name; a file, folder or glob; or hf:OWNER/NAME.")
]
_CHOICES = {
    "format": get_args(Format),
    "unit": TOKENIZERS,
    "dtype": get_args(TokenType),
    "surrogate": get_args(SurrogateKind),
}


def with_corpus_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command a flag for each corpus option. Those that are set arrive as its `**options`."""
    parameters = list(inspect.signature(command).parameters.values())[:-1]
    for name, field in CorpusOptions.model_fields.items():
        choices = f" One of: {', '.join(_CHOICES[name])}." if name in _CHOICES else ""
        many = get_origin(field.annotation) is tuple
        words = f"{field.description}{choices}{' May be repeated.' if many else ''}"
        flag = typer.Option(f"--{name.replace('_', '-')}", help=words, rich_help_panel="Reading the corpus")
        kind: Any = Annotated[list[str] | None, flag] if many else Annotated[str | None, flag]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        )

    @wraps(command)
    def with_options(**values: Any) -> None:
        unset = {name for name in CorpusOptions.model_fields if values.get(name) is None}
        command(**{name: value for name, value in values.items() if name not in unset})

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options
