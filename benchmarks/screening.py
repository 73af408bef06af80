"""The screen's verdicts on the catalogue's corpora, on their three nulls, and on synthetic noisy beacons."""

import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

from machine import pin, processor

pin()


def beacons() -> None:
    """A random message over and over, with each symbol changed, dropped or doubled at the same rate."""
    import numpy as np

    from scaling.data import load_corpus
    from scaling.measures.screening.verdicts import screen

    rng, shapes = np.random.default_rng(0), [(7, 3000), (100, 30), (1679, 30), (20_000, 3), (300_000, 12)]
    for rate in (0.01, 0.05, 0.08):
        missed, cases = [], list(product((2, 4, 256), shapes, ("changed", "all three")))
        for alphabet, (period, times), errors in cases:
            sent = np.tile(np.resize(rng.permutation(max(alphabet, period)) % alphabet, period), times)
            fate = np.where(
                rng.random(len(sent)) < rate, rng.integers(1, 2 if errors == "changed" else 4, len(sent)), 0
            )
            heard = np.where(fate == 1, (sent + rng.integers(1, alphabet, len(sent))) % alphabet, sent)
            with tempfile.NamedTemporaryFile() as file:
                Path(file.name).write_bytes(heard.repeat(np.array([1, 1, 0, 2])[fate]).astype("u1").tobytes())
                if (verdict := screen(load_corpus(file.name, format="bytes")).verdict) != "repetitive":
                    missed.append((alphabet, period, times, errors, verdict))
        print(
            f"{rate:.0%} wrong: {len(cases) - len(missed)} of {len(cases)} repetitive; missed {missed}",
            flush=True,
        )


def catalogue() -> None:
    from scaling.data import CATALOGUE, load_corpus
    from scaling.measures.screening.verdicts import screen

    screen(load_corpus("finch"))  # compiling stays off the clock
    for kind in (None, "shuffled", "noise", "repeated-noise"):
        verdicts, times, gains = Counter(), [], []
        for name in (name for name, entry in CATALOGUE.items() if 50_000 < entry.size["symbols"] < 10**7):
            corpus, began = load_corpus(name, surrogate=kind), time.perf_counter()
            verdicts[(found := screen(corpus)).verdict] += 1
            times.append(time.perf_counter() - began)
            gains.append(found.growth[-1]["gain"])
        print(
            f"{kind or 'natural'}: {dict(verdicts)}, gains {min(gains):.2%} to {max(gains):.2%}, at most "
            f"{max(times):.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    print(f"One core of {processor()}")
    catalogue()
    beacons()
