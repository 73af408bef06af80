"""The --plot option."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scaling.cli.terminal import say
from scaling.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PlotOption = Annotated[Path | None, typer.Option(help="Draw it, as .png, .svg or .pdf.", metavar="FILE")]


def check_plot(file: Path | None) -> None:
    if file and file.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw to {file}. End its name with .png, .svg or .pdf.")


def save_plot(draw: Callable[[], "Axes | Figure"], file: Path) -> None:
    import matplotlib

    from scaling.figures import paper_style

    matplotlib.use("agg")  # or a desktop would open a window
    with paper_style():
        figure = draw().get_figure(root=True)
        assert figure
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            figure.savefig(file, dpi=150)
        except OSError as error:
            raise InputError(f"Cannot write {file}: {error.strerror}.") from error
    say(f"Plot: {file}")
