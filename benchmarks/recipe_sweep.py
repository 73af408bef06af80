"""Check the recipe's rule: scale each of its settings down and up, and see what validation would gain.

Prints a Markdown table of validation bits per symbol, as the mean of the seeds. A negative change is a gain.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import product

from machine import pin

# corpus, parameters, distinct symbols, and symbols seen (None to train until converged)
CELLS = [
    ("finch", 50, None, None),
    ("finch", 3_000, None, None),
    ("genome", 12_000, 64_000, None),
    ("modern-english", 200, 16_000, None),
    ("modern-english", 3_000, 16_000, None),
    ("modern-english", 12_000, 1_000, None),
    ("modern-english", 50_000, 16_000, None),
    ("modern-english", 200_000, 16_000, None),
    ("older-english", 50_000, 64_000, None),
    ("vulgate", 800, 256_000, None),
    ("vulgate", 12_000, 64_000, None),
    ("shakespeare", 800, None, 2_000_000),
    ("shakespeare", 30_000, None, 300_000),
    ("shakespeare", 300_000, None, 500_000),
]
CHANGES = {
    "rule": {},
    "rate / 3": {"learning_rate_scale": 1 / 3},
    "rate x 3": {"learning_rate_scale": 3.0},
    "decay / 3": {"weight_decay_scale": 1 / 3},
    "decay x 3": {"weight_decay_scale": 3.0},
    "batch / 2": {"batch_scale": 0.5},
    "batch x 2": {"batch_scale": 2.0},
    "patience x 2": {"patience_scale": 2.0},
}


def start_worker(cores: multiprocessing.Queue) -> None:
    pin(cores.get())
    from scaling.models.compiling import keep_compiled_steps

    keep_compiled_steps()


def validation_bits(job: tuple) -> float:
    from scaling.data import load_corpus, split
    from scaling.models import TransformerConfig
    from scaling.runner.single_run import train
    from scaling.training import Run, Scoring, Tuning

    (name, params, unique_tokens, tokens), change, seed = job
    corpus = load_corpus(name)
    options = {"seed": seed, "tuning": Tuning(**change), "scoring": Scoring(test=100)}
    run = Run.plan(
        split(corpus),
        TransformerConfig.of_size(params),
        unique_tokens=unique_tokens,
        tokens=tokens,
        **options,
    )
    return min((bits for _, bits in train(run, corpus)[0].validation), default=float("nan"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    cores = context.Queue()
    for core in range(arguments.workers):
        cores.put(core)
    print("| corpus | parameters | distinct symbols | symbols seen | " + " | ".join(CHANGES) + " |")
    print("|---" * (4 + len(CHANGES)) + "|")
    with ProcessPoolExecutor(arguments.workers, context, start_worker, (cores,)) as pool:
        bits = pool.map(validation_bits, product(CELLS, CHANGES.values(), range(arguments.seeds)))
        for name, params, unique_tokens, tokens in CELLS:
            rule, *others = (
                sum(next(bits) for _ in range(arguments.seeds)) / arguments.seeds for _ in CHANGES
            )
            sizes = [f"{params:,}", f"{unique_tokens:,}" if unique_tokens else "all"]
            cells = [name, *sizes, f"{tokens:,}" if tokens else "converged", f"{rule:.3f}"]
            print(
                "| " + " | ".join([*cells, *(f"{other - rule:+.3f}" for other in others)]) + " |", flush=True
            )


if __name__ == "__main__":
    main()
