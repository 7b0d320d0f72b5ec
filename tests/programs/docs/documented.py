"""documented.py SCRIPT RANKS: runs an example of docs/rules.md, with the names it assumes."""

import os
import runpy
import sys

import torch
import torch.distributed as dist
from torch import nn

script, ranks = sys.argv[1], int(sys.argv[2])
torch.set_float32_matmul_precision("high")


def main(rank):
    if ranks > 1:
        dist.init_process_group("nccl", f"file://{script}.store", rank=rank, world_size=ranks)
    model = nn.Sequential(*(nn.Linear(64, 64) for _ in range(16))).cuda()
    optimizer = torch.optim.SGD(model.parameters())

    def step(x):
        loss = model(x).sum()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    batches = torch.ones(14, 8, 64, device="cuda")
    names = {"torch": torch, "dist": dist, "model": model, "optimizer": optimizer}
    runpy.run_path(script, names | {"step": step, "batches": batches, "rank": rank})


for rank in range(ranks):
    if os.fork() == 0:
        main(rank)
        sys.exit()
sys.exit(any([os.wait()[1] for _ in range(ranks)]))
