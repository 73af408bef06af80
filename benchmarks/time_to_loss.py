"""Time to reach a peer's final held-out loss on 1 MB of Shakespeare, on one core.

The peer is benchmarks/peer.py. Both sides train on the same symbols and are scored on the same held-out
ones. Ours is `scaling train` with the default recipe and an empty compile cache, at rising budgets until
the worst of three seeds is as good as the peer.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from machine import pin, processor

BUDGETS = ("200k", "250k", "300k", "350k", "400k", "500k", "700k", "1M", "2M")
SEEDS = range(3)


def timed(command: list[str], **environment: str) -> dict:
    began = time.perf_counter()
    output = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output) | {"process_seconds": time.perf_counter() - began}


def write_data(text: Path, arrays: Path) -> None:
    import numpy as np

    from scaling.data import load_corpus, split
    from scaling.training import Scoring

    plays = load_corpus("shakespeare")
    text.write_bytes(plays.decode(plays.read(np.array([0]), np.array([1_000_000]))).encode())
    corpus = load_corpus(str(text))
    splits = split(corpus)
    train, test = splits.training_sample(corpus.symbols, 0), splits.test_sample(Scoring().test)
    np.savez(arrays, train=train.symbols, test=test.symbols, alphabet=len(corpus.alphabet))


def ours(text: Path, params: str, tokens: str, seed: int) -> dict:
    options = ["--params", params, "--tokens", tokens, "--seed", str(seed), "--json"]
    with tempfile.TemporaryDirectory() as empty:
        run = timed([sys.executable, "-m", "scaling", "train", str(text), *options], SCALING_CACHE=empty)
    return run | {"nats": run["bits_per_symbol"] * math.log(2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with the peer group")
    parser.add_argument("--params", default="30k", help="the size of our model")
    arguments = parser.parse_args()
    pin()
    print(f"One core of {processor()}")
    with tempfile.TemporaryDirectory() as folder:
        text, arrays = Path(folder, "shakespeare.txt"), Path(folder, "shakespeare.npz")
        write_data(text, arrays)
        peer = timed([arguments.peer_python, str(Path(__file__).with_name("peer.py")), str(arrays)])
        print(f"peer ({peer['versions']}): {peer['nats']:.3f} nats in {peer['seconds']:.1f} s", flush=True)
        for tokens in BUDGETS:
            runs = []
            for seed in SEEDS:
                runs.append(ours(text, arguments.params, tokens, seed))
                print(f"ours, {tokens} symbols, seed {seed}: {runs[-1]['nats']:.3f} nats", flush=True)
                if runs[-1]["nats"] > peer["nats"]:
                    break
            else:
                break
        else:
            sys.exit("No budget reached the peer's loss.")
    for clock, words in [
        ("seconds", "building, compiling, training and scoring"),
        ("process_seconds", "the whole process, imports too"),
    ]:
        median = statistics.median(run[clock] for run in runs)
        print(f"{words}: {peer[clock]:.1f} s against {median:.1f} s, {peer[clock] / median:.1f} times sooner")


if __name__ == "__main__":
    main()
