"""The figure of a family tree."""

from typing import Any

from Bio.Phylo.BaseTree import Clade, Tree
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaling.figures.style import drawing, literal
from scaling.parsing.header import shown

_LINE: dict[str, Any] = {"color": "0.15", "linewidth": 1.1}


def tree_figure(tree: Tree) -> Figure:
    """Its shape beside its lengths. Compression distances are often all near 1, which hides the shape."""
    figure = Figure(figsize=(9.5, 1 + 0.24 * tree.count_terminals()), layout="constrained")
    shape, lengths = figure.subplots(1, 2, width_ratios=(3, 2))
    plot_tree(tree, to_scale=False, ax=shape)
    plot_tree(tree, ax=lengths)
    lengths.tick_params(labelright=False)
    return figure


def plot_tree(tree: Tree, *, to_scale: bool = True, ax: Axes | None = None) -> Axes:
    """A Biopython tree, such as one read from the Newick that `scaling tree` prints."""
    with drawing(ax, height=1 + 0.24 * tree.count_terminals()) as ax:
        _branches(ax, tree, to_scale)
    return ax


def _branches(ax: Axes, tree: Tree, to_scale: bool) -> None:
    rows = {leaf: row for row, leaf in enumerate(tree.get_terminals())}
    across = tree.depths()
    if not to_scale:
        for clade in tree.find_clades(order="postorder"):
            across[clade] = min((across[child] - 1 for child in clade.clades), default=0)
    across = {clade: x - across[tree.root] for clade, x in across.items()}
    farthest = max(across.values()) or 1

    def draw(clade: Clade, left: float) -> float:
        """Returns the clade's row."""
        below = [draw(child, across[clade]) for child in clade.clades] or [rows[clade]]
        row = (below[0] + below[-1]) / 2
        ax.plot([across[clade]] * 2, [below[0], below[-1]], **_LINE)
        ax.plot([left, across[clade]], [row, row], **_LINE)
        return row

    draw(tree.root, 0)
    ax.set(xlim=(-0.02 * farthest, 1.02 * farthest), ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel("Compression distance from the root" if to_scale else "Order of branching, not to scale")
    ax.set_yticks(range(len(rows)), [literal(shown(leaf.name, 40)) for leaf in rows])
    ax.tick_params(axis="y", labelleft=False, labelright=True, length=0)
    ax.tick_params(axis="x", labelbottom=to_scale)
    ax.grid(False)
    ax.spines[["top", "left", "right"]].set_visible(False)
    ax.spines["bottom"].set_visible(to_scale)
