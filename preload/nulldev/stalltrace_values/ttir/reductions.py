"""Reductions, scans and maps. Their regions take scalars, so each element runs as a program."""

from collections.abc import Callable

import torch
from torch import Tensor

from .blocks import together
from .execution import NESTING, Runner, Values, runner_of
from .registry import PROGRAMS, whole
from .syntax import Operation, Unsupported

Blocks = list[Tensor]


def elementwise(operation: Operation) -> Callable[[Values, Blocks], Blocks]:
    region = runner_of(operation.regions[0])
    names = {name for inner in operation.walk() for name in inner.operands}

    def apply(values: Values, blocks: Blocks) -> Blocks:
        """The region can use nothing from outside but constants."""
        flat = [block.reshape(-1) for block in blocks]
        visible = {
            name: values[name] for name in names if name in values and len(values[name]) == 1
        }
        results = region(visible | {PROGRAMS: flat[0]}, flat)
        return [result.expand_as(flat[0]).reshape(blocks[0].shape) for result in results]

    return apply


def axis_first(operation: Operation, blocks: Blocks, dim: int) -> Blocks:
    full = together(*(whole(block, operation.types[0]) for block in blocks))
    return [block.movedim(dim, 0).contiguous() for block in full]


def is_sum(operation: Operation) -> bool:
    block = operation.regions[0][0]
    first, *rest = block.operations
    adds = first.name in ("arith.addf", "arith.addi") and set(first.operands) == set(
        block.parameters
    )
    return adds and rest[0].operands == first.results and first.types[0].dtype != torch.bool


def reduction(operation: Operation) -> Runner:
    dim, type = operation.number("axis") + 1, operation.types[0]
    if is_sum(operation):
        return lambda values, blocks: [whole(blocks[0], type).sum(dim, dtype=type.dtype)]
    combine = elementwise(operation)

    def run(values: Values, blocks: Blocks) -> Blocks:
        blocks = axis_first(operation, blocks, dim)
        while len(blocks[0]) > 1:  # the length of a block is a power of 2
            blocks = combine(values, [b[::2] for b in blocks] + [b[1::2] for b in blocks])
        return [block[0] for block in blocks]

    return run


def scan(operation: Operation) -> Runner:
    dim, combine = operation.number("axis") + 1, elementwise(operation)
    flipped = [0] if operation.attribute("reverse") == "true" else []

    def run(values: Values, blocks: Blocks) -> Blocks:
        blocks, gap = [block.flip(flipped) for block in axis_first(operation, blocks, dim)], 1
        while gap < len(blocks[0]):
            tails = combine(values, [b[:-gap] for b in blocks] + [b[gap:] for b in blocks])
            blocks = [torch.cat([b[:gap], tail]) for b, tail in zip(blocks, tails, strict=True)]
            gap *= 2
        return [block.flip(flipped).movedim(0, dim) for block in blocks]

    return run


def mapping(operation: Operation) -> Runner:
    if operation.number("pack") != 1:
        raise Unsupported("maps several elements at once")
    apply = elementwise(operation)
    return lambda values, blocks: apply(values, axis_first(operation, blocks, 0))


NESTING.update({"tt.reduce": reduction, "tt.scan": scan, "tt.map_elementwise": mapping})
