"""Loads, stores and atomics. They stay within the device's memory, and follow its marks."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ..core import core
from .conversions import INTEGERS
from .integers import maximum_unsigned, minimum_unsigned
from .registry import PROGRAMS, Function, builds
from .syntax import Operation, Type, Unsupported

NOWHERE = 2**63 - 1


class UncomputedInput(Exception):
    def __init__(self, cause: int) -> None:
        self.cause = cause


class Piece(NamedTuple):
    """The lanes of an access that fall in one tensor."""

    memory: Tensor  # from the first element that they touch to the last
    index: Tensor  # 0 in the other lanes
    mask: Tensor | None  # None if there are no other lanes

    def lanes(self, value: Tensor) -> Tensor:
        value = value.expand_as(self.index)
        return value.reshape(-1) if self.mask is None else value.masked_select(self.mask)

    def check_is_computed(self) -> None:
        if cause := core.null_cause_of(self.memory.data_ptr(), self.memory.nbytes):
            raise UncomputedInput(cause)

    def mark_as_computed(self) -> None:
        """An element between those that were written keeps its mark."""
        start, size = self.memory.data_ptr(), self.memory.itemsize
        if not core.null_cause_of(start, self.memory.nbytes):
            core.null_mark_partly_written(start, self.memory.nbytes)
            return
        written = torch.zeros(len(self.memory) + 2, dtype=torch.bool)
        written[self.lanes(self.index) + 1] = True
        for first, end in written.diff().nonzero().view(-1, 2).tolist():
            core.null_mark(start + first * size, (end - first) * size, None)


def memory_at(pointer: int, length: int, dtype: torch.dtype) -> Tensor:
    address, size = pointer * dtype.itemsize, length * dtype.itemsize
    storage = torch._C._construct_storage_from_data_pointer(address, torch.device("cpu"), size)
    return torch.empty(0, dtype=dtype).set_(storage)


def pieces(pointer: Tensor, mask: Tensor | None, dtype: torch.dtype) -> Iterator[Piece]:
    """There is one, unless the pointers come from a table or run past the end of their tensor."""
    if mask is not None and mask.all():
        mask = None
    while mask is None or mask.any():
        first = int((pointer if mask is None else torch.where(mask, pointer, NOWHERE)).min())
        reach = core.null_triton_reach(first * dtype.itemsize) // dtype.itemsize
        if reach == 0:
            raise Unsupported("reaches outside the device's memory")
        index = pointer - first if mask is None else (pointer - first) * mask
        last = int(index.max())
        if last < reach:
            yield Piece(memory_at(first, last + 1, dtype), index, mask)
            return
        beyond = index >= reach
        index = index * ~beyond
        inside = ~beyond if mask is None else mask & ~beyond
        yield Piece(memory_at(first, int(index.max()) + 1, dtype), index, inside)
        mask = beyond


def load(dtype: torch.dtype, pointer: Tensor, mask: Tensor | None, other: Tensor | None) -> Tensor:
    bits = INTEGERS[dtype.itemsize]  # PyTorch does not index every type of float
    value = torch.zeros([1] * pointer.dim(), dtype=bits) if other is None else other.view(bits)
    for piece in pieces(pointer, mask, bits):
        piece.check_is_computed()
        taken = piece.memory.index_select(0, piece.index.reshape(-1)).view(piece.index.shape)
        value = taken if piece.mask is None else torch.where(piece.mask, taken, value)
    return value.view(dtype)


def widened_to(pointer: Tensor, *others: Tensor) -> Tensor:
    return torch.broadcast_tensors(pointer, *others)[0]  # type: ignore[no-untyped-call,no-any-return]


def store(pointer: Tensor, value: Tensor, mask: Tensor | None = None) -> list[Tensor]:
    value = value.view(INTEGERS[value.itemsize])
    for piece in pieces(widened_to(pointer, value), mask, value.dtype):
        piece.memory.scatter_(0, piece.lanes(piece.index), piece.lanes(value))
        piece.mark_as_computed()
    return []


@builds("tt.addptr")
def add_pointer(operation: Operation) -> Function:
    return torch.add


def pointer_type(operation: Operation) -> Type:
    if "!tt.ptr<tensor" in operation.text:
        raise Unsupported("uses a block pointer")
    return operation.types[0]


@builds("tt.load")
def build_load(operation: Operation) -> Function:
    dtype = pointer_type(operation).dtype
    return lambda pointer, mask=None, other=None: load(dtype, pointer, mask, other)


@builds("tt.store")
def build_store(operation: Operation) -> Function:
    pointer_type(operation)
    return store


def rounds(index: Tensor) -> Iterator[Tensor]:
    """Groups of lanes, in none of which an element comes twice."""
    ordered, lanes = index.sort(stable=True)
    repeats = torch.arange(len(index)) - torch.searchsorted(ordered, ordered)
    yield from lanes[repeats.argsort(stable=True)].split(repeats.bincount().tolist())


def update(function: Function, pointer: Tensor, mask: Tensor | None, *operands: Tensor) -> Tensor:
    """Returns the value that each lane found."""
    found = torch.zeros(pointer.shape, dtype=operands[0].dtype)
    places = torch.arange(found.numel()).view_as(found)
    for piece in pieces(pointer, mask, found.dtype):
        piece.check_is_computed()
        index, place, *values = map(piece.lanes, (piece.index, places, *operands))
        for lanes in rounds(index):
            found.view(-1)[place[lanes]] = old = piece.memory[index[lanes]]
            piece.memory[index[lanes]] = function(old, *(value[lanes] for value in values))
        piece.mark_as_computed()
    return found


def accumulate(reduction: str, pointer: Tensor, mask: Tensor | None, value: Tensor) -> None:
    for piece in pieces(pointer, mask, value.dtype):
        piece.check_is_computed()
        piece.memory.scatter_reduce_(0, piece.lanes(piece.index), piece.lanes(value), reduction)
        piece.mark_as_computed()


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


@builds("tt.atomic_rmw")
def read_modify_write(operation: Operation) -> Function:
    """Every lane of every program counts, even where they are all alike."""
    function, shape = UPDATES[operation.keyword], operation.types[0].shape
    reduction = None if operation.is_used else REDUCTIONS.get(operation.keyword)

    def run(programs: Tensor, pointer: Tensor, value: Tensor, mask: Tensor | None = None) -> Tensor:
        pointer = pointer.expand(len(programs), *shape)
        if not reduction:
            return update(function, pointer, mask, value)
        accumulate(reduction, pointer, mask, value)
        return value

    operation.operands.insert(0, PROGRAMS)
    return run


def swap_if_equal(old: Tensor, expected: Tensor, new: Tensor) -> Tensor:
    bits = INTEGERS[old.itemsize]
    return torch.where(old.view(bits) == expected.view(bits), new, old)


@builds("tt.atomic_cas")
def compare_and_swap(operation: Operation) -> Function:
    shape = operation.types[0].shape

    def run(programs: Tensor, pointer: Tensor, expected: Tensor, new: Tensor) -> Tensor:
        return update(swap_if_equal, pointer.expand(len(programs), *shape), None, expected, new)

    operation.operands.insert(0, PROGRAMS)
    return run
