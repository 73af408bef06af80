"""Files and arrays on TensorStore, and the names that they are stored under."""

import errno
import hashlib
import json
import math
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore as ts

from scaling.errors import DamagedError, InputError, StoreError
from scaling.storage.buckets import open_bucket
from scaling.storage.paths import user_path

_ARRAY: dict[str, Any] = {
    "driver": "zarr3",
    "store_data_equal_to_fill_value": True,
    "fill_missing_data_reads": False,
}
_AT_ONCE = 64  # requests
_SEAL = b'{"sha256": "%s", "value": %s}'
_DAMAGE = ("DATA_LOSS", "FAILED_PRECONDITION", "INVALID_ARGUMENT", "NOT_FOUND", "OUT_OF_RANGE")


def fingerprint(value: Any) -> str:
    """Twenty hex digits that name a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Folder:
    """A folder, on disk or in a `bucket` like `s3://name`, seen as a key-value store.

    Each write is atomic: a key holds all of a value or none of it.
    """

    path: Path
    bucket: str | None = None

    @classmethod
    def at(cls, location: str | Path) -> "Folder":
        if "://" not in str(location):
            return cls(user_path(location).absolute())
        url = re.fullmatch(r"((?:s3|gs)://[a-z0-9][a-z0-9._-]+[a-z0-9])(?:/+(.*))?", str(location))
        if not url or ".." in Path(url[2] or "").parts:
            raise InputError(
                f"{location} is neither a folder nor a URL like s3://bucket/path or gs://bucket/path."
            )
        return cls(Path(url[2] or ""), url[1])

    def __str__(self) -> str:
        return f"{self.bucket}/{self._prefix}".rstrip("/") if self.bucket else str(self.path)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.path / name, self.bucket)

    def __reduce__(self) -> tuple[type, tuple[Path, str | None]]:
        return Folder, (self.path, self.bucket)

    @property
    def _prefix(self) -> str:
        return "".join(f"{part}/" for part in self.path.parts)

    @cached_property
    def _keys(self) -> ts.KvStore:
        if self.bucket:
            return open_bucket(self.bucket) + self._prefix
        # Writes are whole files, renamed into place, so they need no locks, which many clusters' file systems
        # lack.
        spec = {"driver": "file", "path": f"{self.path.resolve()}/", "file_io_locking": {"mode": "none"}}
        return ts.KvStore.open(spec).result()

    @contextmanager
    def explaining(self, *, damage: bool = False) -> Iterator[None]:
        """Put TensorStore's errors into words. With `damage`, what cannot be decoded counts as damaged."""
        try:
            yield
        except (ValueError, IndexError, NotImplementedError) as error:
            message = str(error)
            # TensorStore's binding names no code if that is INVALID_ARGUMENT or OUT_OF_RANGE.
            coded, detailed = re.match(r"([A-Z_]{7,}): ", message), re.search(r" \[\w+='", message)
            if isinstance(error, InputError) or not (coded or detailed or damage):
                raise
            code = coded[1] if coded else "INVALID_ARGUMENT"
            if damage and code in _DAMAGE and "http_response_code='400'" not in message:
                raise self.damaged() from error
            raise StoreError(f"Cannot use {self}: {_trouble(code, message)}") from error

    def damaged(self) -> DamagedError:
        return DamagedError(f"{self} is damaged. Run the study again to restore it.")

    def names(self) -> list[str]:
        """Every key below the folder, but not the leavings of interrupted writes."""
        with self.explaining():
            return sorted(
                name for key in self._keys.list().result() if "__lock" not in (name := key.decode())
            )

    def read(self, name: str) -> bytes | None:
        return next(self.read_many([name]))

    def read_many(self, names: Iterable[str]) -> Iterator[bytes | None]:
        """The value under each name, or None.

        Many are asked for at once, since a bucket is slow to answer.
        """
        names = iter(names)
        while some := list(islice(names, _AT_ONCE)):
            with self.explaining():
                found = [read.result() for read in [self._keys.read(name) for name in some]]
            yield from (one.value if one.state == "value" else None for one in found)

    def write(self, name: str, value: bytes | None) -> None:
        """None deletes."""
        with self.explaining():
            self._keys.write(name, value).result()

    def read_json(self, name: str) -> Any:
        """The value under `name`, or None if there is none."""
        value = self.read(name)
        try:
            return None if value is None else json.loads(value)
        except ValueError as error:
            raise (self / name).damaged() from error

    def write_json(self, name: str, value: Any, indent: int | None = None) -> None:
        self.write(name, json.dumps(value, allow_nan=False, indent=indent).encode())

    def write_sealed(self, name: str, value: Any) -> None:
        """JSON with its checksum, for `unseal`."""
        self.write(name, _sealed(json.dumps(value, allow_nan=False).encode()))

    def copy_to(self, other: "Folder", names: list[str]) -> None:
        """Write, in order, those of the values that `other` lacks or has wrong."""
        for name, mine, theirs in zip(names, self.read_many(names), other.read_many(names), strict=True):
            if mine != theirs:
                other.write(name, mine)

    def clear(self) -> None:
        if self.bucket:
            with self.explaining():
                self._keys.delete_range(ts.KvStore.KeyRange()).result()
        else:
            shutil.rmtree(self.path, ignore_errors=True)

    def open_array(self, name: str, *, cached: bool = False) -> ts.TensorStore:
        """A Zarr array in which a lost chunk is an error, not a run of zeros.

        `cached` keeps recent chunks.
        """
        options: dict[str, Any] = {"context": _recent_chunks(), "recheck_cached": "open"} if cached else {}
        with self.explaining(damage=True):
            return ts.open(_ARRAY, kvstore=self._keys + f"{name}/", read=True, **options).result()

    def read_array(self, name: str) -> np.ndarray:
        with self.explaining(damage=True):
            return self.open_array(name).read().result()

    def create_array(
        self, name: str, dtype: np.dtype, shape: tuple[int, ...], chunk: int = 1 << 22, **attributes: Any
    ) -> ts.TensorStore:
        """A Zarr array with a checksum on each chunk. Two writers of the same array do each other no harm."""
        metadata = {
            "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, "crc32c"],
            "attributes": attributes,
        }
        # The metadata is written apart: creating would read it first, and fail on a damaged copy.
        array = ts.open(
            _ARRAY | {"metadata": metadata},
            kvstore=self._keys + f"{name}/",
            dtype=ts.dtype(dtype),
            shape=shape,
            chunk_layout=ts.ChunkLayout(chunk_elements=min(chunk, math.prod(shape))),
            open=True,
            assume_metadata=True,
        ).result()
        self.write_json(f"{name}/zarr.json", array.spec().to_json()["metadata"])
        with self.explaining():
            return ts.open(_ARRAY, kvstore=array.kvstore).result()


@cache
def _recent_chunks() -> ts.Context:
    return ts.Context({"cache_pool": {"total_bytes_limit": 64 << 20}})


def _sealed(body: bytes) -> bytes:
    return _SEAL % (hashlib.sha256(body).hexdigest().encode(), body)


def unseal(content: bytes | None) -> Any:
    """The value that `Folder.write_sealed` wrote, or None if it is missing or one bit of it has changed."""
    body = (content or b"").partition(b'"value": ')[2][:-1]
    return json.loads(body) if content == _sealed(body) else None


def _trouble(code: str, message: str) -> str:
    number = int(found[1]) if (found := re.search(r"os_error_code='(\d+)'", message)) else None
    if number in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full. Make room, and run the same command again."
    if "ExpiredToken" in message:
        return "the credentials have expired. Renew them, and run the same command again."
    if re.search("AuthorizationHeaderMalformed|PermanentRedirect|IllegalLocationConstraint", message):
        return "the bucket is in another region. Set AWS_REGION to its own."
    if code in ("PERMISSION_DENIED", "UNAUTHENTICATED"):
        return "permission is denied. Check this machine's credentials and rights."
    if code in ("UNAVAILABLE", "ABORTED", "DEADLINE_EXCEEDED") or "CURL error" in message:
        return "it does not answer. Check its address and the network, and run the same command again."
    if "NoSuchBucket" in message or (code == "NOT_FOUND" and "HTTP" in message):
        return "there is no such bucket. Create it first."
    cause = os.strerror(number) if number else message.partition(" [")[0]
    return f"{cause}. Mend that, and run the same command again."
