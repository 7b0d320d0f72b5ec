"""Plain training loops, whose own code has no frame that a category rule matches.

A line that ends in a comment must launch kernels or wait, in just the category that it names.
"""

import copy
import io
import sys

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

STEPS = 21  # so that what follows the last step is examined


def network():
    return nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)).cuda()


model, teacher = network(), network().requires_grad_(False)
optimizer = torch.optim.SGD(model.parameters())
x, y = torch.randn(2, 4, 8, device="cuda")
live = [parameter.detach() for parameter in model.parameters()]
shadow = [parameter.clone() for parameter in live]
total = torch.zeros((), device="cuda")


def update():
    optimizer.step()
    optimizer.zero_grad()


def score():
    errors = 0
    with torch.no_grad():
        for _ in range(2):
            out = model(x)  # EVAL
            errors += (out - y).abs().mean()  # EVAL
    return errors.item()  # EVAL


def validate():
    with torch.inference_mode():
        return model(x).sum().item()  # EVAL


def evaluate(out):
    return out.square().mean()  # FORWARD


def follow():
    for average, parameter in zip(shadow, live, strict=True):
        average.mul_(0.99)  # EMA
        average.add_(parameter, alpha=0.01)  # EMA


def decay():
    for parameter in live:
        parameter.mul_(0.999)  # UNKNOWN


def shake():
    for parameter in live:
        parameter.mul_(0.999).add_(torch.randn_like(parameter), alpha=1e-4)  # UNKNOWN


def in_functions():
    averaged = torch.optim.swa_utils.AveragedModel(model)
    for step in range(STEPS):
        with torch.no_grad():
            target = teacher(x)  # FORWARD
        out = checkpoint(model, x, use_reentrant=False)  # FORWARD
        (out.argmax(1) == 0).float().mean().item()  # UNKNOWN
        loss = (out - target).square().mean()  # FORWARD
        loss = loss + out[out > 0].sum()  # FORWARD
        loss = loss + evaluate(out)
        loss.backward()  # BACKWARD
        update()
        total.lerp_(loss.detach(), 0.1)  # UNKNOWN
        follow(), shake()
        torch._foreach_lerp_(shadow, live, 0.01)  # EMA
        averaged.update_parameters(model)  # EMA
        decay()
        if step % 4 == 1:
            score()
        if step == 6:
            validate()
            torch.save(model.state_dict(), io.BytesIO())  # CHECKPOINT
            copy.copy([each.cpu() for each in model.state_dict().values()])  # CHECKPOINT
            copy.copy([each.sum().item() for each in model.state_dict().values()])  # UNKNOWN
        loss.item()  # UNKNOWN


def in_variables():
    """Every result stays in a variable, so none is dropped."""
    features = teacher(x)  # FORWARD
    for step in range(STEPS):
        if step % 3 == 2:
            with torch.no_grad():
                guess = model(x)  # EVAL
                error = F.mse_loss(guess, y)  # EVAL
            error.item()  # EVAL
        noisy = features.clone()
        offset = teacher(y)  # FORWARD
        noisy += offset
        del offset
        target = teacher(y) if step >= 2 else y  # FORWARD
        hidden = checkpoint(model, noisy.requires_grad_(), use_reentrant=True)  # FORWARD
        loss = (model(hidden) - target).abs().sum()  # FORWARD
        loss.backward()
        update()
        features = teacher(x)  # FORWARD
        loss.item()  # UNKNOWN
    with torch.no_grad():
        last = model(x)  # EVAL
    last.sum().item()  # EVAL


def without_modules():
    weight = live[0].requires_grad_()
    for _ in range(STEPS):
        loss = (x @ weight).tanh().sum()  # FORWARD
        loss.backward()
        for average, parameter in zip(shadow, live, strict=True):
            average.mul_(0.9).add_(parameter.detach())  # UNKNOWN
        update()


globals()[sys.argv[1]]()
