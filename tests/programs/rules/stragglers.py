"""Loops in which some ranks are late, or only seem so: stragglers.py CASE STORE RANKS."""

import gc
import os
import sys
import time

import torch
import torch._dynamo  # every rank's optimizer would import it
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

# Asking CUDA would rule out forking.
DEVICE = "cuda" if os.environ.get("STALLTRACE_NULL_DEVICE") else "cpu"
STEPS = 14
DELAY = 0.06


def build():
    return nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)).to(DEVICE)


def train(after_step, model=None, batches=range(STEPS)):
    model = model or DistributedDataParallel(build())
    optimizer = torch.optim.SGD(model.parameters())
    x = torch.ones(4, 8, device=DEVICE)
    for step in batches:  # the loop
        model(x).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        after_step(step)


def pause(is_due, seconds=DELAY):
    if is_due:
        time.sleep(seconds)  # the sleep


def compute(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:  # the computation
        pass


def on_time(rank):
    train(lambda step: None)


def sleeps(rank):
    train(lambda step: pause(rank == 1))


def all_sleep(rank):
    train(lambda step: pause(True))


def take_turns(rank):
    train(lambda step: pause(step % 2 == rank))


def half_sleep(rank):
    train(lambda step: pause(rank >= 2))


def computes(rank):
    train(lambda step: compute(3 * DELAY * rank))


def before_all_reduce(rank):
    total = torch.ones(4, device=DEVICE)
    train(lambda step: (pause(rank == 1), dist.all_reduce(total)), build())


def before_barrier(rank):
    train(lambda step: (pause(rank == 1), dist.barrier()), build())


def saves(rank):
    class SlowStorage:
        def write(self, data):
            return len(data)

        def flush(self):
            time.sleep(3 * DELAY)  # the storage

    def after_step(step):
        if rank == 0 and step % 4 == 3:
            torch.save({"step": step}, SlowStorage())

    train(after_step)


def reads_slowly(rank):
    class Steps(torch.utils.data.Dataset):
        def __len__(self):
            return STEPS

        def __getitem__(self, index):
            pause(rank == 1)
            return index

    train(lambda step: None, batches=torch.utils.data.DataLoader(Steps(), batch_size=None))


def apart(rank):
    """Two jobs of two ranks, of which one is slower."""
    groups = [dist.new_group([0, 1]), dist.new_group([2, 3])]
    model = DistributedDataParallel(build(), process_group=groups[rank // 2])
    train(lambda step: pause(rank >= 2), model)


def pipeline(rank):
    """The last stage has more to compute."""
    activations = torch.ones(4, device=DEVICE)

    def after_step(step):
        if rank == 0:
            dist.send(activations, 1)
            dist.recv(activations, 1)
        else:
            dist.recv(activations, 0)
            compute(DELAY)
            dist.send(activations, 0)

    train(after_step, build())


def collect(is_due):
    """Only a step that is due has a full collection, which nobody calls for."""

    def after_step(step):
        if is_due(step):
            full = gc.get_stats()[2]["collections"]
            gc.enable()
            kept = []
            while gc.get_stats()[2]["collections"] == full:
                kept += [[] for _ in range(10_000)]
            gc.disable()

    gc.disable()
    train(after_step)


def collect_apart(rank):
    collect(lambda step: step % 4 == 2 * rank)


def collect_together(rank):
    collect(lambda step: step % 4 == 0)


def main(rank, size):
    device = torch.device(DEVICE, 0) if DEVICE == "cuda" else None
    backend, store = "nccl" if device else "gloo", f"file://{sys.argv[2]}"
    dist.init_process_group(backend, store, rank=rank, world_size=size, device_id=device)
    globals()[sys.argv[1]](rank)
    dist.destroy_process_group()


if __name__ == "__main__":
    size, context = int(sys.argv[3]), torch.multiprocessing.get_context("fork")
    ranks = [context.Process(target=main, args=(rank, size)) for rank in range(size)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))
