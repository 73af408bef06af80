"""Symbols a second and utilisation on JAX's default device, from 100k to 100M parameters. It needs no Ray.

Each line is measured in a process of its own, through the real trainer and on synthetic data, and is left
out if it would pass the deadline. Utilisation is model FLOPs over the device's best matmul rate in the same
run, and over its datasheet's rate where that is known. Set --profile for a trace of each line.
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

SIZES = (100_000, 100_000_000, 1_000_000, 10_000_000)  # the two with aims come first
PACKED = {100_000: 64, 1_000_000: 16}
DATASHEET = {
    "H100 80GB HBM3": 989e12,
    "H200": 989e12,
    "A100": 312e12,
    "TPU v5 lite": 197e12,
    "TPU v6 lite": 918e12,
}
DEADLINE, MOST_FOR_A_LINE, TIMED_SECONDS = 460, 110, 3
ALPHABET, SYMBOLS_IN_A_CPU_STEP = 96, 1024


def matmul_rate() -> dict:
    import jax

    on_cpu = jax.default_backend() == "cpu"
    size, times = 2048 if on_cpu else 8192, []
    matrix = jax.random.normal(jax.random.key(0), (size, size), "float32" if on_cpu else "bfloat16")
    for _ in range(10):
        began = time.perf_counter()
        (matrix @ matrix).block_until_ready()
        times.append(time.perf_counter() - began)
    return {"device": jax.devices()[0].device_kind, "rate": 2 * size**3 / min(times), "jax": jax.__version__}


def ours(params: int, width: int, profile: str | None) -> dict:
    import jax

    from scaling.data import MarkovSource, Source, load_corpus, split
    from scaling.models import Shape
    from scaling.training import Run, Scoring
    from scaling.training.devices import Devices
    from scaling.training.loop import Job
    from scaling.training.packs import train_pack

    on_cpu = jax.default_backend() == "cpu"
    corpus = load_corpus(Source(markov=MarkovSource(order=1, alphabet=ALPHABET, symbols=500_000)))
    shape = Shape.of_size(params, 64 if params in PACKED else 512)
    run = Run.plan(split(corpus), shape, tokens=20 * params, scoring=Scoring(validation=100, test=100))
    batch = min(run.recipe.batch, SYMBOLS_IN_A_CPU_STEP // shape.context) if on_cpu else run.recipe.batch
    run = replace(run, recipe=replace(run.recipe, batch=batch)).in_precision(
        "float32" if on_cpu else "bfloat16"
    )

    def train(steps: int) -> list:
        jobs = [
            Job(replace(run, seed=seed, recipe=replace(run.recipe, steps=steps)), corpus)
            for seed in range(width)
        ]
        return [trained.record for trained in train_pack(jobs, Devices(), width)]

    first = 1 if on_cpu else 16
    records = train(first)
    if (times := round(TIMED_SECONDS / sum(record.train_seconds for record in records))) > 1 or profile:
        with jax.profiler.trace(f"{profile}/{params}x{width}") if profile else nullcontext():
            records = train(first * max(1, times))
    speed = sum(record.tokens for record in records) / sum(record.train_seconds for record in records)
    facts = {
        "speed": speed,
        "flops": shape.flops_per_token(ALPHABET),
        "attention": records[0].environment["attention"],
    }
    return facts | {"model": vars(shape) | {"batch": batch, "alphabet": ALPHABET}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--profile", help="a folder for traces")
    parser.add_argument("--line", nargs=2, type=int, help=argparse.SUPPRESS)
    arguments, ends = parser.parse_args(), time.monotonic() + DEADLINE
    if arguments.line:
        print(json.dumps(ours(*arguments.line, arguments.profile) if arguments.line[0] else matmul_rate()))
        return

    def measure(*command: object) -> dict | None:
        limit = min(MOST_FOR_A_LINE, ends - time.monotonic())
        try:
            done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, timeout=max(limit, 0.01))
        except subprocess.TimeoutExpired:
            print("  (out of time)")
            return None
        return None if done.returncode else json.loads(done.stdout)

    me = [
        sys.executable,
        __file__,
        *(["--profile", arguments.profile] if arguments.profile else []),
        "--line",
    ]
    device = measure(*me, 0, 0) or sys.exit("JAX does not run here.")
    datasheet = next((rate for name, rate in DATASHEET.items() if name in device["device"]), None)
    print(f"{device['device']}, JAX {device['jax']}: best matmul {device['rate'] / 1e12:.3g} TFLOP/s")

    def show(name: str, speed: float, flops: int, beside: float | None) -> None:
        shares = f"{speed * flops / device['rate']:.1%} of the matmul rate"
        shares += f", {speed * flops / datasheet:.1%} of the datasheet's" if datasheet else ""
        print(
            f"{name}: {speed:,.0f} symbols/s, "
            f"{shares}{f', {speed / beside:.2f} times ours alone' if beside else ''}",
            flush=True,
        )

    alone = {}
    for params in SIZES:
        if line := measure(*me, params, 1):
            alone[params] = line
            show(f"{params:,}, {line['attention']} attention", line["speed"], line["flops"], None)
            width = 8 if device["device"] == "cpu" else PACKED.get(params)
            if params in PACKED and (packed := measure(*me, params, width)):
                show(f"{params:,} in a pack of {width}", packed["speed"], line["flops"], line["speed"])
    if subprocess.run([arguments.peer_python, "-c", "import torch"], capture_output=True).returncode:
        print("PyTorch is not installed, so there is no peer.")
        return
    for params, line in alone.items():
        if peer := measure(
            arguments.peer_python, Path(__file__).with_name("accelerator_peer.py"), json.dumps(line["model"])
        ):
            show(f"{params:,} in {peer['name']}", peer["speed"], line["flops"], line["speed"])


if __name__ == "__main__":
    main()
