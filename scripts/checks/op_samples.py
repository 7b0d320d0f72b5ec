"""Chooses operations from PyTorch's OpInfo database, and samples of their arguments."""

import contextlib
import fnmatch
import itertools
import sys
import unittest
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

SAMPLES_SEEN = 100
HALVES = (torch.float16, torch.bfloat16)
DTYPES = [torch.float32, torch.complex64, torch.bfloat16, torch.int64, torch.bool]

OpInfo = Any  # PyTorch's test code has no types
Value = Any
Options = dict[str, Any]  # those of sweep-ops


@dataclass
class Sample:
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    before_backward: Callable[[Any], Any]
    fits_in_place: bool

    def copied(self, to_cpu: bool) -> "Sample":
        copy = partial(copied, to_cpu=to_cpu)
        arguments, keywords = tree_map(copy, (self.arguments, self.keywords))
        return replace(self, arguments=arguments, keywords=keywords)

    def widened(self) -> "Sample":
        arguments, keywords = tree_map(widened, (self.arguments, self.keywords))
        return replace(self, arguments=arguments, keywords=keywords)

    def tensors(self) -> list[torch.Tensor]:
        return [x for x in tree_leaves((self.arguments, self.keywords)) if torch.is_tensor(x)]


def copied(value: Value, to_cpu: bool) -> Value:
    """A tensor keeps its strides and all of its storage, which as_strided can reach."""
    if to_cpu and isinstance(value, str | torch.device) and str(value).startswith("cuda"):
        return "cpu"
    if not isinstance(value, torch.Tensor):
        return value
    device = torch.device("cpu") if to_cpu else value.device
    if value.layout != torch.strided:
        return value.detach().to(device, copy=True).requires_grad_(value.requires_grad)
    storage = torch.UntypedStorage(value.untyped_storage().nbytes(), device=device)
    storage.copy_(value.untyped_storage())
    copy = torch.empty(0, dtype=value.dtype, device=device)
    copy.set_(storage, value.storage_offset(), value.shape, value.stride())
    torch._C._set_conj(copy, value.is_conj())
    torch._C._set_neg(copy, value.is_neg())
    return copy.requires_grad_(value.requires_grad)


def widened(value: Value) -> Value:
    if torch.is_tensor(value) and value.dtype in HALVES:
        return value.detach().float().requires_grad_(value.requires_grad)
    return torch.float32 if isinstance(value, torch.dtype) and value in HALVES else value


def in_layout(op: OpInfo, layout: torch.layout, dtype: torch.dtype, **how: bool) -> Iterator[Any]:
    """The operation's sparse samples if it has any, then its dense ones with a sparse input."""
    with contextlib.suppress(NotImplementedError, unittest.SkipTest):
        yield from itertools.islice(op.sample_inputs_sparse(layout, "cuda", dtype, **how), 50)
    blocks = (1, 1) if layout in (torch.sparse_bsr, torch.sparse_bsc) else None
    for sample in op.sample_inputs("cuda", dtype, **how):
        if getattr(sample.input, "layout", None) == torch.strided and sample.input.dim() == 2:
            dense = sample.input.detach()
            kept = torch.rand(dense.shape, device="cuda") < 0.7
            sparse = dense.where(kept, dense.new_zeros(())).to_sparse(
                layout=layout, blocksize=blocks
            )
            sample.input = sparse.requires_grad_(sample.input.requires_grad)
            yield sample


def samples_of(op: OpInfo, dtype: torch.dtype, options: Options) -> list[Sample]:
    """Samples that are made for CUDA, so that a GPU would accept them, and chosen evenly."""
    has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes("cuda")
    make = partial(op.sample_inputs, "cuda")
    if options["layout"]:
        make = partial(in_layout, op, getattr(torch, options["layout"]))
    seen = list(itertools.islice(make(dtype, requires_grad=has_gradient), SAMPLES_SEEN))
    seen = [sample for sample in seen if str(sample.kwargs.get("device")) != "cpu"]
    count = min(options["samples"], len(seen))
    chosen = [seen[(2 * i + 1) * len(seen) // (2 * count)] for i in range(count)]
    return [
        Sample((s.input, *s.args), s.kwargs, s.output_process_fn_grad, not s.broadcasts_input)
        for s in chosen
    ]


def load_database() -> list[OpInfo]:
    # This wrapper hides that an operation draws, and from which generator.
    import torch.testing._utils as utilities

    vars(utilities)["wrapper_set_seed"] = lambda op, *args, **kwargs: op(*args, **kwargs)
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def dtype_for(op: OpInfo, name: str | None) -> torch.dtype | None:
    supported = op.supported_dtypes("cuda")
    wanted = [getattr(torch, name)] if name else DTYPES + sorted(supported, key=str)
    return next((dtype for dtype in wanted if dtype in supported), None)


def chosen_operations(options: Options) -> list[tuple[OpInfo, torch.dtype]]:
    ops, patterns = load_database(), options["ops"] or ["*"]
    for pattern in patterns:
        if not fnmatch.filter([op.full_name for op in ops], pattern):
            sys.exit(f"sweep-ops: no operation is named {pattern}")
    layout = options["layout"] and getattr(torch, options["layout"])
    chosen = [
        (op, dtype)
        for op in ops
        if any(fnmatch.fnmatch(op.full_name, pattern) for pattern in patterns)
        and (not layout or options["ops"] or op.supports_sparse_layout(layout))
        and (dtype := dtype_for(op, options["dtype"]))
    ]
    return chosen or sys.exit("sweep-ops: none of them supports that dtype and layout on CUDA")
