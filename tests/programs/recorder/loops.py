"""Shapes of training loop: loops.py NAME. Each makes 14 iterations, with a known sync in each."""

import ctypes
import sys
import tempfile

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)).cuda()
x = torch.ones(2, 4, device="cuda", requires_grad=True)
optimizer = torch.optim.SGD(model.parameters())
ITERATIONS = range(14)


def backward(network=model):
    torch.cuda.synchronize()
    network(x).sum().backward()


def accumulation():
    for _ in ITERATIONS:
        for _ in range(3):
            backward()
        optimizer.step()


def several_optimizers():
    optimizers = [torch.optim.Adam(layer.parameters()) for layer in model]
    scaler = torch.amp.GradScaler()
    for _ in ITERATIONS:
        torch.cuda.synchronize()
        scaler.scale(model(x).sum()).backward()
        for each in optimizers:
            scaler.step(each)
        scaler.update()


def wrapped_optimizer():
    class Lookahead(torch.optim.Optimizer):
        def step(self):
            optimizer.step()
            optimizer.step()

    outer = Lookahead(model.parameters(), {})
    for _ in ITERATIONS:
        backward()
        outer.step()


def closure():
    for _ in ITERATIONS:
        optimizer.step(backward)


def optimizer_in_backward():
    optimizers = {parameter: torch.optim.SGD([parameter]) for parameter in model.parameters()}
    for parameter in optimizers:
        parameter.register_post_accumulate_grad_hook(lambda p: optimizers[p].step())
    for _ in ITERATIONS:
        backward()


def reentrant_checkpoint():
    for _ in ITERATIONS:
        backward(lambda x: checkpoint(model, x, use_reentrant=True))
        optimizer.step()


def skipped_update():
    for iteration in range(15):
        backward()
        if iteration != 8:
            optimizer.step()


def no_backward():
    second = torch.optim.SGD(model.parameters())
    for _ in ITERATIONS:
        torch.cuda.synchronize()
        model(x)
        optimizer.step()
        second.step()


def failed_backward():
    for _ in ITERATIONS:
        loss = model(x).sum()
        loss.register_hook(lambda _: 1 / 0)
        try:
            loss.backward()
        except ZeroDivisionError:
            backward()
        optimizer.step()


def ddp():
    with tempfile.NamedTemporaryFile(delete=False) as store:
        torch.distributed.init_process_group("gloo", f"file://{store.name}", rank=0, world_size=1)
    parallel = nn.parallel.DistributedDataParallel(model)
    for _ in ITERATIONS:
        backward(parallel)
        optimizer.step()
    torch.distributed.destroy_process_group()


class Server:
    def answer(self):
        torch.cuda.synchronize()
        return model(x)


class CachingServer(Server):
    def answer(self):
        return super().answer()


def inference():
    for _ in ITERATIONS:
        with torch.cuda.nvtx.range("one request"), torch.cuda.nvtx.range("inner"):
            CachingServer().answer()


def api():
    for _ in ITERATIONS:
        backward()
        optimizer.step()
        backward()
        optimizer.step()
        ctypes.CDLL(None).stalltrace_step()


def graph():
    captured = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(captured):
        for _ in range(50):
            x.add(1)
    for _ in ITERATIONS:
        torch.cuda.synchronize()
        captured.replay()
        ctypes.CDLL(None).stalltrace_step()


globals()[sys.argv[1]]()
