import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scaling import InputError
from scaling.data import Sample, split
from scaling.measures.compression.codec import Codec, compress, decompress
from scaling.models import TransformerConfig
from scaling.models.classical import CTW, state
from scaling.models.predictor import follow
from scaling.runner.single_run import train
from scaling.training import Run

NAMES = ["ctw", "ctw:0", "binary-ctw", "markov", "lz78", "solomonoff:12"]
TEXT = b"So the whale sang the same song again, and the same song came back.\n"
STORED = [
    "8943495601056374773a36000000255bc0003a9c812f7fac5ab94c7a35af4ac6e8941c4e9c320318bb7fcb611954a78167ed",
    "89434956010d62696e6172792d6374773a3438000000255bc0003a9c812f7f4b6767edb04ee97e0e"
    "2190db3845285e8d688c2606961e02a6555234961e094d522ef49d99",
    "8943495601086d61726b6f763a33000000255bc0003a9c812f7fac695e278ffece0a3f88e851325d"
    "bfcb3dac6165c7080b93a05a",
    "8943495601046c7a3738000000255bc0003a9c812f7fac4b1c6dbab2f98e8848b7f0aed6366cecb78d0a892e14e02035f50ea1",
    "89434956010d736f6c6f6d6f6e6f66663a3132000000255bc0003a9c812f7f45a9bad9cf1cb1a370"
    "9495435acbcb5843b15a5a3d8c11666500fe67cb1c7386f0a3c88016778d6a0066",
]
FILES = st.binary(max_size=60) | st.builds(
    bytes.__mul__, st.binary(min_size=1, max_size=5), st.integers(1, 40)
)


@pytest.fixture(scope="module")
def codecs(make_text):
    corpus = make_text(*(f"{TEXT.decode()} {number}" for number in range(99)))
    network = train(Run.plan(split(corpus), TransformerConfig.of_size(800), tokens=100_000), corpus)[1]
    frozen = Codec("mine", CTW(256).trained(Sample.of(np.frombuffer(TEXT, np.uint8))))
    return {"checkpoint": Codec.of_checkpoint("0" * 20, "1", network, corpus), "frozen": frozen} | {
        name: Codec.named(name) for name in NAMES
    }


@pytest.mark.parametrize("name", [*NAMES, "checkpoint", "frozen"])
@settings(max_examples=15)
@given(data=FILES)
@example(data=b"")
@example(data=b"\xff")
@example(data=TEXT)
def test_every_predictor_round_trips_within_two_bytes_of_its_own_length(codecs, name, data):
    codec = codecs[name]
    packed, follower, bits = compress(data, codec), follow(codec.predictor), 0
    assert decompress(packed, codec) == data
    for symbol in codec.symbols(data).tolist():
        bits -= np.log2(follower.probabilities()[symbol])
        follower.see(symbol)
    assert abs(len(packed) - (22 + len(codec.name)) - bits / 8) <= 2


@pytest.mark.parametrize("name", ["ctw", "binary-ctw:9", "lz78"])
def test_a_file_of_many_chunks_round_trips_through_a_full_table(monkeypatch, name):
    monkeypatch.setattr(state, "MOST_BYTES", 100_000)
    data = np.random.default_rng(0).bytes(20_000) + bytes(20_000) + TEXT * 300
    assert decompress(compress(data, name)) == data


@pytest.mark.parametrize("stored", STORED)
def test_files_of_format_1_open(stored):
    assert decompress(bytes.fromhex(stored)) == TEXT[:37]


def test_any_changed_or_lost_byte_is_an_error():
    packed = compress(TEXT)
    for place in range(len(packed)):
        for damaged in (packed[:place], packed[:place] + bytes([packed[place] ^ 4]) + packed[place + 1 :]):
            with pytest.raises(InputError, match=r"damaged|not a file"):
                decompress(damaged)
    newer = packed[:4] + b"\x02" + packed[5:-4]
    with pytest.raises(InputError, match="Upgrade"):
        decompress(newer + zlib.crc32(newer).to_bytes(4))


def test_another_model_or_other_arithmetic_is_an_error(codecs):
    packed = compress(TEXT, codec := codecs["checkpoint"])
    assert len(packed) < len(compress(TEXT))
    for other in (None, codecs["ctw"], replace(codec, name="checkpoint:other")):
        with pytest.raises(InputError, match="Give that model"):
            decompress(packed, other)

    class Drifting:
        def predict(self, history):
            return codec.predictor.predict(history) * (1 + 1e-4 * (np.arange(256) % 3))

    with pytest.raises(InputError, match="arithmetic differs"):
        decompress(compress(TEXT[::-1], codec), replace(codec, predictor=Drifting()))


def test_gettysburg_costs_what_is_published(mirror):
    data, codec = next(mirror.glob("fumin/ctw/*/gettysburg.txt")).read_bytes(), Codec.named("binary-ctw:48")
    assert codec.predictor.bits(Sample.of(codec.symbols(data))).sum() == pytest.approx(6108.5, abs=0.05)
    assert len(compress(data)) < 772


@pytest.mark.parametrize(("name", "published"), [("bib", 1.825), ("paper1", 2.290), ("paper2", 2.232)])
def test_calgary_is_within_five_percent_of_what_is_published(mirror, name, published):
    data = next(mirror.glob(f"*/*/*/calgary/{name}")).read_bytes()
    assert 8 * len(compress(data)) / len(data) == pytest.approx(published, rel=0.05)


@pytest.mark.slow
def test_the_commands_with_a_checkpoint(scaling, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"".join(TEXT + b"%d" % number for number in range(99)))
    (tmp_path / "b.bin").write_bytes(data := TEXT * 3 + b"\0\xfe")
    run = lambda line, **options: scaling(*line.split(), cwd=tmp_path, **options)  # noqa: E731
    (tmp_path / "b.bin").chmod(0o600)
    run("train a.txt --params 800 --tokens 100k --out model")
    assert json.loads(run("compress b.bin -o b.civ --with model --json").stdout)["compressed"] < 120
    assert "Give that model" in run("decompress b.civ -o back", status=2).stderr
    assert "exists already" in run("decompress b.civ -o a.txt --with model", status=2).stderr
    assert not (tmp_path / "back").exists()
    run("decompress b.civ -o back --with model")
    assert (tmp_path / "back").read_bytes() == data
    assert (tmp_path / "back").stat().st_mode & 0o777 == 0o600
