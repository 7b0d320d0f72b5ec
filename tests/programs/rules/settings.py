"""Loops with a setting and without: settings.py CASE on|off [STORE RANKS].

A line that ends with the names of cases is where their finding belongs.
"""

import contextlib
import json
import os
import sys

import torch
import torch._dynamo  # every rank's optimizer would import it
import torch.distributed as dist
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.parallel import DistributedDataParallel

CASE, ON = sys.argv[1], sys.argv[2] == "on"
STEPS = 14


def mlp():
    return nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)).cuda()


def train(model, loss_of=None, around=lambda step: contextlib.nullcontext(), after=None):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, fused=True)
    x = torch.ones(4, 8, device="cuda")
    for step in range(STEPS):
        with around(step):  # anomaly_block rare_anomaly
            loss = (loss_of(step) if loss_of else model(x)).sum()
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if after:
            after(loss.detach())


def anomaly():
    torch.autograd.set_detect_anomaly(ON)  # anomaly
    train(mlp(), after=lambda loss: loss.item())  # unrelated


def anomaly_block():
    def around(step):
        return torch.autograd.detect_anomaly(check_nan=False) if ON else contextlib.nullcontext()

    train(mlp(), around=around)


def rare_anomaly():
    def around(step):
        return torch.autograd.detect_anomaly() if step == 6 else contextlib.nullcontext()

    train(mlp(), around=around)


def compiled():
    """The compiler traces each backward pass in anomaly mode, here in a late step too."""
    model = mlp()
    traced = torch.compile(model, backend="aot_eager", dynamic=False)
    train(model, lambda step: traced(torch.ones(4 + (step == 7), 8, device="cuda")))


def launch_blocking():
    os.environ.setdefault("CUDA_LAUNCH_BLOCKING", str(int(ON)))  # launch_blocking
    train(mlp())


def launch_blocking_too_late():
    model = mlp()
    os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    train(model)


def launch_blocking_undone():
    os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    del os.environ["CUDA_LAUNCH_BLOCKING"]
    train(mlp())


def no_caching():
    os.environ.update(PYTORCH_NO_CUDA_MEMORY_CACHING=str(int(ON)))  # no_caching
    train(mlp())


def convolve(size_of):
    torch.backends.cudnn.benchmark = ON  # benchmark
    model = nn.Conv1d(2, 2, 3).cuda()

    def loss_of(step):
        with torch.backends.cudnn.flags(enabled=True, benchmark=False):
            x = torch.ones(2, 2, size_of(step), device="cuda")
        return model(x)

    train(model, loss_of)


def benchmark():
    convolve(lambda step: 8 + step)


def few_shapes():
    convolve(lambda step: 8 + min(step // 2, 4))


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.main, self.side = mlp(), mlp()

    def forward(self, x, skips=False):
        return self.main(x), 0 if skips else self.side(x)


def parallel(loss_of, **options):
    model = DistributedDataParallel(Branches(), find_unused_parameters=ON, **options)  # find_unused
    x = torch.ones(4, 8, device="cuda")
    train(model, lambda step: loss_of(model, x, step))


def find_unused():
    parallel(lambda model, x, step: sum(model(x)))


def unused_once_on_one_rank():
    parallel(lambda model, x, step: sum(model(x, skips=step == 8 and dist.get_rank() == 1)))


def ignored_output():
    parallel(lambda model, x, step: model(x)[0])


def static_graph():
    parallel(lambda model, x, step: sum(model(x)), static_graph=True)


def reduce_losses():
    train(mlp(), after=lambda loss: dist.all_reduce(loss, async_op=True).wait())


blocking_wait = distributed_debug = reduce_losses


def every_switch():
    torch.backends.cuda.matmul.fp32_precision = "tf32"  # matmul_tf32
    torch.backends.cudnn.allow_tf32 = False  # cudnn_tf32
    torch.backends.cudnn.enabled = False  # cudnn_enabled
    torch.backends.cudnn.deterministic = True  # cudnn_deterministic
    torch.use_deterministic_algorithms(True, warn_only=True)  # deterministic_algorithms
    os.environ["PYTORCH_ALLOC_CONF"] = "max_split_size_mb:64"  # PYTORCH_ALLOC_CONF
    os.environ["PRIVATE_VARIABLE"] = "".join(["hunter", "2"])
    model, x = mlp(), torch.ones(4, 8, device="cuda")

    def loss_of(step):
        with torch.autocast("cuda", torch.bfloat16):  # autocast
            y = model(x)
            for _ in range(300 if step in (2, 6) else 3):
                with sdpa_kernel(SDPBackend.MATH):  # flash_attention
                    y = y + 1
                y = y + 1
        return y

    train(model, loss_of)
    name, capability = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
    print("result", json.dumps([name, "{}.{}".format(*capability)]))


def set_before_groups():
    if CASE == "blocking_wait" and ON:
        os.environ["TORCH_NCCL_BLOCKING_WAIT"] = "1"  # blocking_wait
    if CASE == "distributed_debug" and ON:
        os.environ["TORCH_DISTRIBUTED_DEBUG"] = "DETAIL"  # distributed_debug
        dist.set_debug_level_from_env()


def run_rank(rank, size):
    dist.init_process_group("nccl", f"file://{sys.argv[3]}", rank=rank, world_size=size)
    globals()[CASE]()
    dist.destroy_process_group()


def fork_ranks(size):
    set_before_groups()
    context = torch.multiprocessing.get_context("fork")
    ranks = [context.Process(target=run_rank, args=(rank, size)) for rank in range(size)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
    return int(any(rank.exitcode for rank in ranks))


if len(sys.argv) > 3:
    sys.exit(fork_ranks(int(sys.argv[4])))
globals()[CASE]()
