"""Keeps what the null device has tuned or compiled away from a GPU that shares its caches."""

import functools
import hashlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from .core import core
from .imports import change_modules, replace
from .intrusion import hidden_from_dynamo


def change_keys(values: int, module: ModuleType) -> None:
    """The system is in the key of every graph, and of the times of matrix products and padding.

    A graph depends on the GPU that is imitated, and on values that were read while it was compiled.
    """
    get_system = module.CacheBase.get_system

    @functools.cache
    def get_null_system() -> dict[str, Any]:
        gpu = torch.cuda.get_device_properties()
        imitated = gpu.major, gpu.minor, gpu.multi_processor_count
        setting = f"GPU {imitated}, values {values if core.null_tracks_values() else 0}"
        system = get_system()
        digest = hashlib.sha256(f"{system['hash']} {setting}".encode()).hexdigest()
        return {**system, "null_device": setting, "hash": digest}

    module.CacheBase.get_system = staticmethod(get_null_system)


def disable(owner: type, *names: str) -> None:
    for name in names:

        def nothing(*arguments: object, **options: object) -> None:
            return None

        nothing.__name__ = name  # a bound method is pickled by its name
        replace(owner, name, nothing)


# The caches below have no system in their keys, so they are neither read nor written.


def change_best_configs(module: ModuleType) -> None:
    """These are the files named *.best_config, their remote copies, and their saved artifacts."""
    disable(module.AutotuneCache, "read_best", "save")


def change_picked_kernels(module: ModuleType) -> None:
    disable(module.MultiKernelCall, "load_cache", "store_cache")


def change_tritons_times(module: ModuleType) -> None:
    @hidden_from_dynamo
    def check_disk_cache(
        self: object, key: object, configs: object, tune: Callable[[], None]
    ) -> bool:
        tune()
        return False

    replace(module.Autotuner, "check_disk_cache", check_disk_cache)


def install(values: int) -> None:
    change_modules(
        {
            "torch._inductor.codecache": functools.partial(change_keys, values),
            "torch._inductor.runtime.autotune_cache": change_best_configs,
            "torch._inductor.codegen.multi_kernel": change_picked_kernels,
            "triton.runtime.autotuner": change_tritons_times,
        }
    )
