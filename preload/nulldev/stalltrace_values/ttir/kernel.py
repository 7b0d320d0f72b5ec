"""A launch: its arguments, its grid, and why it could not be computed."""

import ctypes
import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet

from ..core import cause, core
from ..intrusion import is_from_signal_handler, job_set_aside
from .blocks import FailedAssertion
from .conversions import from_bits
from .execution import runner_of
from .memory import UncomputedInput
from .registry import GRID, PROGRAMS
from .syntax import Operation, Type, Unsupported, read_kernel

LARGEST_SMALL_TENSOR = 65536  # as in hook.cpp
LANES_AT_ONCE = 2**17

INCLUDED = DispatchKeySet(DispatchKey.BackendSelect)
EXCLUDED = (
    DispatchKeySet(DispatchKey.AutocastCPU)
    .add(DispatchKey.AutogradFunctionality)
    .add(DispatchKey.ADInplaceOrView)
    .add(DispatchKey.Python)
    .add(DispatchKey.PythonTLSSnapshot)
)


@contextmanager
def plain_cpu() -> Iterator[None]:
    """Autograd, autocast, dispatch modes and the profiler see nothing."""
    with job_set_aside(), torch._C._ForceDispatchKeyGuard(INCLUDED, EXCLUDED):
        torch._C._autograd._enable_record_function(False)
        try:
            yield
        finally:
            torch._C._autograd._enable_record_function(True)


def programs_at_once(function: Operation) -> int:
    """Programs that listen to each other run one after another."""
    operations = list(function.walk())
    for operation in operations:
        is_atomic = operation.name.startswith("tt.atomic")
        if (is_atomic and operation.is_used) or operation.attribute("isVolatile") == "true":
            return 1
    lanes = max(math.prod(type.shape) for each in operations for type in each.types)
    return max(1, LANES_AT_ONCE // lanes)


class Code:
    def __init__(self, text: str | None) -> None:
        if text is None:
            raise Unsupported("has no .ttir file in Triton's cache")
        function = read_kernel(text)
        if "!tt.tensordesc" in function.text:
            raise Unsupported("takes a tensor descriptor")
        self.parameters = function.types
        self.at_once = programs_at_once(function)
        self.body = runner_of(function.regions[0])

    def run(self, grid: tuple[int, int, int], arguments: list[Tensor]) -> None:
        sizes = torch.tensor([grid], dtype=torch.int32)
        strides = torch.tensor([1, grid[0], grid[0] * grid[1]], dtype=torch.int64)
        for first in range(0, math.prod(grid), self.at_once):
            numbers = torch.arange(first, min(first + self.at_once, math.prod(grid)))
            programs = (numbers[:, None] // strides % sizes).int()
            self.body({PROGRAMS: programs, GRID: sizes}, arguments)


class Kernel:
    def __init__(self, name: str, text: str | None, skips_large: bool) -> None:
        self.name, self.text, self.skips_large = name, text, skips_large
        self.code: Code | None = None

    def argument(self, address: int, type: Type) -> Tensor:
        size = type.dtype.itemsize
        if not type.is_pointer:
            return from_bits(int.from_bytes(ctypes.string_at(address, size), "little"), type.dtype)
        pointer = ctypes.c_uint64.from_address(address).value
        if pointer % size:
            raise Unsupported("has a misaligned pointer")
        is_large = core.null_triton_reach(pointer) // size > LARGEST_SMALL_TENSOR
        if self.skips_large and is_large and type.dtype.is_floating_point:
            raise UncomputedInput(cause("large tensors, which --values small does not compute"))
        return from_bits(pointer // size, torch.int64)

    def compute(self, grid: tuple[int, int, int], table: int) -> None:
        code = self.code = self.code or Code(self.text)
        addresses = (ctypes.c_void_p * len(code.parameters)).from_address(table)
        code.run(grid, list(map(self.argument, addresses, code.parameters)))

    def launch(self, grid: tuple[int, int, int], table: int) -> int | None:
        """`table` holds the address of each argument. Returns a cause, unless all was computed."""
        try:
            with plain_cpu():
                self.compute(grid, table)
        except UncomputedInput as error:
            return error.cause
        except Unsupported as error:
            return cause(f"the Triton kernel {self.name}, which {error}")
        except Exception as error:
            if isinstance(error, FailedAssertion) or is_from_signal_handler(error):
                raise
            reason = (str(error) or type(error).__name__).splitlines()[0]
            return cause(f"the Triton kernel {self.name}, which failed on the CPU ({reason})")
        return None
