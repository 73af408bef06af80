"""Files and arrays on TensorStore, and the names that they are stored under."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pooch
import tensorstore as ts

STUDY_MARKER = "civ-scaling.json"  # a folder that holds this is a study's
SYSTEM_FILES = {".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "icon\r"}  # in lower case


def user_path(path: str | Path) -> Path:
    """With `~` expanded. Path.expanduser would raise on a name like `~$draft.txt`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_folder() -> Path:
    """Where downloads, prepared corpora and compiled steps are kept. All of it can be made again."""
    return user_path(os.environ.get("SCALING_CACHE") or pooch.os_cache("civ-scaling")).absolute()


def fingerprint(value: Any) -> str:
    """Twenty hex digits that name a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Folder:
    """A folder seen as a key-value store. Each write is atomic: a key holds all of a value or none of it."""

    path: Path

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.path / name)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Folder, (self.path,)

    @cached_property
    def _keys(self) -> ts.KvStore:
        return ts.KvStore.open(self._spec()).result()

    def _spec(self) -> dict[str, str]:
        return {"driver": "file", "path": f"{self.path.resolve()}/"}

    def names(self) -> list[str]:
        """Every key below the folder, but not the leavings of interrupted writes."""
        return sorted(name for key in self._keys.list().result() if "__lock" not in (name := key.decode()))

    def read(self, name: str) -> bytes | None:
        found = self._keys.read(name).result()
        return found.value if found.state == "value" else None

    def write(self, name: str, value: bytes) -> None:
        self._keys.write(name, value).result()

    def read_json(self, name: str) -> Any:
        """The value under `name`, or None if there is none."""
        value = self.read(name)
        return None if value is None else json.loads(value)

    def write_json(self, name: str, value: Any, indent: int | None = None) -> None:
        self.write(name, json.dumps(value, allow_nan=False, indent=indent).encode())

    def clear(self) -> None:
        self._keys.delete_range(ts.KvStore.KeyRange()).result()

    def open_array(self, name: str) -> ts.TensorStore:
        """A Zarr array in which a lost chunk is an error, not a run of zeros."""
        return ts.open((self / name)._array_spec(), read=True).result()

    def create_array(
        self, name: str, dtype: np.dtype, shape: tuple[int, ...], chunk: int = 1 << 22
    ) -> ts.Future[ts.TensorStore]:
        """An empty Zarr array with a checksum on each chunk of about `chunk` elements."""
        spec = (self / name)._array_spec()
        spec["metadata"] = {"codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, "crc32c"]}
        layout = ts.ChunkLayout(chunk_elements=chunk)
        return ts.open(
            spec, dtype=ts.dtype(dtype), shape=shape, chunk_layout=layout, create=True, delete_existing=True
        )

    def write_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        created = {name: self.create_array(name, array.dtype, array.shape) for name, array in arrays.items()}
        for written in [created[name].result().write(array) for name, array in arrays.items()]:
            written.result()

    def read_array(self, name: str) -> np.ndarray:
        return self.open_array(name).read().result()

    def _array_spec(self) -> dict[str, Any]:
        return {
            "driver": "zarr3",
            "kvstore": self._spec(),
            "store_data_equal_to_fill_value": True,
            "fill_missing_data_reads": False,
        }
