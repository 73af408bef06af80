"""The time for one built-in agent's score to within 0.5, beside the plain Python interpreter of the tests.

Ours is the whole command, from an empty compile cache and from a full one. The peer plays a random part of
the same programs, and gives a part of the pool its trials; its times are scaled to all of them. It is spared
starting up, drawing programs, and the trials of those that are dropped.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from machine import processor

from scaling.data.synthetic.bf_programs import pool
from scaling.measures.achievement.learners import LEARNERS, Learner
from scaling.measures.achievement.universal import Horizon, measure, play, seeds_of

sys.path.append(str(Path(__file__).parents[1] / "tests/references"))
import plain_bf

AGENT, PART, TRIAL_CYCLES = "q-lambda", 600, 2 * 100 + 5 * 12


def command(cache: str) -> float:
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "scaling", "agents", AGENT, "--json"],
        env=os.environ | {"SCALING_CACHE": cache},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - began


if __name__ == "__main__":
    print(f"{len(os.sched_getaffinity(0))} cores of {processor()}")
    with tempfile.TemporaryDirectory() as empty:
        cold, warm = command(empty), command(empty)
    trials, actor = [], Learner(LEARNERS[AGENT])
    found = measure(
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
    programs, began = pool(PART, 0).programs, time.perf_counter()
    for machine in (plain_bf.Machine(program, 0) for program in programs):
        for action in random.choices(range(5), k=TRIAL_CYCLES):
            machine.cycle(action)
    whole = plain + (time.perf_counter() - began) * found[AGENT]["pool"]["kept"] / PART
    print(f"Playing {len(trials):,} programs: {playing:.1f} s against {plain:.0f} s")
    print(f"that is {plain / playing:.0f} times less")
    for name, seconds in {"the whole command": warm, "and compiling too": cold}.items():
        print(f"{name}: {seconds:.1f} s against {whole:.0f} s, {whole / seconds:.0f} times less")
