"""All but the catalogue's corpora are synthetic."""

import base64
import codecs
import uuid

import numpy as np
import pytest

from scaling.data import CATALOGUE, MarkovSource, Source, StepsSource, load_corpus
from scaling.measures.screening.verdicts import screen

RNG = np.random.default_rng(0)
RANDOM = RNG.bytes(60_000)
WORDS = " ".join(RNG.choice(["sun", "moon", "star", "comet", "dust", "orbit", "far"], 5000))


def lines(parts):
    return "\n".join(parts) + "\n"


def mutated(block, times, share):
    symbols = np.tile(np.frombuffer(block, np.uint8), times)
    return np.where(RNG.random(len(symbols)) < share, RNG.permutation(symbols), symbols).tobytes()


CASES = {
    "noise": {
        "bytes.bin": RANDOM,
        "biased.txt": "".join(RNG.choice(list("abc"), 100_000, p=[0.9, 0.08, 0.02])),
        "very-biased.txt": "".join(RNG.choice(list("01"), 200_000, p=[0.995, 0.005])),
        "greek.txt": "".join(RNG.choice(list("βδλπ中文字a"), 60_000)),
        "hex.txt": RANDOM.hex(),
        "wrapped-hex.txt": RANDOM.hex("\n", 30),
        "spaced-hex.txt": lines(RANDOM[n : n + 16].hex(" ").upper() for n in range(0, 60_000, 16)),
        "c-array.txt": lines(
            ", ".join(f"0x{byte:02x}" for byte in RANDOM[n : n + 12]) for n in range(0, 60_000, 12)
        ),
        "uuids.txt": lines(str(uuid.UUID(bytes=RANDOM[n : n + 16])) for n in range(0, 60_000, 16)),
        "base64.txt": base64.b64encode(RANDOM),
        "mime.txt": codecs.encode(RANDOM, "base64").replace(b"\n", b"\r\n"),
        "tokens.txt": lines(
            base64.urlsafe_b64encode(RANDOM[n : n + 16]).decode() for n in range(0, 60_000, 16)
        ),
        "biased-hex.txt": bytes(RNG.geometric(0.03, 40_000).clip(max=255).tolist()).hex(),
        "base32.txt": base64.b32encode(RANDOM),
        "coins.txt": lines(RNG.choice(["heads", "tails"], 5000)),
        "dice.txt": " ".join(RNG.choice(list("123456"), 50_000)),
        "integers.txt": lines(map(str, RANDOM)),
        "measurements.txt": lines(["volts", *(f"{value:.5f}" for value in RNG.normal(size=30_000))]),
        "short-hex.txt": RANDOM[:1200].hex(" "),
    },
    "repetitive": {
        **{
            f"period-{period}.bin": RANDOM[:period] * (120_000 // period) for period in (1, 2, 7, 300, 60_000)
        },
        "beyond-any-window.bin": RNG.bytes(9_000_000) * 2,
        "once-and-a-bit.bin": RANDOM + RANDOM[:9000],
        "mutated.bin": mutated(RANDOM[:500], 200, 0.02),
        "repeated-base64.txt": codecs.encode(RANDOM[:1000] * 100, "base64"),
        "long-period-base64.txt": codecs.encode(RANDOM[:50_000] * 3, "base64"),
        "long-period-hex.txt": (RANDOM[:59_999] * 2).hex("\n", 8),
        "one-odd.txt": "a" * 50_000 + "\n",
        "one-page.txt": WORDS[:3000] * 50,
    },
    "structured": {
        "words.txt": WORDS,
        "words-twice.txt": WORDS * 2,
        "words-in-hex.txt": WORDS.encode().hex(" "),
        "words-in-base64.txt": codecs.encode(WORDS.encode(), "base64"),
        **{
            f"switching-{probabilities}.txt": "".join(
                map(str, np.cumsum(RNG.random(100_000) < probabilities) % 2)
            )
            for probabilities in (0.1, 0.05)
        },
        "wandering.txt": lines(f"{value:.3f}" for value in RNG.normal(size=9000).cumsum() % 9),
        "morse.txt": " ".join(RNG.choice([".-", "-...", "-.-.", "...", "---"], 5000)),
    },
    "undetermined": {"tiny.bin": RANDOM[:300], "two.txt": "ab"},
}


@pytest.mark.parametrize(
    ("verdict", "name"), [(verdict, name) for verdict in CASES for name in CASES[verdict]]
)
def test_a_file_gets_its_verdict(saved, verdict, name):
    assert screen(load_corpus(saved(name, CASES[verdict][name]))).verdict == verdict


@pytest.mark.parametrize(
    "planted", [{"markov": MarkovSource(order=4, symbols=60_000)}, {"steps": StepsSource(symbols=60_000)}]
)
def test_planted_sources_are_structured_and_the_gain_grows(planted):
    found = screen(load_corpus(Source(**planted)))
    assert found.verdict == "structured"
    assert found.growth[0]["gain"] < found.growth[-1]["gain"]


@pytest.mark.parametrize(
    "name", [name for name, entry in CATALOGUE.items() if entry.size["symbols"] > 50_000]
)
def test_every_large_natural_corpus_is_structured(mirror, name):
    assert screen(load_corpus(name)).verdict == "structured"


@pytest.mark.parametrize("name", ["akkadian", "finch-b2", "finch-audio", "humpback-brazil", "mitochondria"])
def test_nulls_are_noise_or_repetitive(mirror, name):
    verdicts = [
        screen(load_corpus(name, surrogate=kind)).verdict for kind in ("shuffled", "noise", "repeated-noise")
    ]
    assert verdicts == ["noise", "noise", "repetitive"]
