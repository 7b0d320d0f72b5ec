"""Training loops that replay CUDA graphs: graphed.py NAME STEPS. Only the replayed steps sync."""

import sys

import torch
from torch import nn

WARM_UP_STEPS = 13  # enough for a gate to pass on them alone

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


LOOPS = {
    "whole": lambda: [graphed(step)],
    "eager_optimizer": lambda: [graphed(passes), optimizer.step],
}

for _ in range(WARM_UP_STEPS):
    step()
parts = LOOPS[sys.argv[1]]()
for _ in range(int(sys.argv[2])):
    torch.cuda.synchronize()
    for part in parts:
        part()
