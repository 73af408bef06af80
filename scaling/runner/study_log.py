"""A study's log, in its folder: its messages, each run's end, and workers' tracebacks."""

import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from scaling.errors import StoreError
from scaling.study.store import Store

_SECRET_NAME = re.compile("TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY", re.I)
_SHORTEST_SECRET = 8  # a setting like TOKENIZERS_PARALLELISM=false is none
_SECONDS_BETWEEN_WRITES = 30


@contextmanager
def study_log(store: Store) -> Iterator[None]:
    """Each command has a file of its own under `logs/`, which also gets the error that ends it."""
    package, handler = logging.getLogger("scaling"), _StoreHandler(store)
    level = package.level
    package.setLevel(logging.DEBUG)
    package.addHandler(handler)
    try:
        yield
    except Exception:
        package.debug("The study stopped.", exc_info=True)
        raise
    finally:
        package.removeHandler(handler)
        package.setLevel(level)
        handler.write()


class _StoreHandler(logging.Handler):
    """A bucket cannot be appended to, so the whole log is written, after trouble and from time to time."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        self.addFilter(lambda record: record.name != "scaling.progress")
        self._store, self._name = store, f"logs/{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.getpid()}.log"
        self._lines: list[str] = []
        self._secrets: set[str] = set()
        self._written = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        # They are gathered as the study goes: a private Ray's token is in the environment only while it runs.
        self._secrets |= {
            value
            for name, value in os.environ.items()
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
        }
        line = self.format(record)
        for secret in self._secrets:
            line = line.replace(secret, "[secret]")
        self._lines.append(line)
        if time.monotonic() - self._written > (
            1 if record.levelno >= logging.WARNING else _SECONDS_BETWEEN_WRITES
        ):
            self.write()

    def write(self) -> None:
        with suppress(StoreError):  # the study meets the same trouble, and reports it
            self._store.root.write(
                self._name, "\n".join([*self._lines, ""]).encode(errors="backslashreplace")
            )
        self._written = time.monotonic()
