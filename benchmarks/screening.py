"""The screen's verdict and time for every catalogue corpus of over 50k symbols, and for its three nulls."""

import time
from collections import Counter

from machine import pin, processor

if __name__ == "__main__":
    pin()
    from scaling.data import CATALOGUE, load_corpus
    from scaling.measures.screening.verdicts import screen

    screen(load_corpus("finch"))  # compiling stays off the clock
    print(f"One core of {processor()}")
    for kind in (None, "shuffled", "noise", "repeated-noise"):
        verdicts, times, gains = Counter(), [], []
        for name in (name for name, entry in CATALOGUE.items() if entry.size["symbols"] > 50_000):
            corpus, began = load_corpus(name, surrogate=kind), time.perf_counter()
            verdicts[(found := screen(corpus)).verdict] += 1
            times.append(time.perf_counter() - began)
            gains.append(found.growth[-1]["gain"])
        print(
            f"{kind or 'natural'}: {dict(verdicts)}, gains {min(gains):.2%} to {max(gains):.2%}, at most "
            f"{max(times):.1f} s",
            flush=True,
        )
