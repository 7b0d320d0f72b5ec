"""What the committed traces record: a little of everything.

With RANK set, it is one of a job. With COMPILE set, it also compiles code and replays a graph.
With HOST set, it also reads from a DataLoader, sleeps, walks the model and piles up hooks.
"""

import os
import sys
import time

import torch

model = torch.nn.Linear(4, 1, bias=False).cuda()
offsets = [torch.zeros(1, device="cuda", requires_grad=True) for _ in range(16)]
optimizer = torch.optim.SGD([*model.parameters(), *offsets], lr=0.1)
if "RANK" in os.environ:
    torch.distributed.init_process_group(
        "nccl", os.environ["STORE"], world_size=2, rank=int(os.environ["RANK"])
    )


def count_ready(_):
    return None if sum(offset.grad is not None for offset in offsets) else None


for offset in offsets:
    offset.register_hook(count_ready)
torch.ones(1 << 21, device="cuda").sum().item()  # too large for --values small
if "COMPILE" in os.environ:
    torch._dynamo.config.recompile_limit = 2
    scratch, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scratch.add_(1)


def rescale(values, name):
    values = values * len(name)
    print(end="")
    return values.sin()


def waste_host_time(batches):
    next(batches)
    time.sleep(0.005)
    model.register_forward_hook(lambda *_: None)
    for _ in weights:
        list(weights.parameters())


def collate(rows):
    time.sleep(0.005)


if "HOST" in os.environ:
    weights = torch.nn.ParameterList(torch.ones(1) for _ in range(16))
    batches = iter(torch.utils.data.DataLoader(range(int(sys.argv[1])), collate_fn=collate))

for step in range(int(sys.argv[1])):
    if "HOST" in os.environ:
        waste_host_time(batches)
    if "COMPILE" in os.environ:
        torch.compile(rescale)(scratch, "first" if step % 2 else f"step {step}")
        graph.replay()
    loss = model(torch.ones(4).cuda()).sum() + torch.cat(offsets).sum()
    loss.backward()
    if torch.distributed.is_initialized():
        torch.distributed.all_reduce(model.weight.grad)
    optimizer.step()
    optimizer.zero_grad()
    loss.item()
if torch.distributed.is_initialized():
    torch.distributed.destroy_process_group()
