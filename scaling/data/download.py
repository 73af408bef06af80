"""Wheels that hold corpora, fetched through the user's package index. They are never installed."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pooch

from scaling.errors import InputError
from scaling.storage import cache_folder

# One platform and one Python, so that every machine gets the same bytes.
_SAME_EVERYWHERE = ["--python-version=3.13", "--implementation=cp", "--platform=manylinux2014_x86_64"]


@dataclass(frozen=True)
class Wheel:
    requirement: str
    sha256: str

    def fetch(self) -> Path:
        """The wheel in the user's cache. Only a whole file with the right hash is ever put there."""
        pooch.get_logger().setLevel("WARNING")
        return Path(
            pooch.retrieve(
                self.requirement,
                known_hash=f"sha256:{self.sha256}",
                fname=f"{self.sha256[:20]}.zip",
                path=cache_folder() / "downloads",
                downloader=self._download,
            )
        )

    def _download(self, requirement: str, target: str, _: object) -> None:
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
            if (found := pooch.file_hash(str(wheel))) != self.sha256:
                raise InputError(
                    f"The download of {requirement} has the wrong hash ({found}, not {self.sha256}) and was "
                    "thrown away. Run this again; if it recurs, your package index serves a different file."
                )
            shutil.copyfile(wheel, target)
