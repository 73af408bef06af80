import logging

import pytest

from scaling.runner.study_log import study_log
from scaling.study import Store


def test_the_log_keeps_the_traceback_that_ends_a_study_and_no_secret(tmp_path, monkeypatch):
    (store := Store.at(tmp_path, "logged")).create("logged")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "correct-horse")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    with pytest.raises(KeyError), study_log(store):
        with monkeypatch.context() as while_ray_runs:
            while_ray_runs.setenv("RAY_AUTH_TOKEN", "battery-staple")
            logging.getLogger("scaling.cluster").debug("false start with correct-horse")
        raise KeyError("battery-staple")
    [log] = (file.read_text() for file in tmp_path.glob("logs/*.log"))
    assert "DEBUG scaling.cluster: false start with [secret]" in log
    assert "Traceback" in log and "KeyError: '[secret]'" in log
    assert "horse" not in log and "staple" not in log
