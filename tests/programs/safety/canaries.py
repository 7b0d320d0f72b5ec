"""Sends the text in its first argument through tensors, in every way that the recorder sees.
canaries.py TEXT STORE [VARIABLE=VALUE...]"""

import os
import sys

import torch
import torch.distributed as dist

secret = sys.argv[1].encode()
os.environ.update(word.split("=") for word in sys.argv[3:])
dist.init_process_group("cpu:gloo,cuda:nccl", f"file://{sys.argv[2]}", rank=0, world_size=1)
weight = torch.ones(4, device="cuda", requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0.1)
for _ in range(4):
    for repeats in (1, 4, 1 << 14):
        host = torch.frombuffer(bytearray(secret * repeats), dtype=torch.int64)
        device = host.cuda()
        device.copy_(host.pin_memory(), non_blocking=True)
        dist.all_reduce(device)
        dist.broadcast(host, 0)
        assert device.cpu().equal(host) and device[0].item() == host[0].item()
    weight.sum().backward()
    optimizer.step()
dist.destroy_process_group()
