"""The quick start's time and peak memory from an empty cache, and its time when run again."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil
from machine import processor


def measure(command: list[str], cache: str) -> str:
    """Memory is the resident size summed over all processes, so shared pages count more than once."""
    began, peak = time.perf_counter(), 0
    driver = psutil.Popen(command, env=os.environ | {"SCALING_CACHE": cache}, stderr=subprocess.DEVNULL)
    while driver.poll() is None:
        with suppress(psutil.NoSuchProcess):
            processes = [driver, *driver.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in processes))
        time.sleep(0.25)
    if driver.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return f"{time.perf_counter() - began:.0f} s, at most {peak / 1e9:.1f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", help="a new folder in which to keep the study")
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "scaling", "run", "quickstart", "--out", out or f"{cache}/study"]
        first, again = measure(command, cache), measure(command, cache)
    print(f"{len(os.sched_getaffinity(0))} cores of {processor()}\nfirst: {first}\nagain: {again}")


if __name__ == "__main__":
    main()
