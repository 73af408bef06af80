"""The peer of time_to_loss.py: PyTorch's GPT-2 class from `transformers`, with nanoGPT's CPU recipe.

Reads symbols from an .npz file and prints one JSON object. It needs only the `peer` dependency group.
"""

import json
import math
import sys
import time

import numpy as np
import torch
import transformers

CONTEXT, BATCH, STEPS, WARM_UP = 64, 12, 2000, 100
PEAK, FLOOR = 1e-3, 1e-4


def learning_rate(step: int) -> float:
    if step < WARM_UP:
        return PEAK * (step + 1) / WARM_UP
    return FLOOR + (PEAK - FLOOR) * (1 + math.cos(math.pi * (step - WARM_UP) / (STEPS - WARM_UP))) / 2


def train(symbols: torch.Tensor, alphabet: int) -> torch.nn.Module:
    config = transformers.GPT2Config(
        vocab_size=alphabet,
        n_positions=CONTEXT,
        n_embd=128,
        n_layer=4,
        n_head=4,
        activation_function="gelu",
        resid_pdrop=0.0,
        embd_pdrop=0.0,
        attn_pdrop=0.0,
        use_cache=False,
        bos_token_id=None,
        eos_token_id=None,
    )
    model = transformers.GPT2LMHeadModel(config)
    groups = [
        {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
        {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    for step in range(STEPS):
        for group in optimiser.param_groups:
            group["lr"] = learning_rate(step)
        windows = symbols[torch.randint(len(symbols) - CONTEXT, (BATCH, 1)) + torch.arange(CONTEXT + 1)]
        logits = model(windows[:, :-1]).logits
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
    return model.eval()


@torch.no_grad()
def held_out_nats(model: torch.nn.Module, symbols: torch.Tensor) -> float:
    """Scored as civ-scaling scores: windows overlap by half, so each symbol has half a context or more."""
    losses = []
    for windows in symbols.unfold(0, CONTEXT + 1, CONTEXT // 2).split(32):
        logits = model(windows[:, :-1]).logits.mT
        losses.append(torch.nn.functional.cross_entropy(logits, windows[:, 1:], reduction="none"))
    return torch.cat(losses)[:, CONTEXT // 2 :].mean().item()


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    data = np.load(sys.argv[1])
    transformers.GPT2LMHeadModel  # noqa: B018  (its lazy import stays off the clock)
    began = time.perf_counter()
    trained = train(torch.from_numpy(data["train"]).long(), int(data["alphabet"]))
    nats = held_out_nats(trained, torch.from_numpy(data["test"]).long())
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    print(json.dumps({"seconds": time.perf_counter() - began, "nats": nats, "versions": versions}))
