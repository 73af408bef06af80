"""Transfer with no shared symbols: how well keys are found, what they earn, and which protocol does best."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from scaling.data import Source, split
from scaling.data.loading import load_by_character
from scaling.measures.transfer.gaps import Gap
from scaling.models.ciphers.key import MOST_ALIEN, THOROUGH, find_key
from scaling.models.ciphers.trigrams import TrigramModel
from scaling.models.compiling import keep_compiled_steps
from scaling.results.colours import colours_of
from scaling.results.keys import key_json
from scaling.results.wording import points
from scaling.runner.training import TrainRequest, train_runs
from scaling.study import Store, make_plan
from scaling.study.file import study_of

LANGUAGES = ("modern-english", "vulgate", "ukrainian", "herodotus")
CORPORA = {
    "civilization": {"civilization": {}},
    "its cipher": {"civilization": {}, "surrogate": "enciphered"},
    "shuffled": {"name": "modern-english", "surrogate": "shuffled"},
}


def keys(_: Path, seeds: int) -> None:
    """As `scaling decipher` searches, on 1k held-out symbols. The time includes counting the trigrams."""
    for name in LANGUAGES:
        corpus, right, seconds = load_by_character(Source(name=name)), [], []
        for seed in range(20):
            began, sample = time.process_time(), split(corpus).test.sample(1000, seed, 256)
            model = TrigramModel.fitted(split(corpus).training_sample(MOST_ALIEN, 0))
            entries = find_key(model, sample, seed, THOROUGH).entries()
            seconds.append(time.process_time() - began)
            right.append(key_json(entries, corpus, corpus, None)["same_name"])
        print(
            f"{name}: {np.sum(np.array(right) >= 0.95)} of 20 get 95%; median {np.median(right):.1%}, "
            f"least {min(right):.1%}; at most {max(seconds[1:]):.2f} s once compiled"
        )


def gaps(folder: Path, seeds: int) -> None:
    common = {"data": "1k", "params": "12k", "twin": False}
    tables = [{"local": "modern-english", "aliens": ["modern-english", "older-english", "shuffled"]}]
    tables += [{"local": name, "aliens": name, "controls": False} for name in ("ukrainian", "civilization")]
    _compare(folder / "gaps", seeds, [table | common for table in tables])


def protocols(folder: Path, seeds: int) -> None:
    table = {"local": "civilization", "aliens": "its cipher", "data": [250, "2k"], "params": "50k"}
    table |= dict.fromkeys(["twin", "enciphered", "controls"], False)
    for protocol in ("key", "mixed", "relabelled"):
        print(protocol)
        _compare(folder / "protocols", seeds, [table | {"protocol": protocol}])


def _compare(folder: Path, seeds: int, tables: list[dict]) -> None:
    """Trains in this process, and prints each gap on test, and at each size on validation."""
    corpora = {name: source | {"sweep": False} for name, source in CORPORA.items()}
    study = {"name": folder.name, "seeds": seeds, "scoring": {"validation": "8k", "test": "32k"}}
    plan, prepared = make_plan(study_of(study | {"corpora": corpora, "transfer": tables}))
    store = Store.at(folder, plan.name)
    with store.begin(plan, prepared):
        for local in plan.transfers:
            for run, *_ in replace(local, positive=None).runs():
                list(train_runs(store, [TrainRequest(run, keep=run.regime == "budget")]))
    records = store.records(plan)
    for local in plan.transfers:
        for alien, arm in ((one, its) for one in local.aliens for its in one.arms):
            red, blue = colours_of(records, arm)
            validated = 100 * (red.validated["accuracy"] - blue.validated["accuracy"]).mean(1)
            gap = points(Gap.between(red, blue).interval.to_json())
            print(
                f"{alien.name} for {local.name}, {arm.kind}: {gap}; on validation {validated.round(1)}",
                flush=True,
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (keys, gaps, protocols)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, help="for the runs; running again resumes")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    keep_compiled_steps()
    parts[arguments.part](arguments.folder, arguments.seeds)
