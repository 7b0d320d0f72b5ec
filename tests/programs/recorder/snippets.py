"""Runs each snippet once a step, and prints the syncs that PyTorch's own debug mode saw."""

import ctypes
import json
import warnings
from collections import Counter

import torch
from torch.nn import functional

STEPS = 12
SNIPPETS = []

pageable = torch.ones(4)
pinned = torch.ones(4).pin_memory()
t = torch.ones(4, device="cuda")
matrix = torch.ones(4, 4, device="cuda")
mask = torch.ones(4, dtype=torch.bool, device="cuda")
ints = torch.ones(4, dtype=torch.long, device="cuda")
model = torch.nn.Sequential(*[torch.nn.Linear(4, 4) for _ in range(3)]).cuda()


def snippet(function):
    SNIPPETS.append(function)
    return function


def hook(gradient):
    gradient.sum().item()


class ReadsInBackward(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * 2

    @staticmethod
    def backward(context, gradient):
        return gradient * float(gradient.max())


# fmt: off
ONE_LINERS = {
    "pageable_to_cuda": lambda: pageable.to("cuda"),
    "pinned_to_cuda": lambda: pinned.to("cuda"),
    "cuda_method": lambda: pageable.cuda(),
    "copy_from_cpu": lambda: t.copy_(pageable),
    "scalar_tensor": lambda: torch.tensor(0.0, device="cuda"),
    "list_tensor": lambda: torch.tensor([1.0, 2.0], device="cuda"),
    "as_tensor": lambda: torch.as_tensor([1, 2], device="cuda"),
    "new_tensor": lambda: t.new_tensor([3.0]),
    "list_of_device_scalars": lambda: torch.tensor([t[0], t[1], t[2]], device="cuda"),
    "list_index": lambda: t[[1, 2]],
    "cpu_tensor_index": lambda: t[torch.tensor([0, 3])],
    "item": lambda: t.sum().item(),
    "to_float": lambda: float(t[0]),
    "to_int": lambda: int(ints[0]),
    "as_list_index": lambda: [1, 2][ints[0]],
    "cpu": lambda: t.cpu(),
    "tolist": lambda: t.tolist(),
    "numpy": lambda: t.cpu().numpy(),
    "copy_to_cpu": lambda: pinned.copy_(t),
    "mask_index": lambda: t[mask],
    "masked_select": lambda: t.masked_select(mask),
    "nonzero": lambda: t.nonzero(),
    "where_indices": lambda: torch.where(mask),
    "bincount": lambda: torch.bincount(ints),
    "equal": lambda: torch.equal(t, t + 1),
    "allclose": lambda: torch.allclose(t, t),
    "formatted": lambda: f"{t[0]:.2f}",
    "contains": lambda: 1.0 in t,
    "one_hot": lambda: functional.one_hot(ints),
    "slice_by_device_value": lambda: t[: ints[0]],
    "quiet_non_blocking_pinned": lambda: pinned.to("cuda", non_blocking=True),
    "quiet_non_blocking_pageable": lambda: pageable.to("cuda", non_blocking=True),
    "quiet_non_blocking_download": lambda: t.to("cpu", non_blocking=True),
    "quiet_zeros": lambda: torch.zeros((), device="cuda"),
    "quiet_full": lambda: torch.full((), 2.0, device="cuda"),
    "quiet_cpu_scalar_operand": lambda: t + torch.tensor(1.0),
    "quiet_device_index": lambda: t[ints],
    "quiet_where": lambda: torch.where(mask, t, 0.0),
    "quiet_fill": lambda: t[0].fill_(1.0),
    "quiet_clone": lambda: matrix.clone(),
    "quiet_sized_repeat": lambda: t.repeat_interleave(ints, output_size=4),
}
# fmt: on


@snippet
def assign_scalar():
    t[0] = 1.0


@snippet
def assign_through_list():
    t[[0, 1]] = t[2:].clone()


@snippet
def assign_through_mask():
    t[mask] = t.clone()


@snippet
def repeat_interleave():
    t.repeat_interleave(ints)


@snippet
def branch():
    if t.sum() > 0:
        t.mul_(2)


@snippet
def item_per_parameter():
    for parameter in model.parameters():
        parameter.norm().item()


@snippet
def stream_synchronize():
    torch.cuda.current_stream().synchronize()


@snippet
def sync_in_tensor_hook():
    output = model(matrix)
    output.register_hook(hook)
    output.sum().backward()


@snippet
def sync_in_custom_backward():
    ReadsInBackward.apply(model(matrix)).sum().backward()


@snippet
def sync_in_native_backward():
    model(matrix).prod(0).sum().backward()


@snippet
def quiet_clip_grad_norm():
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)


def main():
    snippets = ONE_LINERS | {function.__name__: function for function in SNIPPETS}
    seen = {name: Counter() for name in snippets}
    torch.cuda.set_sync_debug_mode("warn")
    for step in range(STEPS):
        for name, function in snippets.items():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                function()
            if step == STEPS - 1:
                syncs = [w for w in caught if "called a synchronizing" in str(w.message)]
                seen[name].update(f"{w.filename}:{w.lineno}" for w in syncs)
        ctypes.CDLL(None).stalltrace_step()
    print(json.dumps(seen))


main()
