"""Signals that arrive while Python is in a finaliser, as about one in a hundred does during a study."""

import signal
import subprocess
import sys

import pytest

COMMAND = """
import contextlib, signal, time
from scaling.cli import app, main
from scaling.cluster.ray_access import private_ray

class Litter:
    def __del__(self):
        {finaliser}

@app.command()
def work():
    with {context}:
        Litter()
        time.sleep({seconds})

main()
"""


def work(finaliser, context="contextlib.nullcontext()", seconds=60):
    program = COMMAND.format(finaliser=finaliser, context=context, seconds=seconds)
    return subprocess.run(
        [sys.executable, "-c", program, "work"], capture_output=True, text=True, timeout=200
    )


@pytest.mark.parametrize(
    ("name", "context", "status"),
    [("SIGINT", "contextlib.nullcontext()", 130), ("SIGTERM", "private_ray(1)", signal.SIGTERM)],
)
@pytest.mark.slow
def test_a_signal_in_a_finaliser_stops_the_command(name, context, status):
    done = work(f"signal.raise_signal(signal.{name})", context)
    assert done.returncode == status
    assert "Exception ignored" not in done.stderr


def test_another_error_in_a_finaliser_is_shown_and_stops_nothing():
    done = work("raise ValueError('torn')", seconds=0.5)
    assert done.returncode == 0
    assert "ValueError: torn" in done.stderr
