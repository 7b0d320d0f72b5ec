"""Autotuning, where no kernel has a time. Each candidate is launched once, and the first one wins.

That choice must never reach a GPU. The caches of graphs, of matrix products and of padding have the
device's name in their keys. The caches below do not, so they are neither read nor written.
"""

import threading
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch

from .imports import change_modules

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


def do_bench(kernel_call: Callable[[], object], quantiles: Sequence[float]) -> list[float]:
    return [try_once(kernel_call)] * len(quantiles)


def check_disk_cache(self: object, key: object, configs: object, tune: Callable[[], None]) -> bool:
    tune()
    return False


def disable(owner: type, *names: str) -> None:
    for name in names:

        def nothing(*arguments: object, **options: object) -> None:
            return None

        nothing.__name__ = name  # a bound method is pickled by its name
        setattr(owner, name, nothing)


def change_benchmarkers(module: ModuleType) -> None:
    for each in vars(module).values():
        if isinstance(each, type) and issubclass(each, module.Benchmarker):
            each.benchmark_gpu = benchmark_gpu


def change_triton_autotuner(module: ModuleType) -> None:
    module.Autotuner.do_bench = staticmethod(do_bench)
    module.Autotuner.check_disk_cache = check_disk_cache


def change_best_configs(module: ModuleType) -> None:
    """These are the files named *.best_config, their remote copies, and their saved artifacts."""
    disable(module.AutotuneCache, "read_best", "save")


def change_picked_kernels(module: ModuleType) -> None:
    disable(module.MultiKernelCall, "load_cache", "store_cache")


def install() -> None:
    change_modules(
        {
            "torch._inductor.runtime.benchmarking": change_benchmarkers,
            "torch._inductor.runtime.autotune_cache": change_best_configs,
            "torch._inductor.codegen.multi_kernel": change_picked_kernels,
            "triton.runtime.autotuner": change_triton_autotuner,
        }
    )
