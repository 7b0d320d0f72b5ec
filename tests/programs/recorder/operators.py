"""Trains for 12 steps. It prints what torch.profiler sees of one more, and in which steps PyTorch
had callbacks for its operators. With an argument, the disk fills up in step 3."""

import ctypes
import json
import os
import resource
import signal
import sys

import torch
from torch import nn
from torch.nn import functional as F

library = ctypes.CDLL(os.path.join(torch.__path__[0], "lib", "libtorch_cpu.so"))
has_callbacks = library._ZN2at18hasGlobalCallbacksEv
has_callbacks.restype = ctypes.c_bool

torch.set_float32_matmul_precision("high")
layers = [nn.Conv2d(3, 8, 3, stride=2), nn.Flatten(2), nn.Linear(49, 24), nn.GELU("tanh")]
model = nn.Sequential(*layers, *(nn.Linear(24, 24, bias=i % 2) for i in range(6))).cuda()
optimizer = torch.optim.AdamW(model.parameters())
images = torch.zeros(2, 3, 16, 16, device="cuda")
table, rows = torch.zeros(100_000, 4, device="cuda"), torch.arange(8, device="cuda")


def step():
    table.index_add_(0, rows, table.index_select(0, rows))
    h = model(images)
    with torch.autocast("cuda", torch.bfloat16):
        h = F.dropout(h @ h.mT, 0.25)
    torch._assert_async(h.sum().isfinite(), "the password is hunter2")
    h.view(2, 2, 2, 2, 2, 2, 2).float().sum().backward()
    optimizer.step()
    optimizer.zero_grad()


def has_callbacks_in_child():
    if os.fork() == 0:
        torch.ones(1).add(1)
        os._exit(has_callbacks())
    return os.wait()[1] != 0


watched = []
for number in range(1, 13):
    if has_callbacks():
        watched.append(number)
    if number == 3:
        in_child = has_callbacks_in_child()
    if number == 3 and sys.argv[1:]:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    step()
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

with torch.profiler.profile(
    activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True
) as profile:
    step()
shapes = [[event.name(), event.shapes()] for event in profile.profiler.kineto_results.events()]
print("result", json.dumps({"watched": watched, "in_child": in_child, "shapes": shapes}))
