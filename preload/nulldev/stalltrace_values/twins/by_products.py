"""Operations that save different tensors for their backward pass on CUDA and on the CPU."""

import torch
from torch import Tensor

from .out_forms import twin_with_out
from .registry import Outputs, twin

MAX_MODE = 2


@twin_with_out("log_sigmoid_backward", "log_sigmoid_backward.grad_input", 1)
def log_sigmoid_backward(gradient: Tensor, x: Tensor, _empty_buffer: Tensor) -> Outputs:
    return [gradient * torch.sigmoid(-x)]


@twin("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scales: bool,
    mode: int,
    is_sparse: bool,
    sample_weights: Tensor | None,
    has_last_offset: bool,
    padding: int,
) -> Outputs:
    """CUDA always says which bag each index is in, and how many each holds."""
    output, _, _, largest = torch._embedding_bag(
        weight, indices, offsets, scales, mode, is_sparse, sample_weights, has_last_offset, padding
    )
    starts = offsets[: len(output)].contiguous()
    bags = (
        torch.bucketize(torch.arange(len(indices), device="cpu"), starts, right=True)
        .sub_(1)
        .clamp_(min=0)
    )
    sizes = torch.bincount(bags[indices != padding], minlength=len(offsets))
    return output, bags, sizes[: len(offsets)], largest if mode == MAX_MODE else None
