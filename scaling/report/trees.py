"""The figure of a family tree."""

from Bio.Phylo.BaseTree import Clade, Tree
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaling.header import shown


def plot_tree(tree: Tree, ax: Axes | None = None) -> Axes:
    rows = {leaf: row for row, leaf in enumerate(tree.get_terminals())}
    ax = ax or Figure(figsize=(7, 1 + 0.24 * len(rows)), layout="constrained").subplots()
    farthest = max(tree.depths().values()) - (tree.root.branch_length or 0) or 1

    def draw(clade: Clade, left: float, right: float) -> float:
        """Returns the clade's row."""
        if clade.clades:
            below = [draw(child, right, right + (child.branch_length or 0)) for child in clade.clades]
            ax.plot([right, right], [below[0], below[-1]], color="0.15", linewidth=1.1)
            row = (below[0] + below[-1]) / 2
        else:
            ax.plot(
                [right, 1.02 * farthest], [row := rows[clade]] * 2, color="0.7", linewidth=0.7, linestyle=":"
            )
        ax.plot([left, right], [row, row], color="0.15", linewidth=1.1)
        return row

    draw(tree.root, 0, 0)
    ax.set(xlim=(-0.02 * farthest, 1.02 * farthest), ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel("Normalised compression distance from the root")
    ax.set_yticks(range(len(rows)), [shown(leaf.name, 40) for leaf in rows])
    ax.tick_params(axis="y", labelleft=False, labelright=True, length=0)
    ax.grid(False)
    ax.spines[["top", "left", "right"]].set_visible(False)
    return ax
