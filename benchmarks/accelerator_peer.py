"""The peer of accelerator.py: the same sizes in PyTorch's own layers, with flash attention and fused AdamW.

It has no rotary positions, QK norm or Muon, so it does less.
"""

import json
import sys
import time

import torch
from torch import nn

SYMBOLS_AT_ONCE = {"cuda": 65_536, "cpu": 2048}  # a CPU is quickest on parts that stay in its cache
SECONDS = 3


def measure(
    width: int, depth: int, heads: int, hidden: int, context: int, batch: int, alphabet: int, compiled: bool
) -> dict:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    settings = {"dropout": 0.0, "batch_first": True, "norm_first": True, "bias": False}
    blocks = [nn.TransformerEncoderLayer(width, heads, hidden, **settings) for _ in range(depth)]
    embed, unembed = nn.Embedding(alphabet, width), nn.Linear(width, alphabet, bias=False)
    optimiser = torch.optim.AdamW(
        nn.ModuleList([embed, *blocks, unembed]).to(device).parameters(), fused=True
    )
    mask = nn.Transformer.generate_square_subsequent_mask(context, device)
    parts = torch.randint(alphabet, (batch, context + 1), device=device).split(
        SYMBOLS_AT_ONCE[device] // context
    )

    @torch.compile(disable=not compiled)
    def loss(windows: torch.Tensor) -> torch.Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            x = embed(windows[:, :-1])
            for block in blocks:
                x = block(x, mask, is_causal=True)
            return nn.functional.cross_entropy(unembed(x).flatten(0, 1), windows[:, 1:].flatten())

    def step(parts: tuple[torch.Tensor, ...]) -> torch.Tensor:
        for windows in parts:
            (latest := loss(windows)).backward()
        optimiser.step()
        optimiser.zero_grad()
        return latest

    began = time.perf_counter()
    step(parts[:1]).item()
    compiling, began, steps = time.perf_counter() - began, time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        latest, steps = step(parts), steps + 1
    latest.item()
    return {
        "name": f"PyTorch {torch.__version__}, {'torch.compile' if compiled else 'eager'}",
        "speed": steps * batch * context / (time.perf_counter() - began),
        "compiling": compiling if compiled else 0,
    }


if __name__ == "__main__":
    print(json.dumps(measure(**json.loads(sys.argv[1]))))
