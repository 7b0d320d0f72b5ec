"""A training loop with slow code of its own in one place after another."""

import time

import torch
from torch import nn
from torch.utils.data import DataLoader

STEPS = 6
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
model = nn.Linear(8, 8).to(DEVICE)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


def burn():
    end = time.perf_counter() + 0.02
    while time.perf_counter() < end:
        pass


class Rows:
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        burn()
        return torch.ones(8)


def collate(rows):
    burn()
    return torch.stack(rows)


class Transform(nn.Module):
    def forward(self, x):
        burn()
        return x


def transformed():
    for _ in range(STEPS):
        yield Transform()(torch.ones(1, 8))


def step(batch):
    model(batch.to(DEVICE)).sum().backward()
    optimizer.step()


for _ in range(2):
    step(torch.ones(1, 8))
for batch in DataLoader(Rows(), collate_fn=collate):
    step(batch)
for batch in transformed():  # asks
    step(batch)
for _ in range(STEPS):
    step(torch.ones(1, 8))
    burn()  # after the optimizer
for _ in range(STEPS):
    step(torch.ones(1, 8))
    for _ in range(3000):
        for _ in model.parameters():  # not input
            pass
