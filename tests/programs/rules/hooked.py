"""Training loops with autograd hooks. The arguments are the name of one, and a file store."""

import json
import sys
import traceback

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.checkpoint import checkpoint

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LAYERS = 20
STEPS = 13


def build(width=4):
    torch.manual_seed(0)
    return nn.Sequential(*[nn.Linear(width, width) for _ in range(LAYERS)]).to(DEVICE)


def train(model, forward=None, width=4):
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(STEPS):
        loss = (forward or model)(torch.ones(2, width, device=DEVICE, requires_grad=True)).sum()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return loss


def on_each_parameter(model, *hooks):
    for parameter in model.parameters():
        for hook in hooks:
            parameter.register_post_accumulate_grad_hook(hook)


def join_group():
    dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=0, world_size=1)


def ddp():
    join_group()
    train(nn.parallel.DistributedDataParallel(build(), bucket_cap_mb=1e-5))


def fsdp2():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    join_group()
    mesh = init_device_mesh(DEVICE, (1,))
    model = build()
    for module in [*model, model]:
        fully_shard(module, mesh=mesh)
    train(model)


def fsdp1():
    from torch.distributed.fsdp import FullyShardedDataParallel

    def wrap(module):
        return FullyShardedDataParallel(
            module, use_orig_params=True, device_id=torch.device(DEVICE, 0)
        )

    join_group()
    train(wrap(nn.Sequential(*[wrap(build()[:10]) for _ in range(LAYERS)])))


def large_model():
    parameters, ready = [nn.Parameter(torch.ones(1)) for _ in range(1200)], []

    def sums_the_earlier_ones(parameter):
        ready.append(parameter)
        for _ in ready:
            pass

    model = nn.ParameterList(parameters)
    on_each_parameter(model, sums_the_earlier_ones)
    train(model, lambda _: ready.clear() or torch.cat(parameters))


def clips_in_every_hook():
    model = build()

    def clips(_):
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)

    on_each_parameter(model, clips)
    train(model)


def backward_in_a_hook():
    outer, inner = build(), build()

    def runs_a_pass(parameter):
        if parameter is outer[0].bias:
            with torch.enable_grad():
                inner(torch.ones(4, device=DEVICE)).sum().backward()

    def inner_scan(_):
        return [p.grad for p in inner.parameters()] and None

    on_each_parameter(outer, runs_a_pass)
    on_each_parameter(inner, inner_scan)
    train(outer)


def optimizer_in_backward():
    model = build()
    optimizers = {p: torch.optim.AdamW([p]) for p in model.parameters()}

    def update(parameter):
        optimizers[parameter].step()
        optimizers[parameter].zero_grad()

    on_each_parameter(model, update)
    for _ in range(STEPS):
        model(torch.ones(2, 4, device=DEVICE)).sum().backward()


def waits():
    model = build()

    def waits_each_time(_):
        torch.cuda.current_stream().synchronize()

    def waits_twice(parameter):
        if parameter is model[9].bias:
            torch.cuda.synchronize()  # inside the checkpoint
        if parameter is model[3].bias:
            torch.cuda.synchronize()  # outside it

    on_each_parameter(model, waits_each_time, waits_twice)
    train(model, lambda x: checkpoint(model[5:], model[:5](x), use_reentrant=True))


def collectives():
    join_group()
    model, bucket = build(), []
    large, shard, whole = torch.zeros(16 * 1024), torch.zeros(4), torch.zeros(4)

    def reduces_each(parameter):
        dist.all_reduce(parameter.grad)  # tiny

    def reduces_large(_):
        dist.all_reduce(large)

    def gathers_shards(_):
        dist.all_gather_into_tensor(whole, shard)

    def reduces_buckets(parameter):
        bucket.append(parameter.grad.flatten())
        if len(bucket) == 8:
            dist.all_reduce(torch.cat(bucket))
            bucket.clear()

    on_each_parameter(model, reduces_each, reduces_large, gathers_shards, reduces_buckets)
    train(model)


def raises():
    """The 30th hook of every step raises, so both traced and untraced hooks do."""
    model, calls, caught = build(), [], []

    def fails(_):
        calls.append(None)
        if len(calls) % 30 == 0:
            raise KeyError("from the hook", len(calls))

    on_each_parameter(model, fails)
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(STEPS):
        try:
            model(torch.ones(2, 4, device=DEVICE)).sum().backward()
        except KeyError as error:
            caught.append([error.args, [f.name for f in traceback.extract_tb(error.__traceback__)]])
        optimizer.step()
    print("result", json.dumps([caught, repr(sys.gettrace())]))


def scans():
    model = build()
    parameters = list(model.parameters())

    def scan(_):
        for parameter in parameters:
            if parameter.grad is None:
                continue
        return None  # a breakpoint

    on_each_parameter(model, scan)
    print("result", json.dumps(train(model).item().hex()))


def takes_the_trace_function():
    model = build()
    on_each_parameter(model, lambda _: sys.settrace(None))
    train(model)


globals()[sys.argv[1]]()
