import io
import json

import numpy as np
import pytest
import soundfile

from scaling import InputError, load_corpus
from scaling.data import split


def sound(samples, format="WAV", rate=250_000):
    soundfile.write(content := io.BytesIO(), np.asarray(samples, np.int16), rate, format=format)
    return content.getvalue()


def radio(saved, samples, datatype, captures=(0,)):
    saved("a.sigmf-data", samples.tobytes())
    meta = {"global": {"core:datatype": datatype}, "captures": [{"core:sample_start": n} for n in captures]}
    return saved("a.sigmf-meta", json.dumps(meta))


def labels(corpus):
    return np.array(corpus.alphabet, int)[corpus.read(corpus.offsets[:1], corpus.offsets[-1:])]


def test_levels_are_the_quantiles_of_the_training_split_alone(saved):
    clips = [np.random.default_rng(n).normal(0, 30 * 1.3**n, 1000).round() for n in range(20)]
    for number, clip in enumerate(clips):
        file = saved(f"clips/{number:02}.wav", sound(clip))
    corpus, samples = load_corpus(file.parent, levels=8), np.concatenate(clips)
    train = split(corpus).train
    seen = np.concatenate(
        [samples[start:stop] for start, stop in zip(train.starts, train.stops, strict=True)]
    )
    edges, shares = 2**15 * np.array(corpus.reading["quantiser"]["edges"][0]), np.arange(1, 8) / 8
    assert edges == pytest.approx(np.quantile(seen, shares), abs=1)
    assert edges != pytest.approx(np.quantile(samples, shares), abs=10)
    assert np.array_equal(labels(corpus), np.searchsorted(edges, samples))


def test_digital_silence_takes_one_level(saved):
    rng = np.random.default_rng(0)
    gated = rng.normal(0, 1000, 20_000) * (rng.random(20_000) < 0.05)
    assert len(load_corpus(saved("a.wav", sound(gated))).alphabet) == 16


def test_flac_equals_wav_and_one_channel_is_read(saved):
    stereo = np.random.default_rng(0).normal(0, 1000, (3000, 2))
    first, second = (load_corpus(saved(f"{n}.wav", sound(stereo[:, n]))).digest for n in (0, 1))
    file = saved("a.flac", sound(stereo, "FLAC"))
    assert (load_corpus(file).digest, load_corpus(file, channel=2).digest) == (first, second)


def test_frames_tell_tones_apart_above_human_hearing(saved):
    notes = np.random.default_rng(0).integers(3, size=1200)
    tones = 9000 * np.sin(2 * np.pi * (30e3 + 25e3 * notes.repeat(64)) * np.arange(64 * 1200) / 250e3)
    found = labels(load_corpus(saved("bat.wav", sound(tones)), frame=64, levels=3))
    assert len(set(found)) == len(set(zip(found, notes, strict=True))) == 3


@pytest.mark.parametrize(
    ("datatype", "kind", "zero"), [("cf32_le", "<f4", 0), ("ci16_be", ">i2", 0), ("cu8", "u1", 128)]
)
def test_iq_symbols_keep_a_constellation(saved, datatype, kind, zero):
    bits = np.random.default_rng(0).integers(2, size=(4000, 2))
    corpus = load_corpus(radio(saved, (zero + 100 * bits - 50).astype(kind), datatype, (0, 1500)), levels=4)
    assert np.array_equal(labels(corpus), bits @ [2, 1])
    assert corpus.offsets.tolist() == [0, 1500, 4000]


def test_a_changed_data_file_is_read_again(saved):
    file = radio(saved, np.arange(2000, dtype="<f4"), "rf32_le")
    assert load_corpus(file).symbols == 2000
    saved("a.sigmf-data", np.arange(3000, dtype="<f4").tobytes())
    assert load_corpus(file).symbols == 3000


def test_bad_recordings_are_refused(saved):
    def refused(file, message, **options):
        with pytest.raises(InputError, match=message):
            load_corpus(file, **options)

    saved("rates/a.wav", sound(np.arange(2000)))
    refused(saved("rates/b.wav", sound(np.arange(2000), rate=8000)).parent, "250000 Hz.*8000 Hz")
    refused(saved("a.wav", sound(np.arange(2000))), "1 channel", channel=2)
    refused(saved("a.wav", sound(np.arange(500))), "at least 1,000")
    refused(saved("a.wav", sound(np.arange(9000))[:9000]), "cut short")
    refused(saved("a.wav", "not sound"), "not a sound file")
    refused(saved("b.sigmf-data", "1234"), "no .sigmf-meta")
    refused(radio(saved, np.full(2000, np.nan, "<f4"), "rf32_le"), "not finite")
    refused(radio(saved, np.arange(4000, dtype="<f4"), "cf32_le"), "must be a square", levels=8)
    refused(radio(saved, np.arange(4000, dtype="<f4"), "nonsense"), "not a valid SigMF")
