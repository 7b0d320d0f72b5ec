"""snapshots.py FOLDER CASE...: dumps a memory snapshot of each case, and prints PyTorch's peaks."""

import collections
import contextlib
import gc
import json
import random
import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

MEGABYTE = 1 << 20
history = torch.cuda.memory._record_memory_history
configure = getattr(torch._C, "_accelerator_setAllocatorSettings", None)
configure = configure or torch.cuda.memory._set_allocator_settings


class Model(nn.Module):
    """Its sizes are odd, so that blocks are rounded, and some large ones are left unsplit."""

    def __init__(self):
        super().__init__()
        self.first = nn.Linear(515, 1301)
        self.middle = nn.Sequential(nn.LayerNorm(1301), nn.Linear(1301, 2311), nn.GELU())
        self.last = nn.Linear(2311, 7)

    def forward(self, batch):
        return self.last(checkpoint(self.middle, self.first(batch), use_reentrant=False))


def train(steps=5, before_step=lambda step: None, kept=None):
    model = Model().cuda()  # the weights
    optimizer = torch.optim.AdamW(model.parameters())
    inputs, labels = torch.zeros(1103, 515), torch.zeros(1103, dtype=torch.long)
    for step in range(steps):
        before_step(step)
        batch, targets = inputs.cuda(), labels.cuda()  # the batch
        loss = nn.functional.cross_entropy(model(batch), targets)
        loss.backward()  # the pass
        optimizer.step()
        optimizer.zero_grad()
        if kept is not None:
            kept.append(batch * 2)  # the leak
    return model, optimizer


def churn(seed=1, rounds=600, before_round=lambda number: None):
    """Blocks of every size, some of them in use on a second stream when they are freed."""
    generator, live, other = random.Random(seed), [], torch.cuda.Stream()
    for number in range(rounds):
        before_round(number)
        size = generator.randint(1, generator.choice([600, MEGABYTE, 5 * MEGABYTE, 40 * MEGABYTE]))
        live.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
        if generator.random() < 0.1:
            live[-1].record_stream(other)
        while len(live) > generator.randint(10, 60):
            del live[generator.randrange(len(live))]
        if number % 170 == 169:
            torch.cuda.empty_cache()
    return live


def starting_at(first, **options):
    def start(number):
        if number == first:
            history(**options)
            torch.cuda.reset_peak_memory_stats()

    return start


def recorded(work, settings="", **options):
    def case():
        if settings:
            configure(settings)
        history(**options)
        return work()

    return case


def runs_out():
    model = train(3)
    with contextlib.suppress(torch.OutOfMemoryError):
        torch.empty(1 << 42, dtype=torch.uint8, device="cuda")  # too much
    return model


def on_two_devices():
    last = torch.cuda.device_count() - 1
    return [torch.empty(size, device=at) for at, size in [(0, 9), (last, 999_999), (0, 77)]]


CASES = {
    "whole": recorded(train),
    "python": recorded(train, stacks="python"),
    "wrapped": recorded(lambda: train(8), max_entries=600),
    "late": lambda: train(6, starting_at(3)),
    "expandable": recorded(train, "expandable_segments:True"),
    "no_context": recorded(train, context=None),
    "state": recorded(train, enabled="state"),
    "off": train,
    "leaks": recorded(lambda: train(12, kept=collections.deque()), stacks="python"),
    "runs_out": recorded(runs_out),
    "two_devices": recorded(on_two_devices),
    "churn": recorded(churn, stacks="python"),
    "churn_late": lambda: churn(2, 600, starting_at(300, stacks="python")),
    "churn_short": lambda: churn(14, 340, starting_at(300, stacks="python")),
    "churn_expandable": recorded(churn, "expandable_segments:True", stacks="python"),
    "churn_unsplit": recorded(churn, "max_split_size_mb:21", stacks="python"),
    "churn_rounded": recorded(churn, "roundup_power2_divisions:[4:2,16:8,>:4]", stacks="python"),
}


def start_afresh():
    torch.cuda.init()
    history(None)
    gc.collect()
    torch.cuda.synchronize()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    configure("expandable_segments:False")
    for device in range(torch.cuda.device_count()):
        torch.cuda.reset_peak_memory_stats(device)
        torch.cuda.reset_accumulated_memory_stats(device)


def run(folder, name):
    start_afresh()
    held = CASES[name]()
    torch.cuda.memory._dump_snapshot(f"{folder}/{name}.pickle")
    device = max(range(torch.cuda.device_count()), key=torch.cuda.max_memory_allocated)
    stats = torch.cuda.memory_stats(device)
    figures = {
        "peak": torch.cuda.max_memory_allocated(device),
        "reserved": torch.cuda.max_memory_reserved(device),
        "requested": stats["requested_bytes.all.peak"],
        "allocated_in_all": stats["allocated_bytes.all.allocated"],
        "at_the_end": torch.cuda.memory_allocated(device),
    }
    print("result", json.dumps([name, figures]))
    del held


if __name__ == "__main__":
    for case in sys.argv[2:] or CASES:
        run(sys.argv[1], case)
