import os
import signal
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from scaling import InputError, run_study

STUDY = {
    "name": "<b>$史$",
    "seeds": 2,
    "corpora": {"<i>mine": {"path": Path("texts")}},
    "sweep": {"params": (200,), "data": 500 * 2 ** np.arange(3), "cross": None},
    "scoring": {"validation": 500, "test": 500},
    "compute": {"precision": "bfloat16"},
}


@pytest.mark.slow
def test_a_study_defined_in_python_survives_an_interrupt_and_opens_in_float32(saved, tmp_path, monkeypatch):
    saved("texts/a.txt", "".join(np.random.default_rng(0).choice(["ab ", "cd ", "abc\n"], 3000)))
    monkeypatch.chdir(tmp_path)
    before, write = set(psutil.Process().children(recursive=True)), sys.stdout.write

    def interrupt(text):
        if "[1/6]" in text:
            os.kill(os.getpid(), signal.SIGINT)
        return write(text)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sys.stdout, "write", interrupt)
        run_study(STUDY)
    assert set(psutil.Process().children(recursive=True)) <= before
    kept = {file: file.read_bytes() for file in tmp_path.glob("results/*/store/runs/*.json")}

    study = run_study(STUDY)
    assert kept and all(file.read_bytes() == content for file, content in kept.items())
    assert study.runs.unique_tokens.tolist() == [500, 500, 1000, 1000, 2000, 2000]
    model = study.model()
    assert (model.run.precision, model.network.predict(np.arange(2)).dtype) == ("bfloat16", "float32")
    assert model.score().bits_per_symbol == pytest.approx(model.run.bits_per_symbol, abs=1e-4)
    assert model.predict("ab cd a").index[0] == "b"
    assert "<i>" not in study._repr_html_()
    assert (len(study.transfers), "gap" in study.transfers) == (0, True)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (STUDY | {"seed": 1}, "unknown key seed. Did you mean 'seeds'"),
        (STUDY | {"seeds": object()}, "holds only text, numbers"),
        ({}, "name is missing"),
        ("quikstart", "Did you mean 'quickstart'"),
    ],
)
def test_a_bad_study_raises_the_commands_error(study, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run_study(study, tmp_path)
    assert not list(tmp_path.iterdir())
