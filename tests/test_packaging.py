import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def test_a_built_wheel_runs_a_built_in_study_outside_the_checkout(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([*install, Path(__file__).parents[1]], check=True, capture_output=True)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "text": True}
    origin = subprocess.check_output(
        [sys.executable, "-c", "import scaling; print(scaling.__file__)"], **options
    )
    assert origin.startswith(str(tmp_path))

    results = json.loads(
        subprocess.check_output([tmp_path / "site/bin/scaling", "run", "smoke", "--json"], **options)
    )
    assert results["runs"]["finished"] == 24
    chain = results["corpora"]["chain"]
    assert abs(chain["best"]["bits_per_symbol"]["estimate"] / chain["about"]["entropy_rate"] - 1) < 0.05
    assert (tmp_path / "results/smoke/report.html").exists()
