"""The share of all core time in a study, from its command's start to its end, that trains or evaluates.

Runs time those two by the clock. Whatever other processes computed while the runs went on is taken off,
as if all of it had been in their way. The cost that `scaling plan` foresaw is shown too.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from machine import processor

STUDY = """
seeds = 5
[corpora]
english = "modern-english"
latin = "vulgate"
genome = "genome"
[sweep]
params = [200, 800, "3k", "12k", "50k"]
data = ["1k", "2k", "4k", "8k", "16k", "32k", "64k"]
cross = "12k"
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", help="a new folder in which to keep the study")
    arguments, cores = parser.parse_args(), len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "study.toml")).write_text(STUDY)
        out, scaling = Path(arguments.out or f"{folder}/out"), [sys.executable, "-m", "scaling"]
        settings = {"env": os.environ | {"SCALING_CACHE": f"{folder}/cache"}, "stderr": subprocess.DEVNULL}
        plan = json.loads(
            subprocess.check_output([*scaling, "plan", study, "--out", out, "--json"], **settings)
        )
        began, first, last = time.perf_counter(), {}, {}
        driver = psutil.Popen([*scaling, "run", study, "--out", out], stdout=subprocess.DEVNULL, **settings)
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess):
                processes = {one: one.name() for one in [driver, *driver.children(recursive=True)]}
                if any(name.startswith("ray::Worker") for name in processes.values()):
                    others = [
                        *(one for one, name in processes.items() if not name.startswith("ray::Worker")),
                        psutil.Process(),
                    ]
                    last |= {one: sum(one.cpu_times()[:2]) for one in others}
                    first = first or dict(last)
            time.sleep(1)
        wall, runs = time.perf_counter() - began, pd.read_csv(out / "runs.csv")
        stored = sum(file.stat().st_size for file in out.glob("store/**/*") if file.is_file())
    useful = (runs.train_seconds + runs.evaluation_seconds).sum()
    others = sum(last.values()) - sum(first.values())
    print(f"{len(runs)} runs in {wall:.0f} s on {cores} cores of {processor()}")
    print(f"training and evaluating: {useful / (cores * wall):.1%} by the clock")
    print(f"and {(useful - others) / (cores * wall):.1%} without the {others:.0f} s of other processes")
    for name, real in {"seconds": wall, "flops": runs.flops.sum(), "bytes": stored}.items():
        print(f"plan's {name}: {plan[name] / real:.2f} times the real")


if __name__ == "__main__":
    main()
