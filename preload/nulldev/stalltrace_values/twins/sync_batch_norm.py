"""The steps of SyncBatchNorm. Channels are the second dimension."""

import torch
from torch import Tensor

from .registry import Outputs, twin


def other_dimensions(batch: Tensor) -> list[int]:
    return [0, *range(2, batch.dim())]


def by_channel(values: Tensor, batch: Tensor) -> Tensor:
    return values.reshape(-1, *[1] * (batch.dim() - 2))


@twin("batch_norm_stats")
def statistics(batch: Tensor, eps: float) -> Outputs:
    variance, mean = torch.var_mean(batch, other_dimensions(batch), correction=0)
    variance += eps
    return mean, variance.rsqrt().masked_fill_(variance == 0, 0)


@twin("batch_norm_gather_stats", "batch_norm_gather_stats_with_counts")
def gather_statistics(
    _batch: Tensor,
    means: Tensor,
    invstds: Tensor,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor | int,
) -> Outputs:
    """The means and the inverse standard deviations have a row for each rank."""
    sizes = torch.as_tensor(counts).double().expand(len(means)).unsqueeze(1)
    total = sizes.sum()
    mean = (means * sizes).sum(0) / total
    squares = ((invstds.double() ** -2 - eps + (means - mean) ** 2) * sizes).sum(0)
    for running, latest in (running_mean, mean), (running_variance, squares / (total - 1)):
        if running is not None:
            running.copy_((1 - momentum) * running + momentum * latest)
    return mean, (squares / total + eps).rsqrt()


@twin("batch_norm_elemt", "batch_norm_elemt.out")
def normalise(
    batch: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    _eps: float,
    out: Tensor | None = None,
) -> Outputs:
    scale = invstd if weight is None else invstd * weight
    result = (batch - by_channel(mean, batch)) * by_channel(scale, batch)
    if bias is not None:
        result += by_channel(bias, batch)
    if out is None:
        return [result]
    out.resize_as_(result).copy_(result)
    return []


@twin("batch_norm_backward_reduce")
def reduce_gradient(
    gradient: Tensor, batch: Tensor, mean: Tensor, invstd: Tensor, *_wanted: object
) -> Outputs:
    total = gradient.sum(other_dimensions(batch))
    centred_total = (gradient * (batch - by_channel(mean, batch))).sum(other_dimensions(batch))
    return total, centred_total, centred_total * invstd, total


@twin("batch_norm_backward_elemt")
def input_gradient(
    gradient: Tensor,
    batch: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    total: Tensor,
    centred_total: Tensor,
    counts: Tensor,
) -> Outputs:
    count = counts.sum()
    slope = by_channel(centred_total / count * invstd**2, batch)
    explained = by_channel(total / count, batch) + (batch - by_channel(mean, batch)) * slope
    scale = invstd if weight is None else invstd * weight
    return [(gradient - explained) * by_channel(scale, batch)]
