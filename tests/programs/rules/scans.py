"""Hooks that repeat work for the whole model, and near misses.

The comment on a `def` gives the per-hook-work finding that it must have, as SEVERITY/EVIDENCE.
Functions with no such comment must have none.
"""

import functools
import types

import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
model = nn.Sequential(*[nn.Linear(4, 4) for _ in range(20)]).to(DEVICE)
parameters = list(model.parameters())
step = 0


class Marked(torch.Tensor):
    pass


class Holder:
    def __init__(self, parameter):
        self.name, self.parameter = "a parameter", parameter


class Slotted:
    __slots__ = ["parameter"]

    def __init__(self, parameter):
        self.parameter = parameter


marked = [nn.Parameter(torch.zeros(1).as_subclass(Marked)) for _ in range(50)]
holders = [Holder(p) for p in parameters for _ in range(2)]
slotted = [Slotted(p) for p in parameters for _ in range(2)]
namespaces = [types.SimpleNamespace(parameter=p) for p in parameters for _ in range(2)]
constants = [torch.zeros(1) for _ in range(300)]
places = {parameter: place for place, parameter in enumerate(parameters)}
frozen = [[nn.Parameter(torch.zeros(1), False) for _ in range(40)] for _ in parameters]
fired, bucket = [], []


def size_of(parameter):
    return parameter.numel()


def plain_loop(_):  # error/parameters
    for parameter in parameters:
        parameter.requires_grad


def count_ready():  # error/parameters
    return sum(p.grad is not None for p in model.parameters())


def calls_a_scan(_):
    count_ready()


def mapped(_):  # error/parameters
    sum(map(size_of, parameters))


def comprehension(_):  # error/parameters
    [name for name, _ in model.named_parameters()]


def search(wanted):  # error/parameters
    for parameter in parameters:
        if parameter is wanted:
            break


def subclasses(_):  # error/parameters
    for tensor in marked:
        id(tensor)


def objects(_):  # error/parameters
    for holder in holders:
        holder.name


def objects_with_slots(_):  # error/parameters
    for holder in slotted:
        id(holder)


def objects_in_namespaces(_):  # error/parameters
    for holder in namespaces:
        id(holder)


def modules(_):  # error/parameters
    model.apply(lambda module: module.training)


def by_index(_):  # warning/loop
    for index in range(len(parameters)):
        parameters[index].requires_grad


def earlier_hooks(_):  # warning/loop
    index = 0
    while index < len(fired):
        index += 1
    fired.append(None)


def in_native_code(_):  # note/allocations
    torch._foreach_neg(parameters)


def during_start_up(_):  # note/parameters
    for parameter in parameters if step < 4 else []:
        parameter.requires_grad


def constant(parameter):
    parameter.grad.mul(2).add(1).sum()


def hundreds_of_calls(parameter):
    for _ in range(300):
        size_of(parameter)


def twice_as_many_calls(parameter):
    for _ in range(80):
        size_of(parameter)


def other_tensors(_):
    for tensor in constants:
        tensor.dim()
    torch._foreach_neg(constants)


def two_parameters_again_and_again(_):
    for index in range(300):
        parameter = parameters[index % 2]
        parameter.requires_grad


def neighbours(_):
    for parameter in parameters[:6]:
        parameter.requires_grad


def flushes_a_bucket(parameter):
    bucket.append(parameter)
    if len(bucket) == 20:
        for member in bucket:
            member.grad.mul(2)
        bucket.clear()


def checks_its_own_bucket(parameter):
    first = places[parameter] // 14 * 14
    for member in parameters[first : first + 14]:
        member.requires_grad


def checks_its_own_frozen_block(parameter):
    for member in frozen[places[parameter]]:
        member.requires_grad


def once_per_backward(parameter):
    if parameter is parameters[0]:
        for other in parameters:
            other.requires_grad


def only_refers_to_them(_):
    everything, owner = parameters, model
    len(everything), owner.training


def on_a_few_parameters(_):
    for parameter in parameters:
        parameter.requires_grad


def undeclared_decorator(function):
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)

    return wrapper


@undeclared_decorator  # error/parameters
def decorated(_):
    for parameter in parameters:
        parameter.requires_grad


def with_extra(extra, _):  # error/parameters
    for parameter in extra:
        parameter.requires_grad


class Callable:
    def __call__(self, _):  # error/parameters
        for parameter in parameters:
            parameter.requires_grad

    @torch.no_grad()  # error/parameters
    def method(self, _):
        for parameter in parameters:
            parameter.requires_grad


def on_tensor(_):  # error/parameters
    for parameter in parameters:
        parameter.requires_grad


def before_node(_):  # error/parameters
    for parameter in parameters:
        parameter.requires_grad


def after_node(*_):  # error/parameters
    for parameter in parameters:
        parameter.requires_grad


def before_module(*_):  # error/parameters
    for parameter in parameters:
        parameter.requires_grad


def after_module(*_):  # error/parameters
    for parameter in parameters:
        parameter.requires_grad


hooks = [plain_loop, calls_a_scan, mapped, comprehension, search, subclasses, objects, modules]
hooks += [objects_with_slots, objects_in_namespaces, by_index, earlier_hooks, in_native_code]
hooks += [during_start_up, constant, hundreds_of_calls, twice_as_many_calls, other_tensors]
hooks += [two_parameters_again_and_again, neighbours, flushes_a_bucket, once_per_backward]
hooks += [only_refers_to_them, decorated, Callable(), Callable().method]
hooks += [functools.partial(with_extra, parameters), checks_its_own_bucket]
hooks += [checks_its_own_frozen_block]
for parameter in parameters:
    parameter.register_hook(on_tensor)
    for hook in hooks:
        parameter.register_post_accumulate_grad_hook(hook)
for parameter in parameters[:8]:
    parameter.register_post_accumulate_grad_hook(on_a_few_parameters)
for layer in model:
    layer.register_full_backward_pre_hook(before_module)
    layer.register_full_backward_hook(after_module)

optimizer = torch.optim.SGD(parameters)
for step in range(13):  # noqa: B007
    x = torch.ones(2, 4, device=DEVICE, requires_grad=True)
    for layer in model:
        x = layer(x).relu()
        x.retain_grad()
        x.grad_fn.register_prehook(before_node)
        x.grad_fn.register_hook(after_node)
    fired.clear()
    x.sum().backward()
    optimizer.step()
    optimizer.zero_grad()
