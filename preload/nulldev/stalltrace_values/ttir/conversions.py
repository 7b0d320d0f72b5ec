"""Constants, and changes of type."""

import torch
from torch import Tensor

from .integers import signed, unsigned
from .registry import Function, builds
from .syntax import Operation, Type, Unsupported

INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def from_bits(bits: int, dtype: torch.dtype) -> Tensor:
    wrapped = (bits + 2**63) % 2**64 - 2**63
    integer = torch.tensor([wrapped], dtype=torch.int64)
    return (
        (integer & 1).bool()
        if dtype == torch.bool
        else integer.to(INTEGERS[dtype.itemsize]).view(dtype)
    )


def literal(text: str, dtype: torch.dtype) -> Tensor:
    if text in ("true", "false"):
        return from_bits(text == "true", torch.bool)
    if dtype.is_floating_point and not text.startswith("0x"):
        return torch.tensor([float(text)], dtype=torch.float64).to(dtype)
    return from_bits(int(text, 0), dtype)


@builds("arith.constant", "ub.poison")
def constant(operation: Operation) -> Function:
    type = operation.types[-1] if operation.types else Type((), torch.bool, False)
    text = operation.keyword.removeprefix("dense<").removesuffix(">")
    value = literal("0" if operation.name == "ub.poison" else text, stored_as(type))
    value = value.view(1, *[1] * len(type.shape))
    return lambda: value


def stored_as(type: Type) -> torch.dtype:
    return torch.int64 if type.is_pointer else type.dtype


@builds("arith.extf", "arith.truncf", "arith.extsi", "arith.sitofp", "arith.trunci")
def convert(operation: Operation) -> Function:
    source, target = (type.dtype for type in operation.types)
    if source == torch.bool:
        return lambda x: signed(x).to(target)
    if target == torch.bool:
        return lambda x: (x & 1).bool()
    return lambda x: x.to(target)


@builds("arith.extui", "arith.uitofp")
def convert_unsigned(operation: Operation) -> Function:
    source, target = (type.dtype for type in operation.types)
    if source == torch.int64:
        return lambda x: x.view(torch.uint64).to(target)
    return lambda x: (x if source == torch.bool else unsigned(x)).to(target)


@builds("arith.fptosi", "arith.fptoui")
def truncate(operation: Operation) -> Function:
    """A GPU saturates, where a CPU gives its lowest integer."""
    target = operation.types[-1].dtype
    size = 2 ** max(8 * target.itemsize, 32)
    low, high = (-size // 2, size // 2 - 1) if operation.name == "arith.fptosi" else (0, size - 1)
    highest = from_bits(high, torch.int64)

    def function(x: Tensor) -> Tensor:
        wide = x.double().nan_to_num(0).clamp(min=float(low))
        wrapped = torch.where(wide >= 2.0**63, wide - 2.0**64, wide).long()
        return torch.where(wide >= float(high), highest, wrapped).to(target)

    return function


@builds("tt.fp_to_fp")
def convert_narrow_float(operation: Operation) -> Function:
    target = operation.types[-1].dtype
    if operation.attribute("rounding") == "rtz":
        raise Unsupported("rounds towards zero")
    if target.itemsize > 1:
        return lambda x: x.to(target)
    largest = torch.finfo(target).max
    return lambda x: x.float().clamp(-largest, largest).to(target)


def pointer_to(address: Tensor, dtype: torch.dtype) -> Tensor:
    if (address % dtype.itemsize).any():
        raise Unsupported("has a misaligned pointer")
    return address // dtype.itemsize


@builds("tt.bitcast", "arith.bitcast", "tt.int_to_ptr", "tt.ptr_to_int")
def reinterpret(operation: Operation) -> Function:
    source, target = operation.types
    unit = source.dtype.itemsize if source.is_pointer else 1
    if target.is_pointer:
        return lambda x: pointer_to(x * unit, target.dtype)
    return (lambda x: x * unit) if source.is_pointer else (lambda x: x.view(target.dtype))
