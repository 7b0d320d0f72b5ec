"""Trains a tiny model with two optimizers and accumulation: small_steps.py STEPS [no-backward].
It prints the number of each step that it finishes."""

import sys

import torch

layers = [torch.nn.Linear(4, 4).cuda() for _ in range(2)]
optimizers = [torch.optim.SGD(layer.parameters(), lr=0.01) for layer in layers]
batch = torch.ones(2, 4, device="cuda")


def loss_of_batch():
    return layers[1](layers[0](batch)).sum()


for step in range(1, int(sys.argv[1]) + 1):
    for _ in range(2):
        loss = loss_of_batch()
        if "no-backward" not in sys.argv:
            loss.backward()
    optimizers[0].step()
    loss.item()
    optimizers[1].step()
    print(step, flush=True)
