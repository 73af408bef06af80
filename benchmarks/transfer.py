"""The transfer protocol, with real training: its noise controls, blue's convergence, and its cost."""

import argparse
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd

from scaling.cluster.compute import Compute
from scaling.cluster.executor import Executor
from scaling.runner.training import tasks_for, train_runs
from scaling.study import Store, make_plan, read_study

STUDY = """
name = "controls"
seeds = {seeds}
scoring = {{ validation = "8k", test = "50k" }}
training = {{ patience_scale = {scale}.0, horizon_scale = {scale}.0 }}

[[transfer]]
local = ["modern-english", "vulgate", "finch-b5"]
aliens = []
params = "12k"
data = ["1k", "4k", "16k"]
alien_data = "200k"
"""


def study_file(folder: Path, seeds: int, scale: int) -> Path:
    """The controls alone, against three local corpora."""
    (file := folder / f"patience-{scale}.toml").write_text(STUDY.format(seeds=seeds, scale=scale))
    return file


def controls(folder: Path, seeds: int) -> None:
    command = ["-m", "scaling", "run", study_file(folder, seeds, 1), "--out", folder / "controls", "--json"]
    done = subprocess.run([sys.executable, *command], check=True, stdout=subprocess.PIPE)
    for pair in json.loads(done.stdout)["transfers"]:
        ends = " ".join(f"{100 * pair['gap'][end]:+.2f}" for end in ("estimate", "low", "high"))
        print(f"{pair['alien']} against {pair['local']}: {pair['class']}, {ends}")

    runs = pd.read_csv(folder / "controls/runs.csv")
    fresh = runs[runs.role == "blue"].drop_duplicates(["corpus", "unique_tokens", "seed"])
    for cost in ("flops", "seconds"):
        red = runs[runs.role == "red"][cost].sum() / 2  # there are two aliens
        print(f"A red curve takes {red / fresh[cost].sum():.2f} times the {cost} of one plain curve")


def patience(folder: Path, seeds: int) -> None:
    """Blue as the report draws it, under the recipe and with twice its horizon and patience."""
    store, rows = Store.open(folder / "controls"), []
    with Executor(store.data, Compute(device="cpu")) as executor:
        for scale in (1, 2):
            plan, _ = make_plan(read_study(study_file(folder, seeds, scale)))
            blue = {
                run: name for local in plan.transfers for run, name, role, _ in local.runs() if role == "blue"
            }
            list(
                executor.run(
                    tasks_for(
                        plan,
                        [run for run in store.remaining(plan, store.records(plan)) if run in blue],
                        packed=False,
                    ),
                    partial(train_runs, store),
                )
            )
            for run, name in blue.items():
                record = store.record(run.id)
                rows.append(
                    record.row() | {"local": name, "scale": scale, "error": 1 - record.validated["accuracy"]}
                )
    chosen = (
        pd.DataFrame(rows).sort_values("error").drop_duplicates(["local", "unique_tokens", "seed", "scale"])
    )
    points = 100 * chosen.pivot_table("accuracy", ["local", "unique_tokens"], "scale")
    print("Blue moves by, in points:", (points[2] - points[1]).round(2), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the studies; running again resumes")
    parser.add_argument("--seeds", type=int, default=6)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    controls(arguments.folder, arguments.seeds)
    patience(arguments.folder, arguments.seeds)
