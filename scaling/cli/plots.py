"""The --plot option."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scaling.cli.output_files import drafted
from scaling.cli.terminal import say
from scaling.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PlotOption = Annotated[Path | None, typer.Option(help="Draw it, as .png, .svg or .pdf.", metavar="FILE")]
_CREATOR = "civ-scaling"


def check_plot(file: Path | None) -> None:
    """Only an earlier plot may be replaced."""
    if file and file.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw to {file}. End its name with .png, .svg or .pdf.")
    if (
        file
        and file.exists()
        and not (file.is_file() and os.access(file, os.R_OK) and _CREATOR.encode() in file.read_bytes())
    ):
        raise InputError(
            f"{file} exists, and is not a plot that this command drew. Choose another, or delete it."
        )


def save_plot(draw: Callable[[], "Axes | Figure"], file: Path) -> None:
    import matplotlib

    from scaling.figures import paper_style

    matplotlib.use("agg")  # or a desktop would open a window
    with paper_style():
        figure = draw().get_figure(root=True)
        assert figure
        with suppress(OSError):  # the draft then says why
            file.parent.mkdir(parents=True, exist_ok=True)
        replaced = file.exists()
        with drafted(file.resolve()) as draft:
            figure.savefig(draft, format=file.suffix[1:].lower(), dpi=150, metadata={"Creator": _CREATOR})
    say(f"Plot: {file}, in place of the last" if replaced else f"Plot: {file}")
