"""An MP3 gives the samples that it holds, whatever its header says. The sound is synthetic."""

import io

import numpy as np
import pytest
import soundfile

from scaling import load_corpus

SAMPLES, FRAME = 320_000, 1152


@pytest.fixture(scope="module")
def mp3():
    """Loud and then plain, so that the first frame is no guide to the size of the others."""
    sound = np.r_[
        np.random.default_rng(0).normal(0, 0.2, 20_000), 0.2 * np.sin(np.arange(SAMPLES - 20_000) / 9)
    ]
    soundfile.write(
        content := io.BytesIO(), sound, 32_000, format="MP3", bitrate_mode="VARIABLE", compression_level=0.3
    )
    return content.getvalue()


def test_an_mp3_gives_the_symbols_of_its_wav(saved, mp3):
    soundfile.write(
        wav := io.BytesIO(), *soundfile.read(io.BytesIO(mp3), dtype="float32"), "FLOAT", format="WAV"
    )
    assert load_corpus(saved("a.mp3", mp3)).digest == load_corpus(saved("a.wav", wav.getvalue())).digest


def test_one_that_is_cut_short_gives_what_is_left(saved, mp3, caplog):
    file = saved("a.mp3", mp3[: len(mp3) // 2])
    assert load_corpus(file).symbols == len(soundfile.read(file)[0]) < SAMPLES / 2
    assert caplog.text.count("cut short") == 1


@pytest.mark.parametrize("tag", [b"", b"ID3\3\0\0\0\0\1\0" + bytes(128)])
def test_one_without_a_xing_header_is_read_to_its_end(saved, mp3, tag):
    frames = tag + mp3[mp3.index(b"\xff\xfb", mp3.index(b"Xing")) :]
    assert load_corpus(saved("a.mp3", frames)).symbols == pytest.approx(SAMPLES, abs=2 * FRAME)
    assert load_corpus(saved("b.mp3", frames[:-300])).symbols == pytest.approx(SAMPLES, abs=5 * FRAME)
