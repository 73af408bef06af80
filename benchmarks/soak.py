"""Seeded faults against a running study: kills, damaged files, a full disk and S3's errors.

It fails if a finished run is lost, a metric changes, or a traceback reaches the terminal. It mounts a small
disk of its own, so run it as `unshare --map-root-user --mount python benchmarks/soak.py`.
"""

import argparse
import csv
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from mock_s3 import MockS3, serving

STUDY = """
name = "soak"
seeds = {seeds}
[corpora]
chain = {{ markov = {{ symbols = "50k" }} }}
[sweep]
params = [200]
data = "8k"
[scoring]
validation = "2k"
test = "4k"
[compute]
checkpoint_seconds = 0
"""
_ANYWHERE = ["killed worker", "killed driver", "flipped bit", "file cut short"]
FAULTS = {"folder": [*_ANYWHERE, "full disk"], "bucket": [*_ANYWHERE, "S3 errors"]}
_IN_CACHE = ["compiled/*", "origins/*", "corpora-*/*/*.json", "corpora-*/*/*/**/*"]
_IN_STORE = ["corpora/**/*", "runs/*", "weights/**/*", "progress/**/*", "measures/*", "plan.json", "../*.*"]
_S3_ERRORS = ["SlowDown", "InternalError", "ExpiredToken", "AccessDenied"]


class Soak:
    """One study, from an empty store to its report, started again whenever a fault has ended it."""

    def __init__(self, study: Path, disk: Path, s3: MockS3, kind: str, rng: random.Random) -> None:
        self.disk, self.s3, self.rng, self.said = disk, s3, rng, study.with_name("terminal")
        self.out = disk / "bucket/study"
        shutil.rmtree(self.out, ignore_errors=True)
        where = "s3://bucket/study" if kind == "bucket" else str(self.out)
        self.command = [sys.executable, "-m", "scaling", "run", str(study), "--out", where]
        self.driver: psutil.Popen | None = None
        self.records: dict[str, bytes] = {}
        self.damaged: set[str] = set()  # the ids of runs that have to be trained again

    def start(self) -> psutil.Popen:
        folders = {"SCALING_CACHE": str(self.disk / "cache"), "TMPDIR": str(self.disk.parent)}
        environment = os.environ | self.s3.environment | folders
        with self.said.open("a") as terminal:
            self.driver = psutil.Popen(self.command, env=environment, stdout=terminal, stderr=terminal)
        return self.driver

    def kill_all(self) -> None:
        if self.driver and self.driver.poll() is None:
            with suppress(psutil.NoSuchProcess):
                _kill([self.driver, *self.driver.children(recursive=True)])
            self.driver.wait()

    def training(self) -> bool:
        """Waits for a new checkpoint. False once the study has ended well."""
        since = time.time()
        while not any(_changed(file, since) for file in _files(self.out / "store/progress", "*/latest.json")):
            if not self.driver or (status := self.driver.poll()) is not None:
                if self.driver and status == 0:
                    return False
                require(not self.driver or status in (2, -9), "a fault ended the study with no cure")
                self.start()
                since = time.time()
            time.sleep(0.02)
        time.sleep(self.rng.uniform(0, 0.1))
        self.check_records()
        return True

    def check_records(self) -> None:
        found = {file.stem: file.read_bytes() for file in _files(self.out / "store/runs", "*.json")}
        lost = {run for run, record in self.records.items() if found.get(run) != record} - self.damaged
        require(not lost, f"finished runs were lost or trained again: {lost}")
        self.records = found

    def inflict(self, fault: str) -> bool:
        """False if there was nothing to inflict it on."""
        assert self.driver
        if fault == "killed driver":
            self.kill_all()
        elif fault == "killed worker":
            try:
                workers = [
                    one for one in self.driver.children(True) if "ray::Worker" in " ".join(one.cmdline())
                ]
            except psutil.Error:
                return False
            _kill(self.rng.sample(workers, min(1, len(workers))))
            return bool(workers)
        elif fault == "S3 errors":
            self.s3.errors.extend([self.rng.choice(_S3_ERRORS)] * self.rng.randint(1, 4))
        elif fault == "full disk":
            with suppress(OSError), (self.disk / "ballast").open("wb", buffering=0) as ballast:
                deadline = time.monotonic() + self.rng.uniform(0.5, 2)
                while time.monotonic() < deadline:  # whatever is freed is filled again
                    with suppress(OSError):
                        ballast.write(bytes(1 << 20))
                        continue
                    time.sleep(0.01)
            (self.disk / "ballast").unlink()
        else:
            return self._damage(flip=fault == "flipped bit")
        return True

    def _damage(self, flip: bool) -> bool:
        places = [(self.disk / "cache", _IN_CACHE), (self.out / "store", _IN_STORE)]
        folder, pattern = self.rng.choice([(folder, one) for folder, patterns in places for one in patterns])
        with suppress(IndexError, ValueError, FileNotFoundError):  # none, empty, or just deleted
            file = self.rng.choice(_files(folder, pattern))
            with file.open("r+b") as stream:
                content = stream.read()
                stream.seek(place := self.rng.randrange(len(content)))
                stream.write(
                    bytes([content[place] ^ 1 << self.rng.randrange(8)])
                ) if flip else stream.truncate()
            if pattern.startswith(("runs", "weights")):
                self.damaged.add(file.relative_to(folder).parts[1].removesuffix(".json"))
            return True
        return False

    def finish(self) -> list[dict[str, str]]:
        """Run it once more with no fault, and give its rows but for their times."""
        self.kill_all()
        self.s3.errors.clear()
        require(self.start().wait() == 0, "the same command did not finish the study")
        self.check_records()
        with (self.out / "runs.csv").open() as table:
            rows = csv.DictReader(table)
            return [{key: row[key] for key in row if not key.endswith("seconds")} for row in rows]


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {otherwise}")


def _files(folder: Path, pattern: str) -> list[Path]:
    with suppress(FileNotFoundError):
        return sorted(file for file in folder.glob(pattern) if file.is_file() and "__lock" not in file.name)
    return []


def _changed(file: Path, since: float) -> bool:
    with suppress(FileNotFoundError):
        return file.stat().st_mtime > since
    return False


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def soak(study: Path, disk: Path, s3: MockS3, count: int, rng: random.Random) -> Counter[str]:
    """Half of the faults meet a folder and half a bucket, with each kind equally often."""
    unbroken, inflicted = Soak(study, disk, s3, "folder", rng).finish(), Counter[str]()
    for kind, faults in FAULTS.items():
        left = rng.sample((faults * count)[: count // 2], count // 2)
        while left:
            one = Soak(study, disk, s3, kind, rng)
            try:
                while left and one.training():
                    if one.inflict(left[-1]):
                        inflicted[left.pop()] += 1
                        print(inflicted.total(), end=" ", file=sys.stderr, flush=True)
                require(one.finish() == unbroken, "a metric changed")
            finally:
                one.kill_all()
            require("Traceback" not in one.said.read_text(), "a traceback reached the terminal")
    return inflicted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "soak.toml")).write_text(STUDY.format(seeds=arguments.runs))
        (disk := Path(folder, "disk")).mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "none", disk], check=True)
        try:
            with serving(disk) as s3:
                inflicted = soak(study, disk, s3, arguments.faults, random.Random(arguments.seed))
        except SystemExit:
            print(study.with_name("terminal").read_text(), file=sys.stderr)
            raise
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)
        messages = Counter(
            re.findall(r"(?m)^Error.*", re.sub(r"/[^\s:]+", "/...", study.with_name("terminal").read_text()))
        )
    print(f"\n{inflicted.total()} faults, no run lost, no metric changed, no traceback: {dict(inflicted)}")
    for message, times in messages.most_common():
        print(f"{times:4} x {message}")


if __name__ == "__main__":
    main()
