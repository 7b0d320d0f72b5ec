"""Loops in which things pile up on the host, and near misses.

Each argument is a loop, or LOOP:STEPS. It runs in a forked child, which spares it the imports.
"""

import collections
import json
import os
import random
import sys

import numpy as np
import torch
import torch._dynamo  # every optimizer would import it
from torch import nn

torch.set_float32_matmul_precision("high")

for argument in sys.argv[1:]:  # noqa: B007
    if os.fork() == 0:
        break
    assert os.wait()[1] == 0
else:
    sys.exit()

loop, _, steps = argument.partition(":")
device = "cuda" if torch.cuda.is_available() else "cpu"
model = nn.Sequential(nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 32)).to(device)
optimizer = torch.optim.SGD(model.parameters())
x = torch.ones(8, 32, device=device)
kept, handles, cache, latest = [], [], {}, collections.deque(maxlen=5)
full = collections.deque([(torch.ones(256), np.ones(300)) for _ in range(99)], maxlen=99)
total = mean = 0
weight = model[0].weight
accumulator = torch.autograd.graph.get_gradient_edge(weight).node
random.seed(0)


def nothing(*_):
    pass


def on_host(output):
    return output.detach().to("cpu", copy=True)  # a copy


def hooks_parameters(step, output, loss):
    for parameter in model.parameters():
        kept.append(parameter.register_post_accumulate_grad_hook(nothing))  # on each parameter


def hooks_everything(step, output, loss):
    weight.register_hook(nothing)  # a tensor's hook
    accumulator.register_hook(nothing)  # a node's hook
    accumulator.register_prehook(nothing)  # a node's pre-hook
    model[1].register_forward_hook(nothing)  # a forward hook
    model[1].register_forward_pre_hook(nothing, prepend=True)  # a forward pre-hook
    model[2].register_full_backward_hook(nothing)  # a backward hook
    optimizer.register_step_post_hook(nothing)  # an optimizer's hook
    removes_hooks(step, output, loss)


def hooks_late(step, output, loss):
    if step >= 110:
        model.register_forward_hook(nothing)  # from step 110


def hooks_rarely(step, output, loss):
    if step % 4 == 0:
        model.register_forward_hook(nothing)  # now and then


def sums_losses(step, output, loss):
    global total
    total += loss  # a running sum


def keeps_losses(step, output, loss):
    output.register_hook(nothing), output.register_hook(nothing)
    kept.append(loss)


def keeps_a_statistic(step, output, loss):
    global mean
    mean = 0.9 * mean + 0.1 * output.mean()  # a running mean


def keeps_evaluations(step, output, loss):
    kept.append(model(x).sigmoid())  # with no backward pass


def keeps_outputs(step, output, loss):
    kept.append(on_host(output))
    latest.append(torch.ones(4096))


def keeps_arrays(step, output, loss):
    kept.append(np.zeros(300))  # an array


def removes_hooks(step, output, loss):
    if step == 0:
        weight.register_post_accumulate_grad_hook(nothing)
    while handles:
        handles.pop().remove()
    handles.append(weight.register_post_accumulate_grad_hook(nothing))
    output.register_hook(nothing), output.grad_fn.register_hook(nothing)


def detaches(step, output, loss):
    global total
    total += loss.detach()
    kept.append((on_host(loss), np.float32(step), np.zeros(3), float(step)))
    torch.empty_like(output).copy_(output)[0].mul_(2)  # nodes that end in another way


def keeps_the_latest(step, output, loss):
    latest.append((loss, on_host(output), np.zeros(300)))


def clears_each_epoch(step, output, loss, length=11):
    if step % length == 0:
        kept.clear()
        while handles:
            handles.pop().remove()
    kept.append((loss, on_host(output), np.zeros(300)))
    handles.append(model.register_forward_hook(nothing))


def clears_long_epochs(step, output, loss):
    clears_each_epoch(step, output, loss, length=20)


def keeps_large_arrays(step, output, loss):
    kept.append(np.zeros(4096))


def replaces_a_full_buffer(step, output, loss):
    full.append((on_host(output), np.zeros(300)))
    kept.append(on_host(loss))


def fills_a_cache(step, output, loss):
    if step % 9 not in cache:
        cache[step % 9] = on_host(output), np.zeros(300)


def replays(step, output, loss):
    cache[step if step < 8 else random.randrange(8)] = torch.ones(256 + 16 * step)


for step in range(int(steps or 20)):
    output = model(x)
    loss = output.square().mean()  # the loss
    globals()[loop](step, output, loss)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
print("result", json.dumps([argument, os.getpid()]), flush=True)
os._exit(0)
