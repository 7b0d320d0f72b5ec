"""Compares what an operation gave on the null device with what it gave on the CPU.

Both ran the CPU's kernels, so even results that mathematics leaves open, such as the signs of
eigenvectors, have to agree. Only two kinds cannot: draws, and memory that nothing wrote.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

Value = Any
Values = Sequence[Value]

# As a share of a tensor's largest element, by the bytes in a real number.
TOLERANCES = {1: 0.2, 2: 0.03, 4: 1e-4, 8: 1e-9}

# Two samples of 16 draws from one distribution are this far apart twice in a million.
LARGEST_GAP = 14 / 16


def form_of(value: Value) -> object:
    if torch.is_tensor(value):
        return value.dtype, value.layout, tuple(value.shape)
    return type(value).__name__


def is_left_out(ours: Value, theirs: Value) -> bool:
    """Kernels return an empty vector for a by-product that their own backward does not need."""
    return torch.is_tensor(ours) and torch.is_tensor(theirs) and theirs.shape == (0,)


def as_numbers(value: Value) -> torch.Tensor:
    tensor = torch.as_tensor(value).to_dense()
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def wrong_elements(actual: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    if not (expected.is_floating_point() or expected.is_complex()):
        return actual.to_dense() != expected.to_dense()
    tolerance = TOLERANCES[expected.dtype.to_real().itemsize]
    actual, expected = as_numbers(actual), as_numbers(expected)
    sizes = expected.abs().nan_to_num(0, 0, 0)
    # The floor is for results that cancel to nothing but rounding errors.
    scale = max(sizes.max().item() if sizes.numel() else 0, 0.1)
    return ~torch.isclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True)


def difference(actual: Values, expected: Values, ignored: Values = ()) -> str:
    """Describe how the values differ outside the masks in `ignored`, or return nothing."""
    if len(actual) != len(expected):
        return f"it gave {len(actual)} values, not {len(expected)}"
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        if index > 0 and is_left_out(ours, theirs):
            continue
        if form_of(ours) != form_of(theirs):
            return f"value {index} is {form_of(ours)}, not {form_of(theirs)}"
        if isinstance(theirs, float | complex):
            ours, theirs = torch.tensor(ours), torch.tensor(theirs)
        if not torch.is_tensor(theirs):
            if ours != theirs:
                return f"value {index} is {ours}, not {theirs}"
            continue
        wrong = wrong_elements(ours, theirs)
        if ignored and torch.is_tensor(ignored[index]):
            wrong &= ~ignored[index]
        if wrong.any():
            first, right = (as_numbers(x)[wrong][0].item() for x in (ours, theirs))
            return f"value {index} has {first:g} for {right:g} ({wrong.sum()} of {wrong.numel()})"
    return ""


class FilledMemory(TorchDispatchMode):
    def __init__(self, filler: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.filler = filler

    def __torch_dispatch__(
        self, func: Value, types: Value, args: Value = (), kwargs: Value = None
    ) -> Value:
        result = func(*args, **(kwargs or {}))
        if "empty" in func.name() and result.layout == torch.strided:
            result.untyped_storage().fill_(self.filler)
        return result


def unwritten(on_cpu: Callable[[], Values]) -> Values:
    """Masks of the elements that depend on what new memory happened to hold."""
    with FilledMemory(0):
        first = on_cpu()
    with FilledMemory(1):
        second = on_cpu()
    return [
        torch.is_tensor(x) and as_numbers(x).nan_to_num() != as_numbers(y).nan_to_num()
        for x, y in zip(first, second, strict=True)
    ]


def statistics(draw: Values) -> list[float]:
    """The mean and the mean size of each tensor, rounded so that equal ones tie."""
    tensors = [as_numbers(x).real.nan_to_num(0, 0, 0) for x in draw if torch.is_tensor(x)]
    means = [y.sum().item() / max(y.numel(), 1) for x in tensors for y in (x, x.abs())]
    return [float(f"{round(mean, 3):.2g}") for mean in means]


def gap(left: Sequence[float], right: Sequence[float]) -> float:
    """The two-sample statistic of Kolmogorov and Smirnov."""
    return max(
        abs(sum(x <= at for x in left) / len(left) - sum(x <= at for x in right) / len(right))
        for at in [*left, *right]
    )


def draws_differ(actual: Sequence[Values], expected: Sequence[Values]) -> str:
    """Say why the two sets of draws are not from one distribution, if they are not."""
    if [*map(form_of, actual[0])] != [*map(form_of, expected[0])]:
        return difference(actual[0], expected[0])
    changes = [sum(bool(difference(x, side[0])) for x in side) for side in (actual, expected)]
    if changes[0] == 0 and changes[1] == len(expected) - 1:
        return "every seed gives the same draw"
    ours, theirs = (zip(*map(statistics, side), strict=True) for side in (actual, expected))
    for index, (left, right) in enumerate(zip(ours, theirs, strict=True)):
        if gap(left, right) >= LARGEST_GAP:
            return f"tensor {index // 2} has means like {left[:3]}, not {right[:3]}"
    return ""
