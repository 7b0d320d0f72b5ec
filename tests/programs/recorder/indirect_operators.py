"""Work that PyTorch's dispatcher does not see: indirect_operators.py LOOP [ARGUMENT]."""

import json
import re
import sys

import torch
from torch import nn

STEPS = range(1, 13)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm = nn.Linear(256, 128), nn.LayerNorm(128)
        self.second = nn.Linear(128, 256)

    def forward(self, x):
        return self.second(self.norm(self.first(x)).relu()).square().mean()


def build():
    model = Net().cuda()
    return model, torch.ones(96, 256, device="cuda"), torch.optim.SGD(model.parameters())


def graphed(capture_step):
    """Eager until that step, which captures a whole step. It and the later ones replay that."""
    model, x, optimizer = build()

    def train():
        model(x).backward()
        optimizer.step()

    graph = torch.cuda.CUDAGraph()
    for step in STEPS:
        if step <= int(capture_step):
            optimizer.zero_grad()
        if step == int(capture_step):
            with torch.cuda.graph(graph):
                train()
        graph.replay() if step >= int(capture_step) else train()


def never_replayed():
    """Steps 3 and 6 also capture a forward pass."""
    model, x, optimizer = build()
    for step in STEPS:
        optimizer.zero_grad()
        if step in (3, 6):
            with torch.no_grad(), torch.cuda.graph(torch.cuda.CUDAGraph()):
                model(x)
        model(x).backward()
        optimizer.step()


def accesses_of(kernel, arguments):
    """What a kernel's own source loads and stores. An in_out_ptr counts as both, even if it is only
    memory that Inductor reuses."""
    tensors = {
        name: [list(value.shape), list(value.stride()), value.element_size()]
        for name, value in zip(kernel.fn.arg_names, arguments, strict=False)
        if isinstance(value, torch.Tensor)
    }

    def used_by(verb):
        names = re.findall(rf"tl\.{verb}\((\w+)", kernel.fn.src)
        return [tensor for name, tensor in tensors.items() if name in names or "in_out" in name]

    return [kernel.inductor_meta["kernel_name"], used_by("load"), used_by("store")]


def compiled(mode):
    """Prints the kernels of step 8, in which the recorder does not look at operators."""
    from torch._dynamo.utils import counters
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    model, x, optimizer = build()
    fast, kernels, run = torch.compile(model, mode=mode), [], CachingAutotuner.run

    def logged(kernel, *arguments, **keywords):
        kernels.append(accesses_of(kernel, arguments))
        return run(kernel, *arguments, **keywords)

    for step in STEPS:
        CachingAutotuner.run = logged if step == 8 else run
        optimizer.zero_grad()
        fast(x).backward()
        optimizer.step()
    print("result", json.dumps({"kernels": kernels, "graphs": counters["stats"]["unique_graphs"]}))


def hand_written():
    global tl
    import triton
    import triton.language as tl

    @triton.jit
    def scale(source, factor, target, count: tl.constexpr):
        tl.store(target + tl.arange(0, count), tl.load(source + tl.arange(0, count)) * factor)

    model, x, optimizer = build()
    target = torch.empty(16, device="cuda", dtype=torch.float16)
    for _ in range(4):
        scale[(1,)](model.first.weight, 2.0, target, 16)
        model(x).backward()
        optimizer.step()


globals()[sys.argv[1]](*sys.argv[2:])
