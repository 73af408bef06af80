"""How fast text in several scripts is prepared, and in how much memory.

With --training, whether training minds the corpus's size. With --catalogue, the large corpora instead.
"""

import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import unicodedata
from pathlib import Path

from machine import pin, processor

pin()

PREPARE = """
import json, sys, time
from scaling.data import load_corpus
began = time.process_time()
corpus = load_corpus(sys.argv[1])
seconds = time.process_time() - began
memory = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1000
print(json.dumps([seconds, memory, corpus.documents, corpus.symbols, len(corpus.alphabet), corpus.copied]))
"""
# The least that any preparation does: decode the text, and write its bytes to the disk.
PEER = """
import os, sys, time
began = time.process_time()
with open(sys.argv[1], encoding="utf-8") as text, open(sys.argv[1] + ".copy", "wb") as copy:
    while chunk := text.read(1 << 20):
        copy.write(chunk.encode())
    os.fsync(copy.fileno())
print(time.process_time() - began)
os.remove(sys.argv[1] + ".copy")
"""
# Letter for letter, and so no real spelling. Every j gets a nukta, as many do in Hindi.
DEVANAGARI = str.maketrans(
    dict(
        zip("kgcjṭḍṇtdnpbmyrlvśṣshaāiīuūeoṃḥ|", [*"कगच", "ज\u093c", *"टडणतदनपबमयरलवशषसह्ािीुूेोंः।"], strict=True)
    )
)


def python(*arguments: object) -> str:
    return subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout


def lines_of(*names: str, form: str = "NFC") -> list[str]:
    """Of up to 5 MB of each corpus. Where it has no line breaks, its stops serve."""
    from scaling.data import load_corpus

    text = "".join(corpus.decode(corpus.span(0, 5 * 10**6)) for corpus in map(load_corpus, names))
    text = re.sub(r"(。|། །|[\u06d6-\u06db])", "\\1\n", text)
    return unicodedata.normalize(form, text).splitlines(True)


def write(file: Path, lines: list[str], size: int) -> Path:
    """Real lines, drawn at random: as plain text, or a hundred to a JSON object."""
    rng = random.Random(0)
    with file.open("wb") as out:
        while out.tell() < size:
            text = "".join(rng.choices(lines, k=100))
            out.write((json.dumps({"text": text}) + "\n" if file.suffix == ".jsonl" else text).encode())
    return file


def preparation(file: Path, rounds: int = 3) -> None:
    """Medians of processor time, the kernel's included."""
    runs = []
    for _ in range(rounds):
        runs.append([float(python("-c", PEER, file)), *json.loads(python("-c", PREPARE, file))[:2]])
        shutil.rmtree(os.environ["SCALING_CACHE"])
    (peer, ours, memory), size = map(statistics.median, zip(*runs, strict=True)), file.stat().st_size / 1e6
    speeds = f"{size / ours:.0f} MB/s | {size / peer:.0f} MB/s | {peer / ours:.2f}"
    print(f"| {file.name} | {speeds} | {memory:.0f} MB |", flush=True)
    file.unlink()


def catalogue(names: list[str]) -> None:
    from scaling.data import CATALOGUE

    for name in names or [name for name, entry in CATALOGUE.items() if entry.size["symbols"] > 10**7]:
        seconds, memory, documents, symbols, alphabet, copied = json.loads(python("-c", PREPARE, name))
        row = json.loads(python("-m", "scaling", "train", name, "--params=30k", "--tokens=300k", "--json"))
        print(
            f"| `{name}` | {documents:,} | {symbols:,} | {alphabet} | {seconds:.1f} | {memory:.0f} MB | "
            f"{copied.get('test', 0):,} | {row['bits_per_symbol']:.2f} |",
            flush=True,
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


def scripts() -> dict[str, list[str]]:
    return {
        "English": lines_of("modern-english", "shakespeare"),
        "Chinese": lines_of("shiji"),
        "Tibetan": lines_of("tibetan-sutras"),
        "Devanagari": [line.translate(DEVANAGARI) for line in lines_of("brahmapurana")],
        "Portuguese, Latin and vowelled Arabic": lines_of("matos-soares", "vulgate", "quran"),
        "decomposed Arabic": lines_of("quran", form="NFD"),
        "decomposed Greek": lines_of("herodotus", form="NFD"),
    }


if __name__ == "__main__":
    print(processor())
    texts = {} if "--catalogue" in sys.argv else scripts()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SCALING_CACHE"] = str(folder / "cache")
        if "--catalogue" in sys.argv:
            catalogue(sys.argv[2:])
        elif "--training" in sys.argv:
            training(*(write(folder / f"{size}MB.txt", texts["English"], size * 10**6) for size in (5, 1000)))
        else:
            for script, lines in texts.items():
                preparation(write(folder / f"{script}.txt", lines, 10**8))
            preparation(write(folder / "English.jsonl", texts["English"], 10**8), 1)
            preparation(write(folder / "English, 1 GB.txt", texts["English"], 10**9), 1)
