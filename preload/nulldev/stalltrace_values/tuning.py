"""Autotuning, where no kernel has a time. Each candidate is launched once, and the first wins."""

import threading
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch

from .imports import change_modules, replace
from .intrusion import hidden_from_dynamo

MILLISECONDS = 1.0


class Trial(threading.local):
    """Nothing reads what a candidate writes, so it need not be computed."""

    is_running = False


trial = Trial()


def try_once(candidate: Callable[[], object]) -> float:
    """A candidate that does not fit the GPU raises here, and so drops out."""
    was_running, trial.is_running = trial.is_running, True
    try:
        candidate()
    finally:
        trial.is_running = was_running
    torch.cuda.synchronize()
    return MILLISECONDS


def benchmark_gpu(self: object, _callable: Callable[[], object], **options: Any) -> object:
    time = try_once(_callable)
    return [time] if options.get("return_mode") == "all" else time


@hidden_from_dynamo
def do_bench(kernel_call: Callable[[], object], quantiles: Sequence[float]) -> list[float]:
    return [try_once(kernel_call)] * len(quantiles)


def change_benchmarkers(module: ModuleType) -> None:
    for each in vars(module).values():
        if isinstance(each, type) and issubclass(each, module.Benchmarker):
            replace(each, "benchmark_gpu", benchmark_gpu)


def change_triton_autotuner(module: ModuleType) -> None:
    replace(module.Autotuner, "do_bench", staticmethod(do_bench))


def install() -> None:
    change_modules(
        {
            "torch._inductor.runtime.benchmarking": change_benchmarkers,
            "triton.runtime.autotuner": change_triton_autotuner,
        }
    )
