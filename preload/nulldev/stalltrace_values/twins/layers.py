"""Convolution, normalisation, softmax, dropout and mixed-precision products."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .out_forms import twin_with_out
from .registry import Outputs, cuda_draws, generator_at, twin

aten = torch.ops.aten
Sizes = list[int]
Maybe = Tensor | None


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Maybe,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    return torch.convolution(x, weight, bias, stride, padding, dilation, False, [0], groups)


@twin_with_out("cudnn_convolution", "cudnn_convolution.out", 1)
def convolution(
    x: Tensor, weight: Tensor, padding: Sizes, stride: Sizes, dilation: Sizes, groups: int, *_: bool
) -> Outputs:
    return [convolve(x, weight, None, stride, padding, dilation, groups)]


@twin("cudnn_convolution_transpose")
def transposed_convolution(
    x: Tensor,
    weight: Tensor,
    padding: Sizes,
    extra: Sizes,
    stride: Sizes,
    dilation: Sizes,
    groups: int,
    *_: bool,
) -> Outputs:
    return [torch.convolution(x, weight, None, stride, padding, dilation, True, extra, groups)]


@twin("conv_depthwise3d")
@twin_with_out("_conv_depthwise2d", "_conv_depthwise2d.out", 1)
def depthwise_convolution(
    x: Tensor, weight: Tensor, _: Sizes, bias: Maybe, stride: Sizes, padding: Sizes, dilation: Sizes
) -> Outputs:
    return [convolve(x, weight, bias, stride, padding, dilation, x.size(1))]


@twin("cudnn_convolution_relu")
def convolution_relu(*arguments: Any) -> Outputs:
    return [convolve(*arguments).relu_()]


@twin("cudnn_convolution_add_relu")
def convolution_add_relu(
    x: Tensor, weight: Tensor, z: Tensor, alpha: float | None, *rest: Any
) -> Outputs:
    return [convolve(x, weight, *rest).add_(z, alpha=1 if alpha is None else alpha).relu_()]


@twin("native_batch_norm", "_native_batch_norm_legit", "cudnn_batch_norm")
def batch_norm(
    x: Tensor,
    weight: Maybe,
    bias: Maybe,
    mean: Maybe,
    variance: Maybe,
    training: bool,
    momentum: float,
    eps: float,
) -> Outputs:
    results = torch.native_batch_norm(x, weight, bias, mean, variance, training, momentum, eps)
    if training or mean is None or variance is None:
        return results
    # Here CUDA returns the running statistics, and the CPU nothing.
    return results[0], mean, (variance + eps).rsqrt()


@twin("cudnn_batch_norm_backward")
def batch_norm_backward(x: Tensor, gradient: Tensor, *rest: Any) -> Outputs:
    *saved, eps, _reserve = rest
    return list(aten.native_batch_norm_backward(gradient, x, *saved, True, eps, [True] * 3))


@twin("_fused_rms_norm")
def rms_norm(x: Tensor, shape: Sizes, weight: Maybe, eps: float | None) -> Outputs:
    mean_square = x.square().mean(tuple(range(-len(shape), 0)), keepdim=True)
    factor = mean_square.add_(torch.finfo(x.dtype).eps if eps is None else eps).rsqrt_()
    return x * factor if weight is None else x * factor * weight, factor


@twin("_fused_rms_norm_backward")
def rms_norm_backward(
    gradient: Tensor, x: Tensor, shape: Sizes, factor: Tensor, weight: Maybe, _: list[bool]
) -> Outputs:
    factor = factor.reshape(*x.shape[: -len(shape)], *[1] * len(shape))
    normal = x * factor
    d_normal = gradient if weight is None else gradient * weight
    projection = (d_normal * normal).mean(tuple(range(-len(shape), 0)), keepdim=True)
    return (d_normal - normal * projection) * factor, (gradient * normal).sum_to_size(shape)


def softmax(kernel: Callable[..., Tensor], x: Tensor, dim: int, half_to_float: bool) -> Outputs:
    return [kernel(x.float() if half_to_float else x, dim, False)]


def softmax_backward(
    kernel: Callable[..., Tensor], gradient: Tensor, output: Tensor, dim: int, _: int
) -> Outputs:
    return [kernel(gradient, output, dim, output.dtype)]


for name in "_softmax", "_log_softmax":
    twin(name)(functools.partial(softmax, getattr(torch, name)))
    name += "_backward_data"
    twin(name)(functools.partial(softmax_backward, getattr(torch, name)))


def drop(x: Tensor, kept: float, generator: torch.Generator) -> Outputs:
    mask = torch.empty_like(x, dtype=torch.bool).bernoulli_(kept, generator=generator)
    return (x * mask).mul_(1 / kept if kept else 0), mask


twin("_fused_dropout")(drop)


@twin("native_dropout")
def dropout(x: Tensor, p: float, train: bool | None) -> Outputs:
    return drop(x, 1 if train is False else 1 - p, generator_at(*cuda_draws()))


@twin("_masked_scale")
def masked_scale(x: Tensor, mask: Tensor, scale: float) -> Outputs:
    return [x * mask * scale]


@twin_with_out("mm.dtype", "mm.dtype_out", 1)
@twin_with_out("bmm.dtype", "bmm.dtype_out", 1)
def product(left: Tensor, right: Tensor, _: int) -> Outputs:
    return [left @ right]


@twin_with_out("addmm.dtype", "addmm.dtype_out", 1)
@twin_with_out("baddbmm.dtype", "baddbmm.dtype_out", 1)
def product_added(
    x: Tensor, left: Tensor, right: Tensor, _: int, beta: float, alpha: float
) -> Outputs:
    return [
        (torch.addmm if left.dim() == 2 else torch.baddbmm)(x, left, right, beta=beta, alpha=alpha)
    ]
