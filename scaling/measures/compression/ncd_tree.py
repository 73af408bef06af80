"""Normalised compression distances, and the family tree that they give."""

import io
import lzma
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyppmd
from Bio import Phylo
from Bio.Phylo.BaseTree import Clade, Tree
from Bio.Phylo.TreeConstruction import DistanceMatrix, DistanceTreeConstructor
from jaxtyping import Float, Integer
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from scaling.data import Corpus, Sample
from scaling.errors import InputError, known
from scaling.models.classical import CTW

MAX_LEAVES = 200
MAX_SYMBOLS = 1_000_000  # of each; twice as many stay within every compressor's memory
_DEFAULT_SYMBOLS = 50_000
_METHODS = ("nj", "average", "complete", "single")


def _ctw(symbols: np.ndarray, alphabet: int) -> float:
    return float(CTW(alphabet, restless=True).bits(Sample.of(symbols)).sum())


def _library(compress: Callable[[bytes], bytes]) -> Callable[[np.ndarray, int], float]:
    return lambda symbols, alphabet: (
        8 * len(compress(symbols.astype("u1" if alphabet <= 256 else ">u2").tobytes()))
    )


COMPRESSORS = {
    "ctw": _ctw,
    "ppmd": _library(lambda data: pyppmd.compress(data, max_order=16, mem_size=256 << 20)),
    "xz": _library(lambda data: lzma.compress(data, lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2}])),
}


@dataclass(frozen=True)
class NcdTree:
    names: list[str]
    distances: Float[np.ndarray, "n n"]
    symbols: list[int]  # of each that were compared
    tree: Tree

    @property
    def newick(self) -> str:
        Phylo.write(self.tree, text := io.StringIO(), "newick")
        return text.getvalue().strip()


def ncd_tree(
    corpora: dict[str, Corpus],
    compressor: str = "ctw",
    method: str = "nj",
    outgroup: str | None = None,
    symbols: int | None = None,
) -> NcdTree:
    """A neighbour-joining tree is rooted at the `outgroup`, or else midway between the two farthest leaves.

    Each corpus is cut to its first `symbols`: by default 50k, or half as many again as the shortest has.
    A difference in length would otherwise count as distance.
    """
    known(compressor, COMPRESSORS, "compressor")
    known(method, _METHODS, "method")
    if outgroup is not None:
        known(outgroup, corpora, "leaf")
    if not 3 <= len(corpora) <= MAX_LEAVES:
        raise InputError(f"A tree takes 3 to {MAX_LEAVES} corpora, and there are {len(corpora):,}.")
    if (symbols or 0) > MAX_SYMBOLS:
        raise InputError(f"A tree compares up to {MAX_SYMBOLS:,} symbols of each corpus. Ask for fewer.")
    lengths = {name: min(corpus.symbols, _DEFAULT_SYMBOLS) for name, corpus in corpora.items()}
    shortest, usual = min(lengths, key=lengths.__getitem__), np.median(list(lengths.values()))
    if not symbols and 10 * lengths[shortest] < usual:
        raise InputError(
            f"{shortest!r} has only {lengths[shortest]:,} symbols, and all would be cut to match. Leave it "
            "out, or give --symbols."
        )
    most = symbols or min(_DEFAULT_SYMBOLS, 3 * lengths[shortest] // 2)
    sequences, names = _in_one_alphabet(list(corpora.values()), most), list(corpora)
    found = distances(sequences, COMPRESSORS[compressor])
    tree = _joined(found, names) if method == "nj" else _linked(found, names, method)
    if outgroup:
        leaf = next(leaf for leaf in tree.get_terminals() if leaf.name == outgroup)
        if leaf not in tree.root.clades or len(tree.root.clades) > 2:
            tree.root_with_outgroup(leaf, outgroup_branch_length=leaf.branch_length / 2)
    elif method == "nj" and tree.total_branch_length() > 0:
        tree.root_at_midpoint()
    tree.ladderize()
    return NcdTree(names, found, list(map(len, sequences)), tree)


def distances(
    sequences: list[Integer[np.ndarray, "n"]], bits: Callable[[np.ndarray, int], float]
) -> Float[np.ndarray, "n n"]:
    """(C(xy) - min(C(x), C(y))) / max(C(x), C(y)), with C(xy) the lesser of both orders; 0 for equal ones."""
    alphabet = max(2, 1 + max(int(sequence.max()) for sequence in sequences))

    def cost(pair: tuple[int, int]) -> float:
        return bits(np.concatenate([sequences[index] for index in dict.fromkeys(pair)]), alphabet)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        costs = np.reshape(
            list(threads.map(cost, product(range(len(sequences)), repeat=2))), (len(sequences), -1)
        )
    alone = costs.diagonal()
    found = (np.minimum(costs, costs.T) - np.minimum.outer(alone, alone)) / np.maximum.outer(alone, alone)
    return np.where([[np.array_equal(x, y) for x in sequences] for y in sequences], 0, found.clip(0))


def _in_one_alphabet(corpora: list[Corpus], most: int) -> list[Integer[np.ndarray, "n"]]:
    """Equal symbols get one number, in an order that does not depend on the order of the corpora."""
    read = [np.array(list(map(repr, corpus.meanings)), object)[corpus.span(0, most)] for corpus in corpora]
    ids = {meaning: index for index, meaning in enumerate(sorted(set().union(*read)))}
    return [np.array([ids[meaning] for meaning in meanings]) for meanings in read]


def _joined(found: np.ndarray, names: list[str]) -> Tree:
    tree = DistanceTreeConstructor().nj(
        DistanceMatrix(names, [row[: n + 1] for n, row in enumerate(found.tolist())])
    )
    for clade in tree.find_clades():
        clade.name = None if clade.clades else clade.name
        clade.branch_length = max(clade.branch_length or 0, 0)
    return tree


def _linked(found: np.ndarray, names: list[str], method: str) -> Tree:
    def clade(node: hierarchy.ClusterNode, above: float) -> Clade:
        below = [] if node.is_leaf() else [clade(child, node.dist) for child in (node.left, node.right)]
        return Clade((above - node.dist) / 2, None if below else names[node.id], below)

    root = hierarchy.to_tree(hierarchy.linkage(squareform(found), method))
    return Tree(clade(root, root.dist))
