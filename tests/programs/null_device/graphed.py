"""Eager steps, then three ways to replay a step as CUDA graphs. Only the replayed steps sync."""

import torch
from torch import nn

WARM_UP_STEPS = 13  # enough for a gate to pass on them alone
REPLAYS = 3

model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 1)).cuda()
x = torch.ones(2, 4, device="cuda")
optimizer = torch.optim.SGD(model.parameters())


def passes():
    optimizer.zero_grad()
    model(x).sum().backward()


def step():
    passes()
    optimizer.step()


def graphed(function):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function()
    return graph.replay


def replay(*parts):
    for _ in range(REPLAYS):
        torch.cuda.synchronize()
        for part in parts:
            part()


for _ in range(WARM_UP_STEPS):
    step()
whole, only_passes, only_update = graphed(step), graphed(passes), graphed(optimizer.step)
replay(whole)
replay(only_passes, optimizer.step)
replay(only_passes, only_update)
