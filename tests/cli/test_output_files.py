import subprocess
import sys
import time
from random import Random

import pytest

from scaling import InputError
from scaling.cli.output_files import drafted
from scaling.cli.plots import check_plot, save_plot


def blank():
    from matplotlib.figure import Figure

    return Figure()


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_plot_replaces_only_an_earlier_plot_and_says_so(saved, tmp_path, caplog, suffix):
    caplog.set_level("INFO", "scaling")
    with pytest.raises(InputError, match="is not a plot that this command drew"):
        check_plot(saved(f"thesis.{suffix}", "my work"))
    for said in (False, True):
        check_plot(plot := tmp_path / f"plot.{suffix}")
        save_plot(blank, plot)
        assert ("in place of the last" in caplog.text) == said


def test_a_write_that_fails_leaves_the_old_file(saved, tmp_path):
    old = saved("plot.png", "old")
    with pytest.raises(InputError, match="No space left"), drafted(old) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.slow
def test_sigterm_leaves_nothing_of_a_compressed_file(saved, tmp_path):
    file = saved("noise", Random(0).randbytes(3_000_000))
    command = [sys.executable, "-m", "scaling", "compress", file, "--out", tmp_path / "packed"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while len(list(tmp_path.iterdir())) == 1 and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
        assert not process.stderr.read()
    assert process.returncode
    assert list(tmp_path.iterdir()) == [file]
