"""How fast text is prepared, in how much memory, and whether training minds the corpus's size."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from machine import pin, processor

pin()

PREPARE = """
import sys, time
from scaling.data import load_corpus
began = time.perf_counter()
load_corpus(sys.argv[1])
seconds = time.perf_counter() - began
print(seconds, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1000)
"""
# The least that any preparation does: decode the text, and write its bytes to the disk.
PEER = """
import os, sys, time
began = time.perf_counter()
with open(sys.argv[1], encoding="utf-8") as text, open(sys.argv[1] + ".copy", "wb") as copy:
    while chunk := text.read(1 << 20):
        copy.write(chunk.encode())
    os.fsync(copy.fileno())
print(time.perf_counter() - began)
os.remove(sys.argv[1] + ".copy")
"""


def python(*arguments: object) -> str:
    return subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout


def lines_of(*names: str) -> list[str]:
    from scaling.data import load_corpus

    corpora = map(load_corpus, names)
    return [
        line for c in corpora for line in c.decode(c.read(c.offsets[:1], c.offsets[-1:])).splitlines(True)
    ]


def write(file: Path, lines: list[str], size: int) -> Path:
    """Real lines, drawn at random: as plain text, or a hundred to a JSON object."""
    rng = random.Random(0)
    with file.open("wb") as out:
        while out.tell() < size:
            text = "".join(rng.choices(lines, k=100))
            out.write((json.dumps({"text": text}) + "\n" if file.suffix == ".jsonl" else text).encode())
    return file


def preparation(file: Path) -> None:
    peer, (ours, memory) = float(python("-c", PEER, file)), map(float, python("-c", PREPARE, file).split())
    megabytes = file.stat().st_size / 1e6
    print(
        f"{file.name}: {megabytes / ours:.0f} MB/s in {memory:.0f} MB; copied at {megabytes / peer:.0f} MB/s"
    )


def training(small: Path, large: Path) -> None:
    rounds: dict[Path, list[tuple[float, float]]] = {small: [], large: []}
    for _ in range(6):  # the first compiles
        for file, times in rounds.items():
            began = time.perf_counter()
            row = json.loads(python("-m", "scaling", "train", file, "--params=30k", "--tokens=3M", "--json"))
            times.append((row["train_seconds"], time.perf_counter() - began))
    for place, what in enumerate(["training steps", "the whole command"]):
        few, many = (statistics.median(pair[place] for pair in times[1:]) for times in rounds.values())
        print(
            f"{what}: {few:.1f} s from {small.name}, {many:.1f} s from {large.name}: {many / few:.2f} times"
        )


if __name__ == "__main__":
    print(processor())
    english, mixed = lines_of("modern-english", "shakespeare"), lines_of("matos-soares", "vulgate", "quran")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SCALING_CACHE"] = str(folder / "cache")
        preparation(write(folder / "english-100MB.txt", english, 10**8))
        preparation(write(folder / "accents-and-arabic-100MB.txt", mixed, 10**8))
        preparation(write(folder / "english-100MB.jsonl", english, 10**8))
        preparation(large := write(folder / "english-1GB.txt", english, 10**9))
        training(write(folder / "english-5MB.txt", english, 5 * 10**6), large)
