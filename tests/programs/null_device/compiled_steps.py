"""Compiled steps that tune kernels and fold a constant: compiled_steps.py CACHE

CUDA starts before Inductor is imported, and the script itself chooses the cache.
"""

import json
import os
import sys

import torch
from triton_kernels import autotuned

weight = torch.linspace(-1, 1, 2048).cuda().requires_grad_()
os.environ["TORCHINDUCTOR_CACHE_DIR"] = sys.argv[1]
os.environ["TRITON_CACHE_DIR"] = os.path.join(sys.argv[1], "triton")


def loss_of(weight):
    return (weight.sin() * (torch.full_like(weight, 2) + 1)).square().mean()


def train(weight, loss_of):
    optimizer, losses = torch.optim.SGD([weight], lr=10), []
    for _ in range(6):
        loss = loss_of(weight)
        loss.backward()
        losses.append(loss.item())
        optimizer.step()
        optimizer.zero_grad()
    return losses


autotuned()
start = weight.detach().cpu()
losses = train(weight, torch.compile(loss_of, options={"pattern_matcher": False}))
counters = torch._dynamo.utils.counters
artifacts = torch.compiler.save_cache_artifacts()[1].artifacts
found = {
    "losses": losses,
    "first_on_cpu": loss_of(start).item(),
    "graphs": counters["stats"]["unique_graphs"],
    "hits": counters["inductor"]["fxgraph_cache_hit"],
    "artifacts": [kind for kind, keys in artifacts.items() if keys],
    "peak": torch.cuda.max_memory_allocated(),
}
print("result", json.dumps(found))
