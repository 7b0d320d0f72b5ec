"""cuDNN's spatial transformer. It is bilinear, pads with zeros, and aligns corners."""

import torch
from torch import Tensor

from .registry import Outputs, twin

SAMPLING = (0, 0, True)


def widened(*tensors: Tensor) -> list[Tensor]:
    return [tensor.to(torch.promote_types(tensor.dtype, torch.float32)) for tensor in tensors]


@twin("cudnn_grid_sampler")
def sample(images: Tensor, grid: Tensor) -> Outputs:
    return [torch.ops.aten.grid_sampler_2d(*widened(images, grid), *SAMPLING)]


@twin("cudnn_grid_sampler_backward")
def sample_backward(images: Tensor, grid: Tensor, gradient: Tensor) -> Outputs:
    tensors = widened(gradient, images, grid)
    return list(torch.ops.aten.grid_sampler_2d_backward(*tensors, *SAMPLING, [True, True]))


@twin("cudnn_affine_grid_generator")
def affine_grid(theta: Tensor, *size: int) -> Outputs:
    return [torch.ops.aten.affine_grid_generator(*widened(theta), size, True)]


@twin("cudnn_affine_grid_generator_backward")
def affine_grid_backward(gradient: Tensor, *size: int) -> Outputs:
    return [torch.ops.aten.affine_grid_generator_backward(*widened(gradient), size, True)]
