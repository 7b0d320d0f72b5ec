"""Operations that take integers on CUDA, and not on the CPU."""

import torch
from torch import Tensor

from .out_forms import twin_with_out
from .registry import Outputs


@twin_with_out("histc", "histc.out", 1)
def histogram(x: Tensor, bins: int, low: float, high: float) -> Outputs:
    if x.is_floating_point() or x.numel() == 0:
        return [torch.histc(x if x.is_floating_point() else x.double(), bins, low, high)]
    # CUDA finds the bin in whole numbers too, so no rounding moves an element over an edge.
    values, low, high = x.flatten().long(), int(low), int(high)
    if low == high:
        low, high = int(values.min()), int(values.max())
    if low == high:
        low, high = low - 1, high + 1
    inside = values[(values >= low) & (values <= high)]
    places = ((inside - low) * bins // (high - low)).clamp_(max=bins - 1)
    return [torch.bincount(places, minlength=bins)]
