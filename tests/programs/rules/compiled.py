"""Loops under torch.compile: `compiled.py CASE [STEPS]`.

A line that a finding must name ends in a comment with the names of its cases.
"""

import itertools
import json
import logging
import os
import sys
import time

import torch
import torch.nn.functional as F
from torch import nn

CASES = {}
DEVICE = os.environ.get("DEVICE", "cuda")
STEPS = int(sys.argv[2]) if len(sys.argv) > 2 else 12
log = logging.getLogger("model")
counts = {"runs": 0}


def case(function):
    CASES[function.__name__] = function
    return function


def counting(graph, inputs):
    """A backend that runs the graph eagerly, and counts its runs."""

    def run(*arguments):
        counts["runs"] += 1
        return graph(*arguments)

    return run


def compiled(function, backend=counting, **options):
    return torch.compile(function, backend=backend, **options)


def batch(*sizes):
    return torch.randn(*(sizes or [4]), 8, device=DEVICE)


def linear():
    return nn.Linear(8, 8).to(DEVICE)


def train(model, forward, after=lambda step: None):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(STEPS):
        forward(step).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        after(step)


def train_blocks(block, count=3):
    model = nn.Sequential(*[block(8, 8) for _ in range(count)]).to(DEVICE)
    fast = compiled(model)
    train(model, lambda step: fast(batch()))


def train_function(function):
    model, fast = linear(), compiled(function)
    train(model, lambda step: fast(model(batch())))


def scheduled(rate):
    torch._dynamo.config.recompile_limit = 3  # each compile takes a second
    model = nn.Linear(8, 8, bias=False).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=rate)  # float_rate
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, total_iters=100)
    update = compiled(lambda: optimizer.step(), "aot_eager")  # it specialises on floats
    for _ in range(STEPS):
        model(batch()).square().mean().backward()
        update()  # second_optimizer
        schedule.step()
        optimizer.zero_grad()


@case
def float_rate():
    scheduled(0.01)


@case
def second_optimizer():
    torch.optim.Adam(linear().parameters())
    scheduled(0.01)


@case
def stepped_rate():
    model = linear()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)  # stepped_rate
    update = compiled(optimizer.step, "aot_eager")
    for step in range(STEPS):
        model(batch()).square().mean().backward()
        optimizer.param_groups[0]["lr"] = 0.1 / (1 + step // 4)
        update()
        optimizer.zero_grad()


@case
def tensor_rate():
    scheduled(torch.tensor(0.01))


class Counting(nn.Linear):
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.calls = 0

    def forward(self, x):
        return super().forward(x) / (1 + self.calls)  # counter rare_counter


def count_every(period):
    model = Counting(8, 8).to(DEVICE)
    fast = compiled(model)

    def after(step):
        model.calls = (step + 1) // period

    train(model, lambda step: fast(batch()), after)


@case
def counter():
    count_every(1)


@case
def rare_counter():
    count_every(5)


@case
def changed_once():
    count_every(7)


@case
def static_shapes():
    model = linear()
    fast = compiled(model, dynamic=False)
    train(model, lambda step: fast(batch(2, 3 + step // 2)))  # static_shapes


@case
def few_shapes():
    model = linear()
    fast = compiled(model, dynamic=False)
    train(model, lambda step: fast(batch(2, 3 + max(step - 2, 0) % 3)))


@case
def new_function():
    model, fast = linear(), compiled(lambda activation, x: activation(x))  # new_function

    def forward(step):
        class Activation(nn.Module):
            def forward(self, x):
                return x.tanh()

        return fast(Activation(), model(batch()))

    train(model, forward)


@case
def secrets():
    model = linear()

    @compiled
    def fast(x, name, table):
        return x * len(name) * table[name]  # secrets

    def forward(step):
        name = os.environ["CANARY"] + "x" * step
        return fast(model(batch()), name, {name: 2})

    train(model, forward)


@case
def growing_list():
    model, history = linear(), []

    @compiled
    def fast(x):
        return x + sum(history)  # growing_list

    train(model, lambda step: fast(model(batch())), lambda step: history.append(batch()))


@case
def reset():
    model = linear()
    fast = compiled(model)
    train(model, lambda step: fast(batch()), lambda step: torch.compiler.reset())  # reset


def widths(sizes):
    model = nn.Sequential(*[nn.Linear(*pair) for pair in itertools.pairwise(sizes)]).to(DEVICE)
    return model, compiled(lambda layer, x: layer(x).tanh())


@case
def many_blocks():
    model, fast = widths(range(8, 20))

    def forward(step):
        x = batch()
        for layer in model:
            x = fast(layer, x)  # many_blocks
        return x

    train(model, forward)


@case
def well_written():
    """Blocks that differ, lengths that vary, a last batch of one, and an evaluation each epoch."""
    model, fast = widths([8, 16, 8])

    def forward(step):
        x = batch(4, 3 + step // 2)
        for layer in model:
            x = fast(layer, x)
        return x

    def evaluate(step):
        if step % 5 == 4:
            with torch.no_grad():
                forward(step)

    train(model, forward, evaluate)


@case
def two_dimensions():
    model = linear()
    fast = compiled(model)
    sizes = [(4, 4)] * 2 + [(4, 5), (4, 6), (3, 6), (1, 6)] + [(5, 7)] * STEPS
    train(model, lambda step: fast(batch(*sizes[step])))


@case
def accumulation():
    model = nn.Sequential(linear(), nn.Tanh())

    def passes(batches):
        for x in batches:
            model(x).sum().backward()  # accumulation

    fast, optimizer = compiled(passes), torch.optim.SGD(model.parameters())
    for _ in range(STEPS):
        fast([batch(), batch()])
        optimizer.step()


@case
def logged():
    class Block(nn.Linear):
        def forward(self, x):
            x = F.gelu(super().forward(x))
            log.debug("in a block")  # logged
            return x * torch.sigmoid(x)

    train_blocks(Block)


@case
def unbroken():
    class Block(nn.Linear):
        def forward(self, x):
            x = F.gelu(super().forward(x))
            return x * torch.sigmoid(x)

    train_blocks(Block)


@case
def branch():
    def clamp(x):
        if x.abs().max() > 1e9:  # branch
            x = x / 2
        return x

    train_function(lambda x: clamp(x.sin()).cos())


@case
def in_loop():
    def layers(x):
        for _ in range(3):
            x = x.sin()
            print(end="")  # in_loop
        return x

    train_function(layers)


@case
def in_try():
    def work(x):
        x = x.sin().cos()
        try:  # in_try
            print(end="")
        finally:
            x = x * 2
        return x

    train_function(work)


@case
def called_in_try():
    def report(x):
        print(end="")  # called_in_try
        return x.tanh()

    def work(x):
        x = x.sin().cos()
        x = x + 1
        try:
            return report(x)
        finally:
            x = None

    train_function(work)


@case
def several():
    def work(x):
        x = x.sin()
        time.time()  # several
        x = x * len(x.tolist())  # several
        return x.cos()

    train_function(work)


@case
def in_library():
    class Block(nn.Linear):
        def forward(self, x):
            x = super().forward(x)
            torch.testing.assert_close(x, x)  # in_library
            return x.cos()

    train_blocks(Block, 2)


@case
def only_in_warm_up():
    def work(x, is_first):
        x = x.sin()
        if is_first:
            print(end="")
        return x.cos()

    def set_up(x):
        for _ in range(2):
            print(end="")
            x = x.sin()

    model, fast = linear(), compiled(work)
    compiled(set_up)(batch())
    train(model, lambda step: fast(model(batch()), step == 0))


@case
def only_in_evaluation():
    @compiled
    def score(x):
        x = x.sin()
        print(end="")  # only_in_evaluation
        return x.cos()

    model = linear()
    train(model, lambda step: model(batch()), lambda step: step % 4 == 3 and score(batch()))


@case
def disabled():
    @torch.compiler.disable
    def by_hand(x):
        return x.tanh()

    def work(x):
        x = by_hand(x.sin()).cos()
        torch._dynamo.graph_break()
        for _ in range(2):
            x = by_hand(x.sin())
        return x

    train_function(work)


@case
def whole_step():
    model = linear()
    optimizer = torch.optim.AdamW(model.parameters())

    def train_step(x):
        optimizer.zero_grad()
        model(x).square().mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    fast = compiled(train_step, "aot_eager")
    for _ in range(STEPS):
        fast(batch())


@case
def other_records():
    del torch._dynamo.utils.guard_failures
    logged()


@case
def other_counter():
    counter = torch._dynamo.convert_frame._WaitCounter
    torch._dynamo.convert_frame._WaitCounter = lambda name: counter("another name")
    logged()


def join():
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=64, n_positions=32, n_embd=16, n_layer=2, n_head=2)
    return GPT2LMHeadModel(config).to(DEVICE)


def train_language_model(model, fast):
    def forward(step):
        tokens = torch.randint(64, (2, 8 + step // 2), device=DEVICE)
        return fast(input_ids=tokens, labels=tokens, use_cache=False).loss

    def evaluate(step):
        if step % 6 == 5:
            model.eval()
            with torch.no_grad():
                forward(step)
            model.train()

    train(model, forward, evaluate)


@case
def transformer():
    model = gpt2()
    train_language_model(model, compiled(model))


@case
def ddp():
    join()
    model = nn.Sequential(*[nn.Linear(*sizes) for sizes in [(8, 600), (600, 600), (600, 600)]])
    wrapped = nn.parallel.DistributedDataParallel(model.to(DEVICE), bucket_cap_mb=1)
    fast = compiled(lambda x: wrapped(x.sin()).cos())
    train(model, lambda step: fast(batch()))


def sharded(compiles_blocks):
    from torch.distributed.fsdp import fully_shard

    class Block(nn.Linear):
        def forward(self, x):
            return x + super().forward(x).tanh()

    join()
    model = nn.Sequential(*[Block(8, 8) for _ in range(3)]).to(DEVICE)
    for block in model:
        if compiles_blocks:
            block.compile(backend=counting)
        fully_shard(block)
    fully_shard(model)
    fast = model if compiles_blocks else compiled(model)
    train(model, lambda step: fast(batch()))


@case
def sharded_blocks():
    sharded(True)


@case
def sharded_model():
    sharded(False)


if __name__ == "__main__":
    torch.manual_seed(0)
    CASES[sys.argv[1]]()
    counts["graphs"] = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    print("result", json.dumps(counts))
