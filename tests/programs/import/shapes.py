"""Profiles a model on the CPU with the real torch.profiler, and prints the FLOPs of one step."""

import sys

import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile
from torch.utils.flop_counter import FlopCounterMode


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 5, stride=2, padding=1)
        self.dilated = nn.Conv2d(8, 8, 3, padding=2, dilation=2)
        self.up = nn.ConvTranspose2d(8, 4, 2, stride=2)
        self.head = nn.Linear(4, 6)

    def forward(self, x):
        tokens = self.up(self.dilated(self.stem(x))).flatten(2).mT
        return self.head(torch.cat([tokens, tokens @ tokens.mT @ tokens], 1)).mean()


model, x = Net(), torch.ones(2, 3, 16, 16)
optimizer = torch.optim.SGD(model.parameters())
with FlopCounterMode(display=False) as counter:
    model(x).backward()
with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as profiler:
    for _ in range(3):
        model(x).backward()
        optimizer.step()
profiler.export_chrome_trace(sys.argv[1])
print("result", counter.get_total_flops())
