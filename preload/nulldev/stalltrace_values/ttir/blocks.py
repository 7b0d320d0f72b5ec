"""Operations that rearrange a block, or use more than one of its elements."""

import re

import torch
from torch import Tensor

from .registry import Function, builds, whole
from .syntax import Operation


@builds("tt.make_range")
def make_range(operation: Operation) -> Function:
    value = torch.arange(operation.number("start"), operation.number("end"), dtype=torch.int32)[
        None
    ]
    return lambda: value


@builds("tt.splat", "tt.unsplat")
def splat(operation: Operation) -> Function:
    ones = [1] * len(operation.types[-1].shape) if operation.name == "tt.splat" else []
    return lambda x: x.reshape(-1, *ones)


@builds("tt.broadcast")
def broadcast(operation: Operation) -> Function:
    return lambda x: x


@builds("tt.expand_dims")
def expand_dims(operation: Operation) -> Function:
    dim = operation.number("axis") + 1
    return lambda x: x.unsqueeze(dim)


@builds("tt.reshape")
def reshape(operation: Operation) -> Function:
    source, target = operation.types
    return lambda x: whole(x, source).reshape(-1, *target.shape)


@builds("tt.trans")
def transpose(operation: Operation) -> Function:
    order = re.findall(r"array<i32: ([^>]*)>", operation.text)[0]
    dims = [int(axis) + 1 for axis in order.split(",")]
    return lambda x: x.permute(0, *dims)


@builds("tt.join")
def join(operation: Operation) -> Function:
    return lambda x, y: torch.stack(torch.broadcast_tensors(x, y), -1)


@builds("tt.split")
def split(operation: Operation) -> Function:
    return lambda x: [x[..., 0], x[..., -1]]


def together(*values: Tensor) -> list[Tensor]:
    """The values, each with as many programs as any has."""
    count = max(len(value) for value in values)
    return [value.expand(count, *value.shape[1:]) for value in values]


@builds("tt.cat")
def concatenate(operation: Operation) -> Function:
    half = operation.types[0]
    return lambda x, y: torch.cat(together(whole(x, half), whole(y, half)), 1)


@builds("tt.gather")
def gather(operation: Operation) -> Function:
    dim, source, indices = operation.number("axis") + 1, *operation.types[:2]

    def function(x: Tensor, index: Tensor) -> Tensor:
        x, index = together(whole(x, source), whole(index, indices))
        return x.gather(dim, index.long().clamp(0, x.size(dim) - 1))

    return function


@builds("tt.histogram")
def histogram(operation: Operation) -> Function:
    source, (bins,) = operation.types[0], operation.types[-1].shape

    def function(x: Tensor, mask: Tensor | None = None) -> Tensor:
        counted = (x >= 0) & (x < bins) & (True if mask is None else mask)
        x, counted = together(whole(x, source), whole(counted, source))
        counts = torch.zeros(len(x), bins, dtype=torch.int32)
        return counts.scatter_add(1, x.long().clamp(0, bins - 1), counted.int())

    return function


@builds("tt.dot")
def dot(operation: Operation) -> Function:
    left, right, result = operation.types
    is_exact_in_single = left.dtype.is_floating_point and left.dtype.itemsize <= 4
    wide = torch.float32 if is_exact_in_single else torch.float64

    def function(x: Tensor, y: Tensor, total: Tensor) -> Tensor:
        return (whole(x.to(wide), left) @ whole(y.to(wide), right) + total).to(result.dtype)

    return function


class FailedAssertion(RuntimeError):
    """The job gets this, as it would get an error from a GPU."""


@builds("tt.assert")
def check(operation: Operation) -> Function:
    message = operation.text.split('"')[1]

    def function(condition: Tensor) -> list[Tensor]:
        if not condition.all():
            raise FailedAssertion(f"device-side assert triggered: {message}")
        return []

    return function
