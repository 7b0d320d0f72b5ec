"""Waits for the GPU under each kind of override."""

import ctypes

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE = "cuda"
values = torch.ones(4, device=DEVICE)
mask = torch.ones(4, dtype=torch.bool, device=DEVICE)
on_host = torch.ones(4)


def call(function, args, kwargs):
    return function(*args, **(kwargs or {}))


class FunctionMode(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return function(*args, **(kwargs or {}))


class ModeWithHelper(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return call(function, args, kwargs)


class DispatchMode(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return call(function, args, kwargs)


class Subclass(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return super().__torch_function__(function, types, args, kwargs)


class FunctionChecker(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        result.isnan().tolist()  # the function mode's own
        return result


class DispatchChecker(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        result.isnan().any().item()  # the dispatch mode's own
        return result


def waits(tensor):
    tensor.sum().item()
    tensor.cpu()
    tensor[mask]
    tensor.copy_(on_host)
    2 in tensor  # noqa: B015
    functional.binary_cross_entropy(tensor, tensor).tolist()
    if tensor.sum():
        pass


def step():
    waits(values)
    with torch.device(DEVICE):
        waits(values)
    with FunctionMode():
        waits(values)
    with ModeWithHelper():
        waits(values)
    with DispatchMode():
        waits(values)
    with torch.device(DEVICE), FunctionMode(), ModeWithHelper(), DispatchMode():
        waits(values)
    waits(values.as_subclass(Subclass))
    with FunctionChecker():
        values.mul(2)
    with DispatchChecker():
        values * 3


for _ in range(12):
    step()
    ctypes.CDLL(None).stalltrace_step()
