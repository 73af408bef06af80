"""CTW's redundancy on a synthetic source beside LZ78's, and its size and speed beside gzip, xz and PPMd."""

import gzip
import lzma
import time

from machine import pin, processor

TREE = {
    (1,): 0.1,
    (0, 1): 0.3,
    (0, 0): 0.85,
}  # the probabilities of a 1 after each context, the latest bit first
DRAWS = 20
TEXTS = ("modern-english", "older-english", "shakespeare")


def redundancy() -> None:
    import numpy as np

    from scaling.data import Sample
    from scaling.models.classical import LZ78, BinaryCTW

    lengths, excess = 4 ** np.arange(4, 10), {"CTW": [], "LZ78": []}
    for seed in range(DRAWS):
        bits, true = [0, 0], []
        for draw in np.random.default_rng(seed).random(lengths[-1]).tolist():
            one = TREE[(1,) if bits[-1] else (0, bits[-2])]
            bits.append(int(draw < one))
            true.append(one if bits[-1] else 1 - one)
        for name, model in {"CTW": BinaryCTW(8), "LZ78": LZ78(2)}.items():
            excess[name].append(
                np.cumsum(model.bits(Sample.of(np.array(bits[2:]))) + np.log2(true))[lengths - 1]
            )
    means = {name: np.mean(rows, 0) for name, rows in excess.items()}
    print(f"Bits above the source's own, the mean of {DRAWS} draws\nn, (k/2) log2 n, CTW, LZ78")
    for n, ours, theirs in zip(lengths, *means.values(), strict=True):
        print(f"{n:,}, {len(TREE) / 2 * np.log2(n):.1f}, {ours:.1f}, {theirs:.0f}")
    print(
        f"CTW's grows by {np.polyfit(np.log2(lengths), means['CTW'], 1)[0]:.2f} bits a doubling; k/2 is "
        f"{len(TREE) / 2}"
    )


def size_and_speed() -> None:
    import numpy as np
    import pyppmd

    from scaling.data import load_corpus
    from scaling.measures.compression.codec import compress, decompress

    corpora = map(load_corpus, TEXTS)
    text = "".join(one.decode(one.read(np.array([0]), np.array([one.symbols]))) for one in corpora).encode()
    coders = {
        "ctw": (compress, decompress),
        "gzip -9": (gzip.compress, gzip.decompress),
        "xz -9": (lambda data: lzma.compress(data, preset=9), lzma.decompress),
        "PPMd, order 6": (
            lambda data: pyppmd.compress(data, mem_size=256 << 20),
            lambda data: pyppmd.decompress(data, mem_size=256 << 20),
        ),
    }
    decompress(compress(b"compiling stays off the clock"))
    print("English\nMB, coder, bits a byte, kB/s compressing, kB/s decompressing")
    for size, names in ((1, coders), (3, ["ctw"]), (10, coders)):
        for name in names:
            data, began = text[: size * 10**6], time.perf_counter()
            packed, packed_at = coders[name][0](data), time.perf_counter()
            same, ended = coders[name][1](packed) == data, time.perf_counter()
            speeds = f"{size * 1e3 / (packed_at - began):,.0f}, {size * 1e3 / (ended - packed_at):,.0f}"
            print(
                f"{size}, {name}, {8 * len(packed) / len(data):.3f}, {speeds}{'' if same else ', WRONG'}",
                flush=True,
            )


if __name__ == "__main__":
    pin()
    print(f"One core of {processor()}")
    redundancy()
    size_and_speed()
