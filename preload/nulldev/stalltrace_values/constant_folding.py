"""Inductor folds constants by computing them on the GPU, and reading them back.

If those were zeros, it would compile another graph than a GPU runs, with other kernels. So they are
computed here, even when nothing else is.
"""

import contextlib
from types import ModuleType
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from .core import core
from .imports import change_modules


def on_cpu(argument: object) -> object:
    if isinstance(argument, torch.Tensor):
        return argument.cpu()
    return torch.device("cpu") if isinstance(argument, torch.device) else argument


class AlsoOnCpu(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and result.is_cuda and not func.is_view:
            was_hidden = core.null_hide_work(True)
            try:
                with contextlib.suppress(RuntimeError):
                    result.copy_(func(*tree_map(on_cpu, args), **tree_map(on_cpu, kwargs or {})))
            finally:
                core.null_hide_work(was_hidden)
        return result


def change_folder(module: ModuleType) -> None:
    fold = module.UniformValueConstantFolder.run

    def run(self: object) -> object:
        with contextlib.nullcontext() if core.null_tracks_values() else AlsoOnCpu():  # type: ignore[no-untyped-call]
            return fold(self)

    module.UniformValueConstantFolder.run = run


def install() -> None:
    change_modules({"torch._inductor.fx_passes.joint_graph": change_folder})
