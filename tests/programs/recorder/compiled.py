"""Compiled and graphed loops: compiled.py LOOP [ARGUMENT]."""

import json
import os
import re
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

torch.set_float32_matmul_precision("high")

STEPS = range(14)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(16, 16), nn.Linear(16, 16)

    def forward(self, x):
        return self.second(self.first(x).relu()).square().mean()  # the model


class Inlined(torch.optim.Optimizer):
    """Dynamo compiles all of its step into the caller's graph."""

    def __init__(self, parameters):
        super().__init__(parameters, {})

    @torch.no_grad()
    def step(self):
        for parameter in self.param_groups[0]["params"]:
            parameter.sub_(parameter.grad, alpha=0.01)


def build():
    return Net().cuda(), torch.ones(8, 16, device="cuda")


def calls_in_wrappers():
    """Inductor's own account of a step: each of its generated wrappers runs once."""
    texts = [path.read_text() for path in Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).rglob("*.py")]
    calls = "".join(text.partition("def call(")[2] for text in texts)
    return {
        "kernels": sorted(re.findall(r"^ +(triton_\w+)\.run\(", calls, re.MULTILINE)),
        "products": len(re.findall(r"^ +extern_kernels\.", calls, re.MULTILINE)),
    }


def inductor(mode):
    model, x = build()
    optimizer = torch.optim.SGD(model.parameters(), foreach=True)
    fast, update = torch.compile(model, mode=mode), torch.compile(optimizer.step)
    gradient = torch.ones((), device="cuda")
    for _ in STEPS:
        fast(x).backward(gradient)
        update()
        optimizer.zero_grad()
    print("result", json.dumps(calls_in_wrappers()))


def optimizers(backend):
    """One step for each update of each optimizer, although none has its range."""
    model, x = build()
    for kind in torch.optim.AdamW, torch.optim.SGD:
        optimizer = kind(model.parameters())
        update = torch.compile(lambda own=optimizer: own.step(), backend=backend)
        for _ in range(7):
            for _micro_batch in range(2):
                model(x).backward()
            update()
            optimizer.zero_grad()


def past_the_limit():
    """After two compilations, the optimizer's step runs eagerly inside its compiled wrapper."""
    torch._dynamo.config.recompile_limit = 2
    model, x = build()
    optimizer = torch.optim.Adam(model.parameters())
    update = torch.compile(lambda: optimizer.step(), backend="aot_eager")
    for step in STEPS:
        model(x).backward()
        optimizer.param_groups[0]["lr"] = 0.1 / (step + 1)
        update()


def inlined(eager_steps):
    model, x = build()
    optimizer = Inlined(model.parameters())
    loss_of = torch.compile(lambda: model(x), backend="aot_eager")
    update = torch.compile(lambda: optimizer.step(), backend="aot_eager", fullgraph=True)
    for step in STEPS:
        loss_of().backward()
        optimizer.step() if step < int(eager_steps) else update()


def other_writes():
    """None of these writes to a parameter is a compiled update."""
    model, x = build()
    norm = nn.BatchNorm1d(16).cuda()

    @torch.compile(backend="aot_eager")
    def in_place(hidden):
        with torch.no_grad():
            norm.weight.clamp_(-1, 1)
        return norm(hidden).relu_()

    optimizer = torch.optim.SGD(model.parameters())
    for _ in STEPS:
        for _micro_batch in range(3):
            with torch.no_grad():
                model.first.weight.clamp_(-1, 1)
            model(in_place(model.first(x))).backward()
        optimizer.step()


def waits(backend):
    model, x = build()
    offsets, scales = torch.ones(8, 16), torch.ones(8, 16)

    def loss_of(x):
        x = x.sin()
        x = x + offsets.cuda()  # uploads
        return model(x * scales.cuda())  # scales

    if backend != "none":
        loss_of = torch.compile(loss_of, backend=backend, fullgraph=True)
    optimizer = torch.optim.SGD(model.parameters())
    for _ in STEPS:
        loss_of(x).backward()
        optimizer.step()


def waits_after_a_break():
    model, x = build()
    offsets = torch.ones(8, 16)

    @torch.compile(backend="aot_eager")
    def loss_of(x):
        if x.sum() > 0:
            x = x * 2
        loss = model(x.sin() + offsets.cuda())
        loss.item()
        return loss

    optimizer = torch.optim.SGD(model.parameters())
    for _ in STEPS:
        loss_of(x).backward()
        optimizer.step()


def whole_step(how, scratch_bytes=0):
    model, x = build()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True, capturable=True)

    def step():
        optimizer.zero_grad()
        torch.empty(int(scratch_bytes), dtype=torch.uint8, device="cuda")
        model(x).backward()  # the passes
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    step()
    if how == "graphed":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
    for _ in STEPS:
        graph.replay() if how == "graphed" else step()


def wide(backend):
    """A compiled graph saves its hidden layer beside its input, and that is larger."""
    model = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 1)).cuda()
    x, optimizer = torch.ones(4, 8, 16, device="cuda"), torch.optim.SGD(model.parameters())
    fast = model if backend == "none" else torch.compile(model, backend=backend)
    for _ in STEPS:
        fast(x).sum().backward()
        optimizer.step()


def captures(count):
    """A graph for each of that many shapes, as they are met."""
    model, x = build()
    optimizer, graphs = torch.optim.SGD(model.parameters()), {}
    for step in range(20):
        model(x).backward()
        optimizer.step()
        size = step % int(count) + 1
        if size not in graphs:
            graphs[size] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graphs[size]):  # captures
                x[:size].add_(1)
        graphs[size].replay()


def collectives(count):
    """Two ranks."""
    store = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).with_name(f"store-{count}")
    rank = int(os.fork() == 0)
    dist.init_process_group("nccl", init_method=f"file://{store}", rank=rank, world_size=2)
    model, x = build()
    buffer, graph = torch.zeros(1 << 18, device="cuda"), torch.cuda.CUDAGraph()
    dist.all_reduce(buffer)
    with torch.cuda.graph(graph):
        for _ in range(int(count)):
            dist.all_reduce(buffer)  # reduces
    optimizer = torch.optim.SGD(model.parameters())
    for _ in STEPS:
        model(x).backward()
        optimizer.step()
        graph.replay()
    dist.destroy_process_group()
    os._exit(os.waitstatus_to_exitcode(os.wait()[1]) if rank == 0 else 0)


def triton_loop(count):
    global tl
    import triton
    import triton.language as tl

    @triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 2)], key=[], rep=1)
    @triton.jit
    def bump(pointer):
        tl.store(pointer + tl.arange(0, 16), tl.load(pointer + tl.arange(0, 16)) + 1)

    model, x = build()
    optimizer = torch.optim.SGD(model.parameters())
    for _ in STEPS:
        model(x).backward()
        optimizer.step()
        for _ in range(int(count)):
            bump[(1,)](x)  # launches


globals()[sys.argv[1]](*sys.argv[2:])
