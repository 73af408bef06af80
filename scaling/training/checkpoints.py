"""Trees of arrays in a folder. They carry no device layout, so they open anywhere.

A tree is one Zarr vector, under a digest of its content. So no write replaces what another has written,
and two workers that train the same run cannot spoil each other's files.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from scaling.models import Shape
from scaling.storage import Folder, unseal

if TYPE_CHECKING:
    from scaling.models.network import Network

Tree = TypeVar("Tree")

_LATEST = "latest.json"


def save(folder: Folder, tree: Any) -> str:
    """Returns the digest. The vector's attribute `layout` lists each array's name and shape, in order."""
    import jax

    leaves = [
        (jax.tree_util.keystr(path, simple=True, separator="."), np.asarray(leaf))
        for path, leaf in jax.tree.leaves_with_path(tree)
    ]
    vector = np.concatenate([leaf.reshape(-1).view(np.float32) for _, leaf in leaves])
    layout = [[name, list(leaf.shape)] for name, leaf in leaves]
    array = folder.create_array(digest := _digest(vector), vector.dtype, vector.shape, layout=layout)
    with folder.explaining():
        array.write(vector).result()
    return digest


def read(folder: Folder, digest: str) -> np.ndarray:
    """The vector, if it is as it was written."""
    if _digest(vector := folder.read_array(digest)) != digest:
        raise folder.damaged()
    return vector


def load(folder: Folder, digest: str, like: Tree) -> Tree:
    """The saved values, in the structure of `like`."""
    import jax

    leaves, structure = jax.tree.flatten(like)
    parts = np.split(read(folder, digest), np.cumsum([leaf.size for leaf in leaves])[:-1])
    return jax.tree.unflatten(
        structure,
        [part.view(leaf.dtype).reshape(leaf.shape) for part, leaf in zip(parts, leaves, strict=True)],
    )


def load_network(folder: Folder, digest: str, shape: Shape, alphabet: int) -> "Network":
    from scaling.models.network import Network

    blank = Network.blank(shape, alphabet)
    return replace(blank, weights=load(folder, digest, blank.weights))


def save_progress(folder: Folder, tree: Any, notes: dict[str, Any]) -> None:
    """Write the new, point to it, and then delete the old: a kill at any moment leaves one whole."""
    before, digest = unseal(folder.read(_LATEST)), save(folder, tree)
    folder.write_sealed(_LATEST, {"digest": digest, "notes": notes})
    if before and before["digest"] != digest:
        (folder / before["digest"]).clear()


def load_progress(folder: Folder, like: Callable[[], Tree]) -> tuple[Tree, dict[str, Any]] | None:
    if (content := folder.read(_LATEST)) is None:
        return None
    if (latest := unseal(content)) is None:
        raise folder.damaged()
    return load(folder, latest["digest"], like()), latest["notes"]


def _digest(vector: np.ndarray) -> str:
    return hashlib.sha256(vector.data).hexdigest()[:20]
