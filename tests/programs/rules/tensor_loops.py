"""Work on every parameter: tensor_loops.py LAYERS WIDTH OPTIMIZER [CASE...].

The cases run between the backward pass and the update. A comment names the case whose finding
belongs at that line.
"""

import sys

import torch
from torch import nn

LAYERS, WIDTH = map(int, sys.argv[1:3])


class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(WIDTH))

    def forward(self, h):
        return h * (1 + self.gain.tanh())


with torch.device("cuda"):
    linears = [nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)]
    model = nn.Sequential(*linears, *(Scale() for _ in range(2 * LAYERS)))
    x = torch.ones(64, WIDTH)
    norms = nn.Sequential(*(nn.BatchNorm1d(WIDTH) for _ in range(8)))
state = {name: value.clone() for name, value in norms.state_dict().items()}
parameters = list(model.parameters())
averages = [p.detach().clone() for p in parameters]


class Lion(torch.optim.Optimizer):
    @torch.no_grad()
    def step(self):
        for p in parameters:
            momentum = self.state[p].setdefault("momentum", p.grad)
            p.add_(momentum.lerp(p.grad, 0.1).sign_(), alpha=-1e-4)  # lion
            momentum.lerp_(p.grad, 0.01)


def in_groups(count):
    return [{"params": parameters[first::count]} for first in range(count)]


def in_backward():
    def update(p):
        p.detach().mul_(0.999).add_(p.grad, alpha=-0.01)

    for p in parameters:
        p.register_post_accumulate_grad_hook(update)
    return torch.optim.SGD(parameters[:1])


OPTIMIZERS = {
    "loop": lambda: torch.optim.AdamW(parameters, foreach=False),  # loop
    "rmsprop": lambda: torch.optim.RMSprop(parameters, foreach=False),  # rmsprop
    "adadelta": lambda: torch.optim.Adadelta(parameters, foreach=False),
    "adadelta_foreach": lambda: torch.optim.Adadelta(parameters, foreach=True),
    "lion": lambda: Lion(parameters, {}),
    "one_each": lambda: torch.optim.Adam(in_groups(len(parameters))),  # one_each
    "foreach": lambda: torch.optim.AdamW(parameters),  # foreach
    "fused": lambda: torch.optim.AdamW(parameters, fused=True),
    "foreach_groups": lambda: torch.optim.AdamW(in_groups(LAYERS)),
    "no_fused_form": lambda: torch.optim.NAdam(parameters),
    "in_backward": in_backward,
}


def ema():
    for average, p in zip(averages, parameters, strict=True):
        average.mul_(0.99).add_(p, alpha=0.01)  # ema


def ema_by_copy():
    for average, p in zip(averages, parameters, strict=True):
        average.copy_(0.99 * average + 0.01 * p)  # ema_by_copy


def ema_of_state():
    [e.copy_(0.9 * e + 0.1 * norms.state_dict()[k]) for k, e in state.items()]  # ema_of_state


def clipping():
    total = torch.stack([p.grad.pow(2).sum() for p in parameters]).sum().sqrt()  # clipping
    factor = (1 / (total + 1e-6)).clamp(max=1)
    for p in parameters:
        p.grad.mul_(factor)


def stock_clipping():
    nn.utils.clip_grad_norm_(parameters, 1, foreach=False)  # stock_clipping


def descent():
    for p in parameters:
        p -= 0.01 * p.grad  # descent


def two_loops():
    for p in parameters:
        p.clamp_(-1, 1)  # two_loops
    for p in parameters:
        p.add_(torch.randn_like(p), alpha=1e-5)  # two_loops


def reading():
    return sum(p.grad.norm().item() ** 2 for p in parameters)


def batched():
    nn.utils.clip_grad_norm_(parameters, 1)
    torch._foreach_lerp_(averages, parameters, 0.01)


def handful():
    for average, p in zip(averages[:6], parameters, strict=False):
        average.copy_(0.99 * average + 0.01 * p.abs().sqrt().neg())


def hoard():
    return torch.empty(6 * sum(p.numel() for p in parameters), device="cuda")


def rows():
    return [row * 2 + 1 for row in x] + [row.exp() for row in linears[0](x)]


optimizer = OPTIMIZERS[sys.argv[3]]()
for _ in range(12):
    for _ in range(2):
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(x).sum()
        loss.backward()
    with torch.no_grad():
        for case in sys.argv[4:]:
            globals()[case]()
    optimizer.step()
    for p in parameters:
        p.grad.zero_()
