"""Profiles a loop on the CPU with the real torch.profiler, with and without Python stacks."""

import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.profiler import ProfilerActivity, profile, schedule

folder = sys.argv[1]
dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=0, world_size=1)
model = nn.Sequential(nn.Linear(4, 4), nn.ReLU())
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)


def step(batch):
    loss = model(batch).sum()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
    optimizer.step()
    optimizer.zero_grad()
    dist.all_reduce(batch)


def run(path, with_stack):
    with profile(
        activities=[ProfilerActivity.CPU],
        schedule=schedule(wait=1, warmup=1, active=9),
        on_trace_ready=lambda profiler: profiler.export_chrome_trace(path),
        with_stack=with_stack,
        profile_memory=True,
        record_shapes=True,
    ) as profiler:
        for batch in torch.utils.data.DataLoader(torch.ones(10, 4), batch_size=2):
            step(batch)
            profiler.step()


run(f"{folder}/stacks.json.gz", with_stack=True)
run(f"{folder}/operators.json", with_stack=False)
dist.destroy_process_group()
