"""Linear algebra that the CPU's kernels lack, or choose to do in another way."""

import torch
from torch import Tensor

from .out_forms import twin_with_out
from .registry import Outputs, twin

aten = torch.ops.aten


def eliminate(matrix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """LU without pivoting. As on CUDA, the NaNs that a zero pivot causes become zeros."""
    lu, steps = matrix.clone(), min(matrix.shape[-2:])
    info = torch.zeros(matrix.shape[:-2], dtype=torch.int32, device="cpu")
    for k in range(steps):
        info.masked_fill_((info == 0) & (lu[..., k, k] == 0), k + 1)
        lu[..., k + 1 :, k] /= lu[..., k, k, None]
        lu[..., k + 1 :, k + 1 :] -= lu[..., k + 1 :, k, None] * lu[..., k, None, k + 1 :]
    pivots = torch.arange(1, steps + 1, dtype=torch.int32, device="cpu").expand(*info.shape, steps)
    return lu.masked_fill_(lu.isnan(), 0), pivots, info


@twin_with_out("linalg_lu_factor_ex", "linalg_lu_factor_ex.out", 3)
def lu_factor(matrix: Tensor, pivot: bool, check_errors: bool) -> Outputs:
    results = aten.linalg_lu_factor_ex(matrix) if pivot else eliminate(matrix)
    if check_errors:
        aten._linalg_check_errors(
            results[2], "torch.linalg.lu_factor_ex", is_matrix=matrix.dim() == 2
        )
    return list(results)


@twin_with_out("linalg_lu", "linalg_lu.out", 3)
def lu(matrix: Tensor, pivot: bool) -> Outputs:
    factors, pivots, _ = lu_factor(matrix, pivot, False)
    return list(aten.lu_unpack(factors, pivots, True, pivot))


@twin("linalg_lstsq.out")
def least_squares(
    a: Tensor, b: Tensor, rcond: float | None, _: str | None, *outs: Tensor
) -> Outputs:
    """CUDA has one driver. It gives residuals, which the CPU's default does not."""
    torch.linalg.lstsq(a, b, rcond, driver="gels", out=outs)
    return []
