"""A workload of the overhead benchmark. It runs a step per line of input, and prints its time."""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import torch
from torch import nn

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples"))
from workloads import CLASSES, MODES, VOCABULARY, Transformer

Step = Callable[[], None]
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}
PASSES_TO_COMPILE = 3  # one compiles, one captures CUDA graphs, and one replays them


def training_step(model: nn.Module, inputs: torch.Tensor, device: str) -> Step:
    """A loop as people write it: upload a batch, clip, update, and read the loss."""
    optimizer = torch.optim.AdamW(model.to(device).parameters())
    batch = [inputs, torch.randint(CLASSES, (len(inputs),))]
    if device == "cuda":
        batch = [tensor.pin_memory() for tensor in batch]

    def step() -> None:
        x, y = (tensor.to(device, non_blocking=True) for tensor in batch)
        loss = nn.functional.cross_entropy(model(x), y)
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()

    return step


def cpu_transformer(_: Path) -> Step:
    return training_step(Transformer(128, 4), torch.randint(VOCABULARY, (4, 32)), "cpu")


def null_transformer(_: Path) -> Step:
    """The tensors are tiny, so that the null device's copies do not hide the recorder's cost."""
    return training_step(Transformer(16, 2), torch.randint(VOCABULARY, (2, 8)), "cuda")


def compiled_transformer(mode: str) -> Step:
    """It compiles in passes with no update, so that the recorder numbers the steps as we do."""
    model, tokens = Transformer(16, 2).cuda(), torch.randint(VOCABULARY, (2, 8))
    compiled = cast(nn.Module, MODES[mode](model))
    for _ in range(PASSES_TO_COMPILE):
        compiled(tokens.cuda()).square().sum().backward()
        model.zero_grad()
    torch.compiler.set_stance("fail_on_recompile")
    return training_step(compiled, tokens, "cuda")


def null_compiled(_: Path) -> Step:
    return compiled_transformer("compiled")


def null_graphed(_: Path) -> Step:
    return compiled_transformer("graphed")


def null_linear(_: Path) -> Step:
    return training_step(nn.Linear(8, CLASSES), torch.randn(4, 8), "cuda")


def deepspeed_zero2(scratch: Path) -> Step:
    os.environ.update(RANK="0", WORLD_SIZE="1", LOCAL_RANK="0", GLOO_SOCKET_IFNAME="lo")
    import deepspeed  # type: ignore[import-not-found]

    # On the CPU, DeepSpeed would compile a shared-memory all-reduce.
    vars(sys.modules["deepspeed.comm.torch"])["build_shm_op"] = lambda: None
    store = f"file://{scratch}/store-{os.getpid()}"
    torch.distributed.init_process_group("gloo", store, rank=0, world_size=1)
    deepspeed.init_distributed("gloo")
    model = nn.Sequential(*(nn.Linear(64, 64) for _ in range(75)))
    config = {
        "train_micro_batch_size_per_gpu": 4,
        "steps_per_print": 1 << 30,
        "zero_optimization": {"stage": 2, "reduce_bucket_size": 1 << 20},
    }
    optimizer = torch.optim.Adam(model.parameters())
    engine = deepspeed.initialize(model=model, optimizer=optimizer, config=config)[0]
    inputs = torch.randn(4, 64)

    def step() -> None:
        engine.backward(engine(inputs).square().mean())
        with torch.no_grad():
            engine.step()

    return step


WORKLOADS = {
    workload.__name__.replace("_", "-"): workload
    for workload in (
        cpu_transformer,
        deepspeed_zero2,
        null_transformer,
        null_compiled,
        null_graphed,
        null_linear,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    parser.add_argument("--torch-profiler", action="store_true")
    options = parser.parse_args()
    # Libraries and tools print too, so the times get a descriptor of their own.
    times = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    # A tool's other processes are free to use another core.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.manual_seed(0)
    step, clock = WORKLOADS[options.workload](options.scratch), CLOCKS[options.clock]
    profiler: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
    if options.torch_profiler:
        activities = [torch.profiler.ProfilerActivity.CPU]
        profiler = torch.profiler.profile(activities=activities, with_stack=True)
    with profiler:
        print("ready", os.getpid(), file=times)
        for _ in sys.stdin:
            start = clock()
            step()
            print(clock() - start, file=times)
        if options.torch_profiler:
            os._exit(0)  # it would take minutes to process its events, which is not step time


if __name__ == "__main__":
    main()
