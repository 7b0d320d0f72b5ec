"""Calls that may wait for the GPU, each made while a long kernel runs.

waits.py NAME train     makes the call once in each step of a small training loop
waits.py NAME hold      prints whether the call returns only after the kernel has ended
waits.py NAME hold FILE then also writes a torch.profiler profile of a few steps
"""

import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import HashStore

# A GPU counts about two million cycles in a millisecond.
CYCLES_IN_A_STEP = 40_000_000
CYCLES_IN_A_TRIAL = 200_000_000
CYCLES_IN_A_PROFILE = 8_000_000  # short, since a profile records every call of a spin
STEPS, PROFILED_STEPS, TRIALS = 14, 6, 3
LARGE = 16 << 20  # elements: enough for a segment of their own in PyTorch's allocator


@dataclass
class Workload:
    call: Callable[[], object]
    prepare: Callable[[], object] = lambda: None  # before the kernel, since it may wait too


def on_gpu() -> torch.Tensor:
    return torch.ones(256, device="cuda")


def item() -> Workload:
    number = on_gpu().sum()
    return Workload(lambda: number.item())


def pageable_download() -> Workload:
    source, target = on_gpu(), torch.empty(256)
    return Workload(lambda: target.copy_(source, non_blocking=True))


def pinned_download() -> Workload:
    source, target = on_gpu(), torch.empty(256, pin_memory=True)
    return Workload(lambda: target.copy_(source, non_blocking=True))


def small_pageable_upload() -> Workload:
    source, target = torch.ones(256), on_gpu()
    return Workload(lambda: target.copy_(source, non_blocking=True))


def spin_on(is_done: Callable[[], bool]) -> None:
    while not is_done():
        pass


def event_spin() -> Workload:
    return Workload(lambda: spin_on(torch.cuda.current_stream().record_event().query))


def stream_spin() -> Workload:
    return Workload(lambda: spin_on(torch.cuda.current_stream().query))


def one_query() -> Workload:
    return Workload(lambda: torch.cuda.current_stream().record_event().query())


def query_then_sync() -> Workload:
    def call() -> None:
        torch.cuda.current_stream().query()
        torch.cuda.current_stream().synchronize()

    return Workload(call)


def join_group() -> torch.Tensor:
    """Join a group of one rank and make its communicator. Return a tensor to reduce."""
    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    device = torch.device("cuda", 0)
    dist.init_process_group("nccl", store=HashStore(), rank=0, world_size=1, device_id=device)
    return on_gpu()


def barrier() -> Workload:
    join_group()
    return Workload(lambda: dist.barrier())


def work_wait() -> Workload:
    tensor = join_group()
    return Workload(lambda: dist.all_reduce(tensor, async_op=True).wait())


def blocking_wait() -> Workload:
    os.environ["TORCH_NCCL_BLOCKING_WAIT"] = "1"
    return work_wait()


def work_wait_timeout() -> Workload:
    tensor = join_group()
    return Workload(lambda: dist.all_reduce(tensor, async_op=True).wait(timedelta(seconds=20)))


def empty_cache() -> Workload:
    return Workload(lambda: torch.cuda.empty_cache(), lambda: torch.empty(LARGE, device="cuda"))


def empty_host_cache() -> Workload:
    return Workload(lambda: torch._C._host_emptyCache(), lambda: torch.empty(256, pin_memory=True))


def expandable_segments() -> Workload:
    torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
    return empty_cache()


def background_download() -> Workload:
    source, side, thread = on_gpu(), torch.cuda.Stream(), ThreadPoolExecutor(1)
    downloads: list[Future[torch.Tensor]] = []

    def download(ready: torch.cuda.Event) -> torch.Tensor:
        with torch.cuda.stream(side):
            side.wait_event(ready)
            return source.cpu()

    def hand_over() -> None:
        downloads.append(thread.submit(download, torch.cuda.current_stream().record_event()))

    return Workload(hand_over, lambda: [each.result() for each in downloads])


def train(workload: Workload, steps: int, profiler: torch.profiler.profile | None = None) -> None:
    """The loop has no matrix product, since cuBLAS is slow to load and allocates memory."""
    weights = on_gpu().requires_grad_()
    optimizer = torch.optim.SGD([weights], lr=0.1)
    for _ in range(steps):
        weights.square().sum().backward()
        workload.prepare()
        torch.cuda._sleep(CYCLES_IN_A_PROFILE if profiler else CYCLES_IN_A_STEP)
        workload.call()
        optimizer.step()
        optimizer.zero_grad()
        if profiler:
            profiler.step()


def try_once(workload: Workload) -> tuple[bool, float]:
    """Whether the kernel had ended when the call returned, and the call's milliseconds."""
    workload.prepare()
    torch.cuda.synchronize()
    torch.cuda._sleep(CYCLES_IN_A_TRIAL)
    kernel = torch.cuda.current_stream().record_event()
    start = time.perf_counter()
    workload.call()
    elapsed = time.perf_counter() - start
    return kernel.query(), 1000 * elapsed


def measure_hold(workload: Workload) -> None:
    """A slow host can outlast the kernel by chance, so a call must hold in every trial."""
    train(workload, 2)  # a kernel's first launch loads it, which can wait
    ended, times = zip(*(try_once(workload) for _ in range(TRIALS)), strict=True)
    torch.cuda.synchronize()
    print("result", json.dumps({"holds": all(ended), "call_ms": min(times)}), flush=True)


def write_profile(workload: Workload, path: str) -> None:
    with torch.profiler.profile(
        schedule=torch.profiler.schedule(wait=0, warmup=1, active=PROFILED_STEPS, repeat=1),
        on_trace_ready=lambda profiler: profiler.export_chrome_trace(path),
        with_stack=True,
    ) as profiler:
        train(workload, 1 + PROFILED_STEPS, profiler)


def main() -> None:
    name, mode, *profiles = sys.argv[1:]
    workload = globals()[name]()
    if mode == "train":
        train(workload, STEPS)
    else:
        measure_hold(workload)
    for path in profiles:
        write_profile(workload, path)
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
