"""A job with dropout, DataLoader workers, torch.profiler and torch.compile.

Its argument is the workers' start method. It prints all that the recorder must not change.
"""

import collections
import json
import subprocess
import sys

import torch
import torch._dynamo.testing
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Noise(torch.utils.data.Dataset):
    def __len__(self):
        return 48

    def __getitem__(self, index):
        return torch.randn(16)


def penalty(output):
    return output.square().mean()


def train_step(model, optimizer, batch):
    loss = compiled(model, batch.to(DEVICE, non_blocking=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item().hex()


def halve(gradient):
    return gradient / 2


def errors():
    """C++ exceptions through the allocator's wrapper and the engine's, and a hook's own."""
    leaf = torch.ones(2, device=DEVICE, requires_grad=True)
    leaf.register_hook(lambda _: 1 / 0)
    changed = leaf.exp()
    changed += 1
    for attempt in lambda: torch.empty(1 << 60), changed.sum().backward, leaf.sum().backward:
        try:
            attempt()
        except (RuntimeError, ZeroDivisionError) as error:
            yield str(error).partition("\n")[0]


if __name__ == "__main__":
    torch.manual_seed(0)
    compiler = torch._dynamo.testing.CompileCounter()
    compiled = torch.compile(lambda model, batch: penalty(model(batch)), backend=compiler)
    model = nn.Sequential(nn.Linear(16, 16), nn.Dropout(0.5), nn.Linear(16, 4)).to(DEVICE)
    for parameter in model.parameters():
        parameter.register_hook(halve)
    optimizer = torch.optim.Adam(model.parameters())
    loader = torch.utils.data.DataLoader(
        Noise(), batch_size=4, num_workers=2, multiprocessing_context=sys.argv[1]
    )
    losses = []
    profiler = torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU],
        profile_memory=True,
        with_stack=sys.version_info >= (3, 12),  # before 3.12, it displaces --step-at
    )
    for step, batch in enumerate(loader, 1):
        if step == 3:  # its hooks are traced
            profiler.start()
        losses.append(train_step(model, optimizer, batch))
        if step == 3:
            profiler.stop()
            subprocess.run(["true"], check=True)
    events = [event for event in profiler.events() if event.name.startswith("aten::")]
    result = {
        "losses": losses,
        "weights": [value.hex() for value in model[2].weight.flatten().tolist()],
        "next_random": torch.rand(1, device=DEVICE).item().hex(),
        "compiled": [compiler.frame_count, compiler.op_count],
        "errors": list(errors()),
        "graph_breaks": len(torch._dynamo.utils.counters["graph_break"]),
        "profiled": collections.Counter(event.name for event in events),
        "profiled_bytes": sum(event.self_cpu_memory_usage for event in events),
    }
    print("result", json.dumps(result))
