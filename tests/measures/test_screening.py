"""All but the catalogue's corpora are synthetic."""

import base64
import codecs
import uuid

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scaling.data import CATALOGUE, MarkovSource, Source, StepsSource, load_corpus
from scaling.measures.screening.near_repeats import edit_distances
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
        "stones.txt": "".join("○●"[byte % 2] for byte in RANDOM),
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


def received(sent, alphabet, rate, errors):
    """Through a channel that changes (c), drops (d) or inserts (i) symbols."""
    rng = np.random.default_rng(len(sent))
    fate = np.where(rng.random(len(sent)) < rate, rng.choice(list(errors), len(sent)), "")
    other = (sent + rng.integers(1, alphabet, len(sent))) % alphabet
    pairs = np.c_[np.where(fate == "c", other, sent), rng.integers(alphabet, size=len(sent))]
    return pairs[np.c_[fate != "d", fate == "i"]]


@pytest.mark.parametrize(
    ("alphabet", "period", "times", "rate", "errors"),
    [
        (2, 5, 2000, 0.05, "cdi"),
        (2, 100, 15, 0.03, "c"),
        (2, 1679, 20, 0.05, "d"),
        (2, 9000, 3, 0.03, "cdi"),
        (4, 150_000, 12, 0.05, "i"),
        (26, 2, 5000, 0.03, "cdi"),
        (26, 300, 50, 0.08, "cdi"),
        (3000, 5000, 2, 0.04, "cd"),
    ],
)
def test_a_beacon_is_repetitive_through_a_noisy_channel(saved, alphabet, period, times, rate, errors):
    message = np.random.default_rng(period).permutation(max(alphabet, period))[:period] % alphabet
    heard = received(np.tile(message, times), alphabet, rate, errors)
    text = "".join(map(chr, heard + (0x4E00 if alphabet > 26 else ord("a"))))
    assert screen(load_corpus(saved("beacon.txt", text), format="text")).verdict == "repetitive"


@pytest.mark.parametrize("page", [WORDS[:2000], RANDOM[:500].hex()], ids=["words", "hex"])
def test_a_page_is_repetitive_through_a_noisy_channel(saved, page):
    letters, sent = np.unique(list(page * 20), return_inverse=True)
    text = "".join(letters[received(sent, len(letters), 0.04, "cdi")])
    found = screen(load_corpus(saved("page.txt", text), format="text"))
    assert found.verdict == "repetitive"
    assert "with a few symbols wrong" in found.reason


def test_a_noisy_message_between_stretches_of_noise_is_repetitive(saved):
    rng = np.random.default_rng(0)
    sent = np.hstack([np.tile(rng.integers(256, size=400), (30, 1)), rng.integers(256, size=(30, 1500))])
    heard = received(sent.ravel(), 256, 0.04, "cdi").astype(np.uint8).tobytes()
    assert screen(load_corpus(saved("pulses.bin", heard), format="bytes")).verdict == "repetitive"


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=48, max_size=48))
def test_edit_distances_are_those_of_the_whole_table_within_the_band(pairs):
    (this, that), table = np.array(pairs).T, np.full((49, 49), 99)
    for i, j in np.ndindex(49, 49):
        if abs(i - j) <= 4 and i and j:
            changed = table[i - 1, j - 1] + (this[i - 1] != that[j - 1])
            table[i, j] = min(changed, table[i - 1, j] + 1, table[i, j - 1] + 1)
        elif abs(i - j) <= 4:
            table[i, j] = i + j
    assert edit_distances(this[None], that[None]) == [min(table[-1].min(), table[:, -1].min())]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (entry.size["symbols"] > 10**7))
        for name, entry in CATALOGUE.items()
        if entry.size["symbols"] > 50_000 or entry.kind != "text"
    ],
)
def test_every_natural_corpus_is_structured(mirrored, name):
    mirrored(name)
    assert screen(load_corpus(name)).verdict == "structured"


@pytest.mark.parametrize("name", ["akkadian", "finch-b2", "finch-audio", "humpback-brazil", "mitochondria"])
def test_nulls_are_noise_or_repetitive(mirror, name):
    verdicts = [
        screen(load_corpus(name, surrogate=kind)).verdict for kind in ("shuffled", "noise", "repeated-noise")
    ]
    assert verdicts == ["noise", "noise", "repetitive"]
