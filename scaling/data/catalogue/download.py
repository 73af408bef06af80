"""The catalogue's files, each checked against its hash: from `SCALING_MIRROR`, the cache or the network."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from scaling.data.readers.files import File
from scaling.errors import InputError
from scaling.storage.cache import cache_folder
from scaling.storage.paths import user_path

with warnings.catch_warnings(action="ignore"):  # in a notebook, tqdm asks for widgets that we never show
    import pooch

logger = logging.getLogger(__name__)

HOST = "https://raw.githubusercontent.com"
# One platform and one Python, so that every machine gets the same bytes.
_SAME_EVERYWHERE = ["--python-version=3.13", "--implementation=cp", "--platform=manylinux2014_x86_64"]
_PAUSES = (1.0, 4.0)  # seconds before each further try
_AT_ONCE = 8  # downloads
_SECONDS_BETWEEN_LINES = 5.0


@dataclass(frozen=True)
class Hosted:
    """A file in a GitHub repository. `place` is OWNER/REPO/COMMIT/PATH, there and in a mirror."""

    place: str
    sha256: str

    def fetch(self) -> Path:
        if (mirror := _mirror()) and (file := mirror / self.place).is_file():
            if pooch.file_hash(str(file)) != self.sha256:
                raise InputError(f"{file} in SCALING_MIRROR has the wrong hash. Replace it, or delete it.")
            return file
        return _retrieve(f"{HOST}/{quote(self.place)}", self.sha256, self._download)

    def _download(self, url: str, target: str) -> None:
        for pause in (*_PAUSES, None):
            try:
                pooch.HTTPDownloader()(url, target, None)
                return
            except OSError as error:
                if not hasattr(error, "response"):  # it is not the network's
                    raise
                cause, passing = _network_trouble(error)
                if pause is None or not passing:
                    cure = "Check the network and run this again, or put" if passing else "Put"
                    raise InputError(
                        f"Could not download {url} ({cause}). {cure} the file at {self.place} in the folder "
                        "that SCALING_MIRROR names."
                    ) from error
                logger.warning(f"Could not download {url} ({cause}). Trying again.")
                time.sleep(pause)


def fetch_all(hosted: list[Hosted]) -> list[File]:
    """Several at once. The first failure ends it, and what has arrived is kept for the next try."""
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        waiting = fetches = [pool.submit(one.fetch) for one in hosted]
        while waiting:
            done, left = wait(waiting, _SECONDS_BETWEEN_LINES, FIRST_EXCEPTION)
            for fetch in done:
                fetch.result()
            if waiting := list(left):
                repository = "/".join(hosted[0].place.split("/")[:2])
                logger.info(f"Fetched {len(hosted) - len(left):,} of {len(hosted):,} files of {repository}")
    finally:
        pool.shutdown(cancel_futures=True)
    names = (Path(one.place).name for one in hosted)
    return [File.named(name, fetch.result()) for name, fetch in zip(names, fetches, strict=True)]


def _network_trouble(error: OSError) -> tuple[str, bool]:
    """The cause of an error of `requests`, and whether another try may fare better."""
    if (answer := getattr(error, "response", None)) is None:
        return type(error).__name__, True
    status = answer.status_code
    return f"HTTP {status} {answer.reason}", status in (408, 429) or status >= 500


@dataclass(frozen=True)
class Wheel:
    """A wheel from the user's package index, or from a mirror's folder `wheels`. It is never installed."""

    requirement: str
    sha256: str

    def fetch(self) -> Path:
        mirrored = (mirror / "wheels").glob("*.whl") if (mirror := _mirror()) else []
        found = (wheel for wheel in mirrored if pooch.file_hash(str(wheel)) == self.sha256)
        return next(found, None) or _retrieve(self.requirement, self.sha256, self._download)

    def _download(self, requirement: str, target: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            # Without --only-binary, pip would run a source package's build script.
            options = ["--no-deps", "--only-binary=:all:", "--no-input", "--retries=2", f"--dest={folder}"]
            command = [sys.executable, "-m", "pip", "download", *options, *_SAME_EVERYWHERE, requirement]
            pip = subprocess.run(command, capture_output=True, text=True, check=False)
            if pip.returncode:
                said = pip.stderr.strip().rpartition("\n")[2]
                raise InputError(
                    f"Could not download {requirement} (pip said: {said}). "
                    "Check the network and pip's index settings, then run this again."
                )
            [wheel] = Path(folder).iterdir()
            shutil.copyfile(wheel, target)


def _mirror() -> Path | None:
    if not (name := os.environ.get("SCALING_MIRROR")):
        return None
    if not (mirror := user_path(name)).is_dir():
        raise InputError(f"SCALING_MIRROR is {name}, which is not a folder. Correct it, or unset it.")
    return mirror


def _retrieve(source: str, sha256: str, download: Callable[[str, str], None]) -> Path:
    """The file in the user's cache. Only a whole file with the right hash is ever put there."""

    def checked(source: str, target: str, _: object) -> None:
        download(source, target)
        if (found := pooch.file_hash(target)) != sha256:
            raise InputError(
                f"The download of {source} has the wrong hash ({found}, not {sha256}) and was thrown away. "
                "Run this again; if it recurs, something on the way serves a different file."
            )

    pooch.get_logger().setLevel("WARNING")
    folder = cache_folder() / "downloads"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return Path(pooch.retrieve(source, f"sha256:{sha256}", sha256[:20], folder, downloader=checked))
    except OSError as error:
        raise InputError(
            f"Cannot keep a download in {folder}: {error.strerror or error}. Mend that, or set SCALING_CACHE "
            "to another folder."
        ) from error
