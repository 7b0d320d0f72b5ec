"""Loads, stores and atomics. kernels/triton_memory.c moves their elements."""

import ctypes
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from ..core import core
from .conversions import INTEGERS
from .integers import maximum_unsigned, minimum_unsigned
from .registry import PROGRAMS, Function, builds
from .syntax import Operation, Type, Unsupported

Lanes = ctypes.c_size_t * 5  # struct null_lanes
STRAY = ctypes.addressof(ctypes.c_char.in_dll(core, "null_triton_stray"))


class UncomputedInput(Exception):
    def __init__(self, cause: int) -> None:
        self.cause = cause


def access(pointer: Tensor, mask: Tensor | None, values: Tensor, writes: bool) -> None:
    """The values are contiguous, and the others broadcast to their shape."""
    pointer = pointer.expand_as(values).contiguous()
    mask = None if mask is None else mask.expand_as(values).contiguous()
    addresses = (0 if each is None else each.data_ptr() for each in (pointer, mask, values))
    cause = core.null_triton_access(Lanes(*addresses, values.numel(), values.itemsize), writes)
    if cause == STRAY:
        raise Unsupported("reaches outside the device's memory")
    if cause:
        raise UncomputedInput(cause)


def common_shape(*values: Tensor | None) -> list[int]:
    shapes = (value.shape for value in values if value is not None)
    return [max(sizes) for sizes in zip(*shapes, strict=True)]


def load(
    dtype: torch.dtype, pointer: Tensor, mask: Tensor | None = None, other: Tensor | None = None
) -> Tensor:
    values = torch.empty(common_shape(pointer, mask, other), dtype=dtype)
    if mask is not None:
        values.zero_() if other is None else values.copy_(other)
    access(pointer, mask, values, writes=False)
    return values


def store(pointer: Tensor, value: Tensor, mask: Tensor | None = None) -> list[Tensor]:
    access(
        pointer, mask, value.expand(common_shape(pointer, value, mask)).contiguous(), writes=True
    )
    return []


@builds("tt.addptr")
def add_pointer(operation: Operation) -> Function:
    return lambda pointer, offset: pointer + offset.long()


def pointer_type(operation: Operation) -> Type:
    if "!tt.ptr<tensor" in operation.text:
        raise Unsupported("uses a block pointer")
    return operation.types[0]


@builds("tt.load")
def build_load(operation: Operation) -> Function:
    dtype = pointer_type(operation).dtype
    return lambda *operands: load(dtype, *operands)


@builds("tt.store")
def build_store(operation: Operation) -> Function:
    pointer_type(operation)
    return store


def rounds(pointers: Tensor) -> Iterator[Tensor]:
    """Groups of lanes, in none of which an element comes twice."""
    ordered, lanes = pointers.sort(stable=True)
    repeats = torch.arange(len(pointers)) - torch.searchsorted(ordered, ordered)
    yield from lanes[repeats.argsort(stable=True)].split(repeats.bincount().tolist())


def update(function: Function, pointers: Tensor, *operands: Tensor) -> Tensor:
    """Returns the value that each lane found."""
    found = torch.empty_like(operands[0])
    for lanes in rounds(pointers):
        found[lanes] = old = load(found.dtype, pointers[lanes])
        store(pointers[lanes], function(old, *(operand[lanes] for operand in operands)))
    return found


def accumulate(reduction: str, pointers: Tensor, values: Tensor) -> Tensor:
    """For an atomic whose result is not used."""
    targets, index = pointers.unique(return_inverse=True)
    store(targets, load(values.dtype, targets).scatter_reduce(0, index, values, reduction))
    return values


def swap_if_equal(old: Tensor, expected: Tensor, new: Tensor) -> Tensor:
    bits = INTEGERS[old.itemsize]
    return torch.where(old.view(bits) == expected.view(bits), new, old)


UPDATES: dict[str, Function] = {
    "add": torch.add,
    "fadd": torch.add,
    "and": torch.bitwise_and,
    "or": torch.bitwise_or,
    "xor": torch.bitwise_xor,
    "max": torch.maximum,
    "min": torch.minimum,
    "umax": maximum_unsigned,
    "umin": minimum_unsigned,
    "exch": lambda old, new: new,
}
REDUCTIONS = {"add": "sum", "fadd": "sum", "max": "amax", "min": "amin"}


@builds("tt.atomic_rmw", "tt.atomic_cas")
def atomic(operation: Operation) -> Function:
    """Every lane of every program counts, even where they are all alike."""
    swaps, type = operation.name == "tt.atomic_cas", operation.types[0]
    if not operation.is_used and operation.keyword in REDUCTIONS:
        apply: Function = partial(accumulate, REDUCTIONS[operation.keyword])
    else:
        apply = partial(update, swap_if_equal if swaps else UPDATES[operation.keyword])

    def function(programs: Tensor, *operands: Tensor) -> Tensor:
        found = torch.zeros(len(programs), *type.shape, dtype=type.dtype)
        full = [operand.expand_as(found) for operand in operands]
        mask = full.pop() if len(full) == 3 and not swaps else torch.ones_like(found).bool()
        if mask.any():
            found[mask] = apply(*(operand[mask] for operand in full))
        return found

    operation.operands.insert(0, PROGRAMS)
    return function
