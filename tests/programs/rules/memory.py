"""Loops that keep or churn device memory, and near misses.

Each loop that the arguments name runs in a forked child, which spares it the import of PyTorch.
"""

import collections
import json
import os
import random
import sys

import torch
import torch._dynamo  # every optimizer would import it
from torch import nn

torch.set_float32_matmul_precision("high")

for loop in sys.argv[1:]:  # noqa: B007
    if os.fork() == 0:
        break
    assert os.wait()[1] == 0
else:
    sys.exit()

STEPS = 30
model = nn.Linear(256, 256).cuda()
optimizer = torch.optim.SGD(model.parameters())
kept, recent, few = [], collections.deque(maxlen=20), collections.deque(maxlen=3)
random.seed(1)


def keeps_outputs(step, output):
    kept.append(output.detach() * 2)  # kept for ever


def keeps_outputs_of_any_size(step, output):
    few.append(torch.empty(random.randrange(1, 4096), device="cuda"))
    kept.append(output.detach() + 1)  # kept among others


def keeps_them_later(step, output):
    if step >= 15:
        kept.append(output.detach() - 1)  # kept from half way


def keeps_some(step, output):
    if step % 5 == 4:
        kept.append(output.detach().clone())


def keeps_some_examined(step, output):
    if step % 5 == 0:
        kept.append(output.detach() * 3)  # kept now and then


def appends(step, output):
    kept[:] = [torch.cat([*kept, output.detach()])]  # ever longer


def longer_batches(step, output):
    kept[:] = [model(torch.ones(8 * (step + 1), 256, device="cuda"))]


def keeps_losses(step, output):
    kept.append(output.detach().sum())  # a scalar


def keeps_the_latest(step, output):
    recent.append(output.detach().clone())


def flushes(step, output):
    kept.append(output.detach().clone())
    if step % 10 == 9:
        kept.clear()


def varies(step, output):
    few.append(torch.empty(random.randrange(1, 1 << 16), device="cuda"))


def empties_the_cache(step, output):
    for size in 1 << 23, 1 << 24:
        torch.empty(size, device="cuda")
    torch.cuda.empty_cache()  # each step


def empties_it_rarely(step, output):
    torch.empty(1 << 23, device="cuda")
    if step % 10 == 5:
        torch.cuda.empty_cache()  # now and then


def outgrows_the_cache(step, output):
    torch.empty((step + 4) << 21, device="cuda")  # larger each time


def pins_anew(step, output):
    kept.append(torch.empty(1024, pin_memory=True))  # never reused


def reuses_its_caches(step, output):
    torch.empty(1024, pin_memory=True)
    torch.empty(min(step + 4, 12) << 21, device="cuda")


def peaks_late(step, output):
    if step == 17:
        torch.empty(1 << 26, device="cuda")


for step in range(STEPS):
    output = model(torch.ones(32, 256, device="cuda"))
    output.sum().backward()
    globals()[loop](step, output)
    optimizer.step()
    optimizer.zero_grad()
print("result", json.dumps([loop, os.getpid(), torch.cuda.max_memory_allocated()]), flush=True)
os._exit(0)
