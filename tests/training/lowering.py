"""Run by test_lowering.py: lowers the built-in studies' programs for CUDA and for TPU, on virtual CPU
devices.

The kernels are the real ones. Only the look-ups of the chip and of cuDNN's version are stood in for.
"""

import json
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import jax
from jax._src.cudnn import fused_attention_stablehlo as cudnn

from scaling.models import TransformerConfig, attention
from scaling.models.kernel_choice import fused_kernels, wants_fused_kernel
from scaling.study import make_plan, read_study
from scaling.study.plan import Planner
from scaling.training import Run
from scaling.training.layout import layouts
from scaling.training.population.devices import Devices
from scaling.training.population.programs import program_names, trace
from scaling.training.population.state import PopulationConfig

LOWERING = {"gpu": "cuda", "tpu": "tpu"}
KERNEL_CALLS = {"cudnn": "cudnn$fmha", "cudnn-masked": "cudnn$fmha", "pallas": "tpu_custom_call"}


def alphabets_of(name):
    study = read_study(name)
    if name != "cluster":
        plan, _ = make_plan(study)
        return {run.in_precision("bfloat16"): plan.alphabet(run) for run in plan.runs()}
    # Its corpora are the user's own, so these stand for two billion bytes of text.
    part = SimpleNamespace(symbols=2 * 10**9, corpus=SimpleNamespace(digest=""))
    splits, [transfer] = SimpleNamespace(train=part, validation=part, test=part), study.transfer
    shapes = {TransformerConfig.of_size(*sizes) for sizes in product(study.sweep.params, study.sweep.context)}
    runs = [cell.run for cell in Planner(study, study.corpora["ours"], [splits]).cells(shapes)]
    for params in [transfer.params, *transfer.alien_params]:
        shape = TransformerConfig.of_size(params, max(study.sweep.context))
        sizes = [
            *((size, None) for size in transfer.data),
            *((n, transfer.passes * n) for n in transfer.alien_data),
        ]
        runs += [Run.plan(splits, shape, unique_tokens=u, tokens=t, scoring=study.scoring) for u, t in sizes]
    return {run.in_precision("bfloat16"): 100 for run in runs}


def configs(alphabets):
    """Each layout that accelerators would be given: alone, packed and sharded, with each of its kernels."""
    for layout, platform in product(set(layouts(alphabets, packed=True).values()), LOWERING):
        modes = {"alone": (1, 1), "packed": (4, 1), "sharded": (1, 2)}
        for mode, (width, count) in modes.items():
            config = PopulationConfig.of(layout, width, Devices(count, count, platform, 70e9))
            fused = wants_fused_kernel(platform, layout.precision, layout.shape)
            for kernel in fused_kernels(platform, 4) if fused else ["xla"]:
                policy = replace(config.policy, attention=kernel, max_segments=4)
                yield mode, platform, replace(config, policy=policy)


def programs(named):
    """Each distinct one, with its platforms. Only training depends on the kernel or on autotuning."""
    wanted = defaultdict(set)
    for mode, platform, config in named:
        layout, devices = replace(config.layout, long=False), replace(config.devices, platform="")
        for name in program_names(config):
            policy = config.policy if name == "train" else replace(config.policy, attention="xla")
            wanted[mode, name, replace(config, layout=layout, devices=devices, policy=policy)].add(platform)
    return sorted(wanted.items(), key=lambda item: repr(item[0]))


def lower(wanted):
    """Counts of programs, by mode, platform and kernel."""
    counts = Counter()
    for (mode, name, config), platforms in wanted:
        traced, kernel = trace(config, name), config.policy.attention
        for platform in platforms:
            lowered = traced.lower(lowering_platforms=(LOWERING[platform],))
            assert kernel == "xla" or KERNEL_CALLS[kernel] in lowered.as_text()
            counts[f"{mode} {platform} {kernel}"] += 1
    return counts


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 2)
    cudnn.check_cudnn_version = lambda: 91200
    cudnn.check_compute_capability = lambda capability: float(capability) <= 9
    part, *studies = sys.argv[1:]
    found = {one for name in studies for one in configs(alphabets_of(name))}
    if part == "old mask":  # as in a2612fc, JAX's own rule batches a mask of B x 1 x L x L
        attention._over_one_batch = lambda kernel: kernel
        lower(one for one in programs(found) if one[0][2].policy.attention == "cudnn-masked")
    else:
        print(json.dumps(lower(programs(found)[int(part) :: 2])))
