"""cuDNN's CTC loss, which normalises its input, and returns the gradient with the loss."""

import torch
from torch import Tensor

from .registry import Outputs, twin


@twin("_cudnn_ctc_loss", "_cudnn_ctc_loss.Tensor")
def ctc_loss(
    scores: Tensor,
    targets: Tensor,
    input_lengths: list[int] | Tensor,
    target_lengths: list[int] | Tensor,
    blank: int,
    _is_deterministic: bool,
    zeroes_infinity: bool,
) -> Outputs:
    lengths = [torch.as_tensor(each).flatten().tolist() for each in (input_lengths, target_lengths)]
    problem = scores.log_softmax(2), targets, *lengths
    losses, alpha = torch.ops.aten._ctc_loss(*problem, blank, zeroes_infinity)
    gradient = torch.ops.aten._ctc_loss_backward(
        torch.ones_like(losses), *problem, losses, alpha, blank, zeroes_infinity
    )
    return losses, gradient
