"""The time that `scaling plan` foresees, beside the time that `scaling run` then takes.

For the quick start, and for a synthetic text of 20,000 different characters with Zipf's frequencies.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

LARGE_ALPHABET = """
seeds = 2
[corpora]
wide = { path = "wide.txt", unit = "character" }
[sweep]
params = ["3k", "12k"]
data = ["4k"]
"""


def large_alphabet(folder: Path) -> Path:
    rng, weights = np.random.default_rng(0), 1 / np.arange(1, 20_001)
    symbols = np.append(np.arange(20_000), rng.choice(20_000, 480_000, p=weights / weights.sum()))
    (folder / "wide.txt").write_text("".join(map(chr, 0x4E00 + rng.permutation(symbols))), "utf-8")
    (study := folder / "wide.toml").write_text(LARGE_ALPHABET)
    return study


def compare(study: str | Path, folder: Path) -> str:
    shutil.rmtree(out := folder / "out", ignore_errors=True)

    def scaling(command: str) -> str:
        return subprocess.check_output(
            [sys.executable, "-m", "scaling", command, study, "--out", out, "--json"],
            env=os.environ | {"SCALING_CACHE": str(folder / "cache")},
            stderr=subprocess.DEVNULL,
            text=True,
        )

    foreseen, began = json.loads(scaling("plan"))["seconds"], time.perf_counter()
    scaling("run")
    taken = time.perf_counter() - began
    with (out / "runs.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    training, scoring = (
        np.mean([float(row[clock]) for row in rows]) for clock in ("train_seconds", "evaluation_seconds")
    )
    return (
        f"{Path(study).stem}: foreseen {foreseen:.0f} s, taken {taken:.0f} s, ratio {foreseen / taken:.2f}; "
        f"a run trains for {training:.1f} s and is scored for {scoring:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["quickstart", "wide"])
    with tempfile.TemporaryDirectory() as folder:
        for study in parser.parse_args().studies:
            print(
                compare(large_alphabet(Path(folder)) if study == "wide" else study, Path(folder)), flush=True
            )


if __name__ == "__main__":
    main()
