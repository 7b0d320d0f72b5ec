"""profiled_copies.py PROFILE: a loop that blocks in several ways, under torch.profiler."""

import sys

import torch


def upload_limit():
    return torch.tensor(1.0).cuda()


def upload_pageable(batch):
    return batch.cuda(non_blocking=True)


def upload_pinned(batch):
    return batch.cuda(non_blocking=True)


def read_loss(loss):
    return loss.item()


def wait():
    torch.cuda.synchronize()


weight = torch.nn.Parameter(torch.ones(1 << 18, device="cuda"))
optimizer = torch.optim.SGD([weight], lr=0.1)
pageable, pinned = torch.ones(1 << 18), torch.ones(1 << 18).pin_memory()
with torch.profiler.profile(
    schedule=torch.profiler.schedule(wait=3, warmup=1, active=10, repeat=1),
    on_trace_ready=lambda profiler: profiler.export_chrome_trace(sys.argv[1]),
    with_stack=True,
) as profiler:
    for _ in range(14):
        pageable += 1
        pinned += 1
        loss = (weight * upload_pageable(pageable) * upload_pinned(pinned)).sum() * upload_limit()
        loss.backward()
        read_loss(loss)
        wait()
        optimizer.step()
        optimizer.zero_grad()
        profiler.step()
