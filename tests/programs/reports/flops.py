"""Trains a model for a few steps, and prints what FlopCounterMode counts for one more."""

import json
import sys

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(32, 96), nn.Linear(32, 32)

    def forward(self, x):
        q, k, v = self.qkv(x).view(2, 48, 3, 2, 16).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.attention = nn.LayerNorm(32), Attention()
        self.mlp = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))

    def forward(self, x):
        x = x + checkpoint(self.attention, self.norm(x), use_reentrant=False)
        return x + self.mlp(x)


class Residual(nn.Module):
    def __init__(self, width, wider, stride):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(width, wider, 3, stride, 1, bias=False),
            nn.BatchNorm2d(wider),
            nn.ReLU(),
            nn.Conv2d(wider, wider, 3, 1, 1, bias=False),
            nn.BatchNorm2d(wider),
        )
        self.shortcut = nn.Conv2d(width, wider, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return F.relu(self.body(x) + self.shortcut(x))


def transformer():
    layers = [nn.Embedding(64, 32), Block(), Block(), nn.Linear(32, 64)]
    return layers, torch.randint(64, (2, 48))


def resnet():
    stem = [nn.Conv2d(3, 8, 7, 2, 3), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10)]
    return [*stem, Residual(8, 8, 1), Residual(8, 16, 2), *head], torch.randn(2, 3, 30, 30)


def passes():
    with torch.autocast("cuda", torch.bfloat16, enabled="autocast" in sys.argv):
        loss = model(x).square().mean()
    loss.backward()


layers, x = globals()[sys.argv[1]]()
model, x = nn.Sequential(*layers).cuda(), x.cuda()
optimizer = torch.optim.SGD(model.parameters())
for _ in range(5):
    passes()
    optimizer.step()
    optimizer.zero_grad()
with FlopCounterMode(display=False) as counter:
    passes()
print("result", json.dumps(counter.get_total_flops()))
