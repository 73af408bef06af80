"""The time for one built-in agent's score to within 0.5, beside the plain Python interpreter of the tests.

Ours is the whole command, from an empty compile cache and from a full one. The peer plays a random part of
the same programs; its time is scaled to all of them, and it is spared drawing and sorting the pool.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from machine import processor

from scaling.measures.achievement.learners import LEARNERS, Learner
from scaling.measures.achievement.universal import Horizon, measure, play, seeds_of

sys.path.append(str(Path(__file__).parents[1] / "tests/references"))
import plain_bf

AGENT, PART = "q-lambda", 600


def command(cache: str) -> float:
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "scaling", "agents", AGENT, "--json"],
        env=os.environ | {"SCALING_CACHE": cache},
        capture_output=True,
        check=True,
    )
    print(json.loads(done.stdout)[AGENT] | {"seconds": (seconds := time.perf_counter() - began)})
    return seconds


if __name__ == "__main__":
    print(f"{len(os.sched_getaffinity(0))} cores of {processor()}")
    with tempfile.TemporaryDirectory() as empty:
        cold, warm = command(empty), command(empty)
    trials, actor = [], Learner(LEARNERS[AGENT])
    measure(
        [AGENT],
        lambda new: trials.extend(new[AGENT]) or {AGENT: list(play(actor, new[AGENT], Horizon()))},
        0.5,
    )
    began = time.perf_counter()
    list(play(actor, trials, Horizon()))
    playing, began = time.perf_counter() - began, time.perf_counter()
    for program, seed in random.Random(0).sample(trials, PART):
        plain_bf.score(AGENT, program, seeds_of(seed), 1000)
    plain = (time.perf_counter() - began) * len(trials) / PART
    print(f"plain Python: {plain:.0f} s for the {len(trials):,} programs")
    for name, seconds in {
        "playing them": playing,
        "the command": warm,
        "the command, compiling too": cold,
    }.items():
        print(f"{name}: {seconds:.1f} s, {plain / seconds:.0f} times less")
