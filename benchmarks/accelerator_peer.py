"""The peer of accelerator.py: the same sizes in PyTorch's own layers, with fused AdamW, uncompiled."""

import json
import sys
import time

import torch
from torch import nn

SYMBOLS_AT_ONCE, SECONDS = 32_768, 3


def speed(width: int, depth: int, heads: int, hidden: int, context: int, batch: int, alphabet: int) -> float:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    settings = {"dropout": 0.0, "batch_first": True, "norm_first": True, "bias": False}
    blocks = [nn.TransformerEncoderLayer(width, heads, hidden, **settings) for _ in range(depth)]
    embed, unembed = nn.Embedding(alphabet, width), nn.Linear(width, alphabet, bias=False)
    optimiser = torch.optim.AdamW(
        nn.ModuleList([embed, *blocks, unembed]).to(device).parameters(), fused=True
    )
    mask = nn.Transformer.generate_square_subsequent_mask(context, device)
    parts = torch.randint(alphabet, (batch, context + 1), device=device).split(SYMBOLS_AT_ONCE // context)

    def step() -> torch.Tensor:
        for windows in parts:
            with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
                x = embed(windows[:, :-1])
                for block in blocks:
                    x = block(x, mask, is_causal=True)
                loss = nn.functional.cross_entropy(unembed(x).flatten(0, 1), windows[:, 1:].flatten())
            loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss

    step().item()
    began, steps = time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        loss, steps = step(), steps + 1
    loss.item()
    return steps * batch * context / (time.perf_counter() - began)


if __name__ == "__main__":
    print(json.dumps({"name": f"PyTorch {torch.__version__}", "speed": speed(**json.loads(sys.argv[1]))}))
