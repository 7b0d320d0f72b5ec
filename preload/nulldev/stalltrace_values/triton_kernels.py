"""Gives each Triton kernel an interpreter as it is loaded. kernels/triton.c calls that at a launch.

A kernel that is loaded in another way, as by a C++ wrapper, has none, and its results are marked.
"""

import ctypes
import functools
from pathlib import Path
from types import ModuleType
from typing import Any

from .core import core
from .imports import change_modules
from .intrusion import hidden_from_dynamo
from .tuning import trial


class Interpreter:
    skips_large = False

    def __init__(self, name: str, text: str | None) -> None:
        self.name, self.text = name, text
        self.kernel: Any = None

    @hidden_from_dynamo
    def __call__(self, grid: tuple[int, int, int], arguments: int, cause: int) -> None:
        found = None if trial.is_running else self.run(grid, arguments)
        ctypes.c_void_p.from_address(cause).value = found

    def run(self, grid: tuple[int, int, int], arguments: int) -> int | None:
        from .ttir import Kernel

        self.kernel = self.kernel or Kernel(self.name, self.text, self.skips_large)
        return self.kernel.launch(grid, arguments)  # type: ignore[no-any-return]


@functools.cache
def interpreter_for(name: str, text: str | None) -> Interpreter:
    """The cache also keeps it alive, for the graphs that have captured it."""
    return Interpreter(name, text)


def attach(handle: int, name: str, text: str | None) -> None:
    core.null_triton_attach(handle, interpreter_for(name, text))


def change_tritons_loader(module: ModuleType) -> None:
    load = module.CompiledKernel._init_handles

    @hidden_from_dynamo
    def _init_handles(self: Any) -> None:
        was_loaded = self.module is not None
        load(self)
        if not was_loaded and self.metadata.num_ctas == 1:  # or its grid is not one of programs
            attach(self.function, self.name, self.asm.get("ttir"))

    module.CompiledKernel._init_handles = _init_handles


def ir_beside(cubin: str) -> str | None:
    try:
        return Path(cubin).with_suffix(".ttir").read_text()
    except (OSError, UnicodeError):
        return None


def change_inductors_loader(module: ModuleType) -> None:
    load = module.StaticallyLaunchedTritonKernel.load_kernel

    def load_kernel(self: Any, device: int) -> None:
        cubin = self.cubin_path  # loading forgets it
        load(self, device)
        if cubin:
            attach(self.function or self.functions[device], self.name, ir_beside(cubin))

    module.StaticallyLaunchedTritonKernel.load_kernel = load_kernel


def install(skips_large: bool) -> None:
    Interpreter.skips_large = skips_large
    change_modules(
        {
            "triton.compiler.compiler": change_tritons_loader,
            "torch._inductor.runtime.static_triton_launcher": change_inductors_loader,
        }
    )
