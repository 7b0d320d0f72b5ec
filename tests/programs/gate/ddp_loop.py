"""Two ranks of a well-written DDP loop, with pinned batches, clipping and a loss logged now and
then. They meet in a file store."""

import argparse
import os
import sys

import torch
from torch import distributed, nn

parser = argparse.ArgumentParser()
parser.add_argument("store")
parser.add_argument("--steps", type=int, default=20)
options = parser.parse_args()

if "RANK" not in os.environ:
    first = os.fork() == 0
    if not first and os.fork() != 0:
        sys.exit(any([os.wait()[1], os.wait()[1]]))
    os.environ.update(RANK="0" if first else "1", WORLD_SIZE="2", LOCAL_RANK="0")

torch.manual_seed(0)
rank = int(os.environ["RANK"])
distributed.init_process_group("nccl", f"file://{options.store}", rank=rank, world_size=2)
layers = [layer for _ in range(4) for layer in (nn.Linear(64, 64), nn.ReLU())]
model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers).cuda(), bucket_cap_mb=0.02)
optimizer = torch.optim.AdamW(model.parameters())
for step in range(options.steps):
    batch = torch.randn(8, 64).pin_memory().cuda(non_blocking=True)
    loss = model(batch).square().mean()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    if step % 7 == 6:
        distributed.all_reduce(loss := loss.detach())
        print(loss.item())
distributed.destroy_process_group()
