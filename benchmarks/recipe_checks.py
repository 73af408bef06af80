"""Two faults that a recipe must not have. Run it after changing one; it exits with 1 if either shows."""

import sys

from scaling.data import load_corpus, split
from scaling.models import TransformerConfig
from scaling.runner.single_run import train
from scaling.training import Run, Scoring, Tuning


def bits(name: str, params: int, symbols: int, **tuning: float) -> float:
    corpus, scoring = load_corpus(name), Scoring(validation=2000, test=32_000)
    shape = TransformerConfig.of_size(params)
    run = Run.plan(split(corpus), shape, unique_tokens=symbols, scoring=scoring, tuning=Tuning(**tuning))
    return train(run, corpus)[0].row()["bits_per_symbol"]


def main() -> None:
    checks = [
        (
            "200k parameters over 50k, on 16k symbols",
            bits("modern-english", 200_000, 16_000) - bits("modern-english", 50_000, 16_000),
            0.1,
        ),
        (
            "the rule's weight decay over half of it, with many steps in a pass",
            bits("older-english", 50_000, 64_000)
            - bits("older-english", 50_000, 64_000, weight_decay_scale=0.5),
            0.05,
        ),
    ]
    for name, excess, limit in checks:
        print(f"{name}: {excess:+.3f} bits, where the limit is {limit}")
    sys.exit(any(excess >= limit for _, excess, limit in checks))


if __name__ == "__main__":
    main()
