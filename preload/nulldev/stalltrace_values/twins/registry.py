"""A twin is a function that computes, on the CPU, an operation that has no usable CPU kernel.

It takes every argument of its operation's schema, by position, with CPU tensors for CUDA ones and
numbers for dtypes. It writes to the arguments that the operation writes to, and to no other.

It returns the operation's new tensors in order, lists flattened, in the shapes that the CUDA
implementation gives them; any dtype and strides will do. None stands for one whose contents nobody
reads, and those at the end may be left off. Whatever it raises marks the outputs as not computed.

Autograd, autocast and the recorder are off. A twin must leave the CPU's generator alone, and must
not rely on the default dtype or device, which are the job's.

Check a new twin with scripts/checks/sweep-ops.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

Outputs = Sequence[torch.Tensor | None]
Twin = Callable[..., Outputs]
T = TypeVar("T", bound=Twin)

TWINS: dict[str, Twin] = {}


def twin(*names: str) -> Callable[[T], T]:
    """Register a function for operations named like "_softmax" or "linalg_qr.out"."""

    def register(function: T) -> T:
        TWINS.update({f"aten::{name}": function for name in names})
        return function

    return register


def cuda_draws() -> tuple[int, int]:
    """The seed and offset of the CUDA generator, which the operation is about to advance."""
    generator = torch.cuda.default_generators[torch.cuda.current_device()]
    return generator.initial_seed(), generator.get_offset()


def generator_at(seed: int, offset: int) -> torch.Generator:
    """A CPU generator whose draws depend on these alone. It takes only 32 bits of its seed."""
    return torch.Generator().manual_seed(hash((seed % 2**64, offset)) % 2**32)
