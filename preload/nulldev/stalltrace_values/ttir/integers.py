"""Arithmetic on integers. None of it may trap, since masked lanes hold any value."""

import operator

import torch
from torch import Tensor

from .registry import Function, builds
from .syntax import Operation

LOW_HALF = 2**32 - 1


def unsigned(x: Tensor) -> Tensor:
    """As an int64, which is still negative for the upper half of 64-bit values."""
    return x.long() & (2 ** (8 * x.itemsize) - 1) if x.itemsize < 8 else x


def in_unsigned_order(x: Tensor) -> Tensor:
    return x ^ torch.iinfo(x.dtype).min


def divide(x: Tensor, y: Tensor) -> Tensor:
    if y.min() > 0:
        return torch.div(x, y, rounding_mode="trunc")
    quotient = torch.div(x, y.masked_fill((y == 0) | (y == -1), 1), rounding_mode="trunc")
    return torch.where(y == -1, -x, quotient)


def shift_right_unsigned(x: Tensor, count: Tensor) -> Tensor:
    sign_copies = torch.full_like(count, -2) << (8 * x.itemsize - 1 - count)
    return (x >> count) & ~sign_copies & -(count < 8 * x.itemsize).to(x.dtype)


def divide_unsigned(x: Tensor, y: Tensor) -> Tensor:
    if x.itemsize < 8:
        return divide(unsigned(x), unsigned(y)).to(x.dtype)
    even = divide((x >> 1) & (2**63 - 1), y).masked_fill(y < 0, 0) * 2
    return even + (in_unsigned_order(x - even * y) >= in_unsigned_order(y))


def high_half(x: Tensor) -> Tensor:
    return (x >> 32) & LOW_HALF


def multiply_high_unsigned(x: Tensor, y: Tensor) -> Tensor:
    if x.itemsize < 8:
        return (unsigned(x) * unsigned(y) >> 8 * x.itemsize).to(x.dtype)
    first = high_half(x) * (y & LOW_HALF) + high_half((x & LOW_HALF) * (y & LOW_HALF))
    second = (x & LOW_HALF) * high_half(y) + (first & LOW_HALF)
    return high_half(x) * high_half(y) + high_half(first) + high_half(second)


def maximum_unsigned(x: Tensor, y: Tensor) -> Tensor:
    return torch.where(in_unsigned_order(x) > in_unsigned_order(y), x, y)


def minimum_unsigned(x: Tensor, y: Tensor) -> Tensor:
    return torch.where(in_unsigned_order(x) < in_unsigned_order(y), x, y)


BITWISE: dict[str, Function] = {
    "arith.andi": torch.bitwise_and,
    "arith.ori": torch.bitwise_or,
    "arith.xori": torch.bitwise_xor,
}

ARITHMETIC: dict[str, Function] = {
    "arith.addi": torch.add,
    "arith.subi": torch.sub,
    "arith.muli": torch.mul,
    "arith.divsi": divide,
    "arith.divui": divide_unsigned,
    "arith.remsi": lambda x, y: x - divide(x, y) * y,
    "arith.remui": lambda x, y: x - divide_unsigned(x, y) * y,
    "arith.shli": torch.bitwise_left_shift,
    "arith.shrsi": torch.bitwise_right_shift,
    "arith.shrui": shift_right_unsigned,
    "arith.maxsi": torch.maximum,
    "arith.minsi": torch.minimum,
    "arith.maxui": maximum_unsigned,
    "arith.minui": minimum_unsigned,
    "math.absi": torch.abs,
    "tt.mulhiui": multiply_high_unsigned,
}


def signed(bit: Tensor) -> Tensor:
    """An i1 that is set is -1."""
    return -bit.to(torch.int8)


@builds(*BITWISE)
def bitwise(operation: Operation) -> Function:
    return BITWISE[operation.name]


@builds(*ARITHMETIC)
def arithmetic(operation: Operation) -> Function:
    function = ARITHMETIC[operation.name]
    if operation.types[-1].dtype != torch.bool:
        return function
    return lambda *bits: (function(*map(signed, bits)) & 1).bool()


@builds("arith.cmpi")
def compare(operation: Operation) -> Function:
    holds: Function = getattr(operator, operation.keyword[-2:])
    is_unsigned = operation.keyword.startswith("u")
    if operation.types[-1].dtype == torch.bool:
        return holds if is_unsigned else lambda x, y: holds(signed(x), signed(y))
    if is_unsigned:
        return lambda x, y: holds(in_unsigned_order(x), in_unsigned_order(y))
    return holds
