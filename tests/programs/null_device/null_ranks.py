"""Two ranks over the null device's NCCL: null_ranks.py STORE CASE...

Each case asserts what it expects. The lines that end in "# marked" read what was not computed.
"""

import copy
import ctypes
import json
import resource
import sys

import torch
import torch._dynamo  # every rank's optimizer would import it
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

STEPS = 4
DDP_WARM_UP = 11  # until then, DDP times its steps, which a capture forbids


def objects(rank):
    items = [{"name": "π", "sizes": [1, 2]}, None] if rank == 1 else [0, 0]
    dist.broadcast_object_list(items, src=1)
    assert items == [{"name": "π", "sizes": [1, 2]}, None]
    dist.all_gather_object(items, "x" * (1 + 300 * rank))
    assert items == ["x", "x" * 301]


def build():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(5, 7), nn.Tanh(), nn.Linear(7, 3))
    return model, torch.randn(STEPS, 2, 4, 5)  # by step and rank


def train(model, batches, kind=torch.optim.AdamW):
    optimizer = kind(model.parameters(), lr=0.05)
    losses = []
    for batch in batches:
        loss = (model(batch) - 1).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
    return torch.stack(losses)


def matches_one_process(rank, wrap):
    model, data = build()
    losses = train(wrap(copy.deepcopy(model).cuda()), data[:, rank].cuda())
    dist.all_reduce(losses, dist.ReduceOp.AVG)
    assert_close(losses.cpu(), train(model, data))


def ddp(rank):
    matches_one_process(rank, DistributedDataParallel)


def fsdp(rank):
    def shard(model):
        fully_shard(model[0])
        return fully_shard(model)

    matches_one_process(rank, shard)


def compile_blocks(model):
    for block in model:
        block.compile()
    return model


def compiled_ddp(rank):
    matches_one_process(rank, lambda model: torch.compile(DistributedDataParallel(model)))


def compiled_fsdp(rank):
    def shard(model):
        blocks = compile_blocks(nn.Sequential(model[:2], model[2:]))
        fully_shard(blocks[0])
        return fully_shard(blocks)

    matches_one_process(rank, shard)


def compiled_collectives(rank):
    from torch.distributed._functional_collectives import all_reduce
    from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

    x = torch.arange(8.0).view(4, 2)
    summed = torch.compile(lambda x: all_reduce(x.sin(), "sum", dist.group.WORLD).cos())
    assert_close(summed(x.cuda() + rank).cpu(), (x.sin() + (x + 1).sin()).cos())
    sharded = distribute_tensor(x, init_device_mesh("cuda", (2,)), [Shard(0)])
    whole = torch.compile(lambda x: x.sin().softmax(0).full_tensor(), fullgraph=True)
    assert_close(whole(sharded).cpu(), x.sin().softmax(0))


def join(rank):
    model, data = build()
    wrapped = DistributedDataParallel(copy.deepcopy(model).cuda())
    with wrapped.join(divide_by_initial_world_size=False):
        train(wrapped, data[: STEPS if rank else 1, rank].cuda(), torch.optim.SGD)
    train(model, [data[0], *data[1:, 1]], torch.optim.SGD)
    assert_close(wrapped.module.state_dict(), model.state_dict(), check_device=False)


def compare_batch_norm(rank, shape, split, dtype=torch.float32, layout=None, **options):
    """Rank 0 has the samples before `split`."""
    torch.manual_seed(0)
    whole = (3 * torch.randn(shape) + 2).to(dtype).float().requires_grad_()
    gradient = torch.randn(shape).to(dtype).float()
    plain = (nn.BatchNorm2d if len(shape) == 4 else nn.BatchNorm1d)(shape[1], **options)
    for parameter in plain.parameters():
        nn.init.normal_(parameter)
    synced = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(plain)).cuda()
    own = slice(split, None) if rank else slice(split)
    part = whole.detach()[own].to("cuda", dtype, memory_format=layout).requires_grad_()
    expected, output = plain(whole), synced(part)
    expected.backward(gradient)
    output.backward(gradient[own].to(part))
    tolerance = 1e-4 if dtype == torch.float32 else 2e-2
    loosely = {"atol": tolerance, "rtol": tolerance, "check_device": False, "check_dtype": False}
    assert_close(output, expected[own], **loosely)
    assert_close(synced.state_dict(), plain.state_dict(), **loosely)
    if len(part):
        assert_close(part.grad, whole.grad[own], **loosely)
    for ours, theirs in zip(synced.parameters(), plain.parameters(), strict=True):
        total = ours.grad if len(part) else torch.zeros_like(ours)
        dist.all_reduce(total)
        assert_close(total, theirs.grad, **loosely)


def batch_norm(rank):
    images = (5, 3, 4, 2)
    compare_batch_norm(rank, images, 2)
    compare_batch_norm(rank, images, 0)
    compare_batch_norm(rank, (6, 3), 1, momentum=None)
    compare_batch_norm(rank, (6, 3, 2), 3, affine=False, track_running_stats=False)
    compare_batch_norm(rank, images, 4, layout=torch.channels_last)
    compare_batch_norm(rank, images, 4, layout=torch.channels_last, affine=False)
    compare_batch_norm(rank, images, 1, torch.float16)
    compare_batch_norm(rank, images, 1, torch.bfloat16, torch.channels_last)


def uncomputed(size):
    """As if a library had filled it. That marks every tensor which nothing has written."""
    tensor = torch.empty(size, device="cuda")
    ctypes.CDLL("libcudnn.so.9").cudnnBackendExecute(None, None, None)
    return tensor


def spoiled_on_rank_one(rank):
    """Four ones, of which the third is not computed on rank 1."""
    tensor = torch.ones(4, device="cuda")
    if rank == 1:
        tensor[2:3] = uncomputed(1)
    return tensor


def marks(rank):
    """Only rank 0 reads, so every mark that it meets has come from rank 1."""
    summed, sent, overwritten = (spoiled_on_rank_one(rank) for _ in range(3))
    gathered, scattered, swapped, received = (uncomputed(n) for n in (8, 2, 4, 4))
    fresh = torch.empty(4, device="cuda")
    dist.all_reduce(summed)
    dist.all_gather_into_tensor(gathered, sent)
    dist.reduce_scatter_tensor(scattered, sent)
    dist.all_to_all_single(swapped, sent)
    dist.send(sent, 0) if rank == 1 else dist.recv(received, 1)
    dist.broadcast(overwritten, 0)
    dist.broadcast(fresh if rank == 0 else overwritten, 1)
    uncomputed(1)
    if rank == 0:
        summed[2].item()  # marked
        gathered[6].item()  # marked
        received[2].item()  # marked
        assert summed[:2].tolist() == scattered.tolist() == [2, 2] and summed[3].item() == 2
        assert gathered[:6].tolist() == [1] * 6
        assert received[:2].tolist() == [1, 1] and received[3].item() == 1
        assert swapped.tolist() == fresh.tolist() == [1] * 4


def captured(rank):
    """A lone collective, one with a factor that is gone by the replay, and a group."""
    tensor, scaled, received = torch.ones(3, 4, device="cuda")
    pair = [dist.P2POp(dist.isend, tensor, 1 - rank), dist.P2POp(dist.irecv, received, 1 - rank)]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(tensor)
        dist.all_reduce(scaled, dist._make_nccl_premul_sum(3.0))
        tensor += rank
        for work in dist.batch_isend_irecv(pair):
            work.wait()
    assert tensor.tolist() == [1] * 4
    graph.replay(), graph.replay()
    assert [tensor[0].item(), scaled[0].item(), received[0].item()] == [5 + rank, 36, 6 - rank]


def graphed_ddp(rank):
    model, data = build()
    data = data.repeat(4, 1, 1, 1)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        wrapped = DistributedDataParallel(copy.deepcopy(model).cuda())
        optimizer = torch.optim.AdamW(wrapped.parameters(), lr=0.05, capturable=True)
        batch = data[0, rank].cuda()

        def step():
            optimizer.zero_grad()
            (wrapped(batch) - 1).square().mean().backward()
            optimizer.step()

        for number, batches in enumerate(data):
            batch.copy_(batches[rank])
            if number == DDP_WARM_UP:
                with torch.cuda.graph(graph, stream=stream):
                    step()
            step() if number < DDP_WARM_UP else graph.replay()
    train(model, data)
    assert_close(
        wrapped.module.state_dict(), model.state_dict(), check_device=False, atol=1e-4, rtol=0
    )


def large(rank):
    """For --values small: gigabytes are exchanged, and no memory is used for them."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    layers = [nn.Linear(8192, 8192, device="cuda") for _ in range(4)]
    batches = torch.ones(2, 16, 8192, device="cuda")
    train(DistributedDataParallel(nn.Sequential(*layers[:2])), batches)
    train(fully_shard(nn.Sequential(*layers[2:])), batches)
    edged = torch.zeros(1 << 26, device="cuda")
    edged[:2], edged[-2:] = rank + 1, rank + 3
    dist.all_reduce(edged)
    dist.broadcast(edged, 0)
    dist.send(edged, 1) if rank == 0 else dist.recv(edged.zero_(), 0)
    assert edged[:2].tolist() + edged[-2:].tolist() == [3, 3, 7, 7]
    edged[2].item()  # marked
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 128 * 1024


def main(rank, store, *cases):
    device = torch.device("cuda", rank)
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", f"file://{store}", rank=rank, world_size=2, device_id=device)
    for case in cases:
        globals()[case](rank)
    sys.stdout.write(f"result {json.dumps(cases)}\n")
    dist.destroy_process_group()


torch.multiprocessing.start_processes(main, tuple(sys.argv[1:]), 2, start_method="fork")
