"""Trees of arrays in a folder, as Zarr. They carry no device layout, so they open anywhere."""

from dataclasses import replace
from typing import Any, TypeVar

import jax
import numpy as np

from scaling.models import Shape
from scaling.models.network import Network
from scaling.storage import Folder

Tree = TypeVar("Tree")

_LATEST = "latest.json"


def save(folder: Folder, tree: Any) -> None:
    folder.write_arrays({_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)})


def load(folder: Folder, like: Tree) -> Tree:
    """The saved values, in the structure of `like`."""
    return jax.tree.map_with_path(lambda path, _: folder.read_array(_name(path)), like)


def load_network(folder: Folder, shape: Shape, alphabet: int) -> Network:
    fresh = Network.fresh(shape, alphabet, seed=0)
    return replace(fresh, weights=jax.device_put(load(folder, fresh.weights)))


def save_progress(folder: Folder, tree: Any, notes: dict[str, Any]) -> None:
    """Write to the slot that is not in use, then point to it: a kill at any moment leaves one whole."""
    latest = folder.read_json(_LATEST)
    slot = "b" if latest and latest["slot"] == "a" else "a"
    save(folder / slot, tree)
    folder.write_json(_LATEST, {"slot": slot, "notes": notes})


def load_progress(folder: Folder, like: Tree) -> tuple[Tree, dict[str, Any]] | None:
    latest = folder.read_json(_LATEST)
    return latest and (load(folder / latest["slot"], like), latest["notes"])


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
