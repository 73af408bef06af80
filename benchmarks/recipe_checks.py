"""Check that the recipe makes no plateau: at a fixed data size, a larger model must not be worse.

Prints each run's test bits and passes, and exits with 1 if a size is worse than a smaller one by over 0.02
bits. It takes about 25 minutes a corpus on one core; --largest 800k takes three.
"""

import argparse
import math
import sys

from scaling.data import load_corpus, split
from scaling.models import TransformerConfig
from scaling.parsing.sizes import parse_size
from scaling.runner.single_run import train
from scaling.training import Run, Scoring

LIMIT = 0.02
LADDERS = {
    16_000: [50_000, 200_000, 800_000, 3_200_000, 12_800_000],
    64_000: [50_000, 200_000, 800_000, 3_200_000],
    250_000: [50_000],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=["modern-english", "vulgate"])
    parser.add_argument("--largest", type=parse_size, default=math.inf)
    arguments, worst = parser.parse_args(), -math.inf
    print(
        "| corpus | distinct symbols | parameters | bits | above the best smaller size | passes |\n"
        + "|---" * 6
        + "|"
    )
    for name in arguments.corpora:
        corpus = load_corpus(name)
        for data, sizes in LADDERS.items():
            best = math.inf
            for params in (size for size in sizes if size <= arguments.largest):
                shape, scoring = TransformerConfig.of_size(params), Scoring(validation=8000, test=32_000)
                row = train(Run.plan(split(corpus), shape, unique_tokens=data, scoring=scoring), corpus)[
                    0
                ].row()
                bits, passes = row["bits_per_symbol"], row["tokens"] / data
                excess = f"{bits - best:+.3f}" if best < math.inf else ""
                print(
                    f"| {name} | {data:,} | {params:,} | {bits:.3f} | {excess} | {passes:.0f} |", flush=True
                )
                worst, best = max(worst, bits - best), min(best, bits)
    sys.exit(worst > LIMIT)


if __name__ == "__main__":
    main()
