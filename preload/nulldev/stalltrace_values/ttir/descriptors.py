"""Tensor descriptors that a kernel makes itself. Before Hopper, Triton turns them into pointers.

One is kept as a row of integers: its pointer, its shape and its strides.
"""

import torch
from torch import Tensor

from .blocks import together
from .memory import load, store
from .registry import Function, builds
from .syntax import Operation, Type, Unsupported


@builds("tt.make_tensor_descriptor")
def make_descriptor(operation: Operation) -> Function:
    if "padding" in operation.text:
        raise Unsupported("pads a tensor with NaNs")
    return lambda *numbers: torch.stack(together(*(number.long() for number in numbers)), 1)


def tile(block: Type, descriptor: Tensor, offsets: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
    """Its pointers, and which of them are inside the tensor."""
    rank = len(block.shape)
    pointer, *numbers = (column.reshape(-1, *[1] * rank) for column in descriptor.unbind(1))
    mask = torch.ones_like(pointer, dtype=torch.bool)
    for axis, offset in enumerate(offsets):
        steps = torch.arange(block.shape[axis]).view(-1, *[1] * (rank - 1 - axis))
        place = offset.reshape(-1, *[1] * rank) + steps
        pointer = pointer + place * numbers[rank + axis]
        mask = mask & (place >= 0) & (place < numbers[axis])
    return pointer, mask


@builds("tt.descriptor_load")
def load_tile(operation: Operation) -> Function:
    block, result = operation.types

    def function(descriptor: Tensor, *offsets: Tensor) -> Tensor:
        value = load(result.dtype, *tile(block, descriptor, offsets))
        return value.expand(-1, *block.shape).reshape(-1, *result.shape)

    return function


@builds("tt.descriptor_store")
def store_tile(operation: Operation) -> Function:
    block, source = operation.types

    def function(descriptor: Tensor, *operands: Tensor) -> list[Tensor]:
        pointer, mask = tile(block, descriptor, operands[:-1])
        return store(
            pointer, operands[-1].expand(-1, *source.shape).reshape(-1, *block.shape), mask
        )

    return function
