"""CUDA graphs on the null device, beside the same work done eagerly: replays.py CASE...

A line that reads device memory says what stalltrace must make of it: `# marked: CAUSE`, or nothing.
"""

import copy
import ctypes
import json
import sys

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

WARM_UP = 2
runtime = ctypes.CDLL("libcudart.so.13")


def graph_of(function, **options):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, **options):
        result = function()
    return graph, result


def address(tensor):
    return ctypes.c_void_p(tensor.data_ptr())


def current_stream():
    return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)


def train(model, loss_of, batches, is_graphed, **adam):
    """Gives the losses, a digest of the last state, and the generator's next draw."""
    torch.manual_seed(1)
    model, static = copy.deepcopy(model).cuda(), batches[0].cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3, capturable=True, **adam)

    def step():
        optimizer.zero_grad()
        loss = loss_of(model, static)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return loss.detach()

    losses = []
    for number, batch in enumerate(batches):
        static.copy_(batch)
        if is_graphed and number == WARM_UP:
            graph, loss = graph_of(step)
        if is_graphed and number >= WARM_UP:
            graph.replay()
        else:
            loss = step()
        losses.append(loss.item())
    state = sum(tensor.double().abs().sum().item() for tensor in model.state_dict().values())
    return {"losses": losses, "state": state, "draw": torch.rand((), device="cuda").item()}


def both_ways(model, loss_of, batches, **adam):
    return [train(model, loss_of, batches, is_graphed, **adam) for is_graphed in (False, True)]


def squared_output(model, batch):
    return model(batch).float().square().mean()


def gpt2():
    import transformers

    sizes = {"vocab_size": 64, "n_layer": 2, "n_head": 2, "n_embd": 32, "n_positions": 16}
    model = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(**sizes, bos_token_id=1, eos_token_id=1, use_cache=False)
    )
    batches = [*torch.randint(64, (2, 4, 16))] * 11
    return both_ways(model, lambda model, ids: model(ids, labels=ids).loss, batches, fused=True)


def convolutions():
    def loss_of(model, batch):
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            return squared_output(model, batch + torch.randn_like(batch))

    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout2d(), nn.MaxPool2d(2)
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(72, 4))
    return both_ways(model, loss_of, torch.randn(5, 4, 3, 8, 8), foreach=True)


def attention():
    def loss_of(model, batch):
        kernels = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH
        for kernel in *kernels, SDPBackend.CUDNN_ATTENTION:
            with sdpa_kernel(kernel), torch.autocast("cuda", torch.float16, cache_enabled=False):
                batch = model(batch)
        return batch[..., 0].float().square().mean()

    model = nn.TransformerEncoderLayer(32, 2, 32, dropout=0.25, batch_first=True)
    return both_ways(model, loss_of, torch.randn(5, 2, 8, 32), fused=True)


def recurrent():
    def loss_of(model, batch):
        return model(batch)[0].square().mean()

    return both_ways(nn.LSTM(4, 8, 2, dropout=0.5), loss_of, torch.randn(5, 3, 2, 4))


def callables():
    def losses(is_graphed):
        parts = tuple(copy.deepcopy(layer).cuda() for layer in layers)
        optimizer = torch.optim.SGD(nn.Sequential(*parts).parameters(), lr=0.1)
        if is_graphed:
            samples = [(torch.ones(4, 8, device="cuda", requires_grad=i > 0),) for i in range(2)]
            parts = torch.cuda.make_graphed_callables(parts, tuple(samples))
        torch.manual_seed(1)
        for batch in batches.cuda():
            optimizer.zero_grad()
            loss = parts[1](parts[0](batch)).square().mean()
            loss.backward()
            optimizer.step()
            yield loss.item()

    layers = [nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Dropout()) for _ in range(2)]
    batches = torch.randn(5, 4, 8)
    return [{"losses": list(losses(is_graphed))} for is_graphed in (False, True)]


def own_generator():
    def draw():
        return torch.rand(2, device="cuda", generator=generator) + torch.rand(2, device="cuda")

    generator = torch.Generator("cuda").manual_seed(5)
    graph = torch.cuda.CUDAGraph()
    graph.register_generator_state(generator)
    with torch.cuda.graph(graph):
        drawn = draw()
    found = []
    for step in draw, lambda: graph.replay() or drawn:
        torch.manual_seed(6), generator.manual_seed(7)
        found.append([step().tolist(), step().tolist(), draw().tolist()])
    return found[0] == found[1] and found[0][0] != found[0][1]


def transfers():
    def work():
        counter.add_(scale)
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            uploaded = source.to("cuda", non_blocking=True)
        torch.cuda.current_stream().wait_stream(side)
        runtime.cudaMemsetAsync(address(uploaded), 0, ctypes.c_size_t(4), current_stream())
        runtime.cudaMemcpyAsync(
            address(uploaded[2:]), address(source), ctypes.c_size_t(4), 1, current_stream()
        )
        target.copy_(uploaded * counter, non_blocking=True)
        torch._foreach_copy_([listed], [counter], non_blocking=True)

    source, target, listed = (torch.zeros(3).pin_memory() for _ in range(3))
    counter, scale, side = torch.ones(3, device="cuda"), torch.tensor(1.0), torch.cuda.Stream()
    graph, _ = graph_of(work)
    found = [counter.tolist()]
    scale.fill_(100)  # a kernel's argument is fixed by the capture
    for first in 1, 4:
        source.copy_(torch.arange(first, first + 3))
        graph.replay()
        torch.cuda.synchronize()
        found.append(target.tolist())
    return [*found, listed.tolist()]


def other_stream():
    """Work on a stream that is not being captured runs at once, and only then."""

    def work():
        with torch.cuda.stream(side):
            outside.add_(1)
        inside.add_(1)

    (outside, inside), side = torch.zeros(2, device="cuda"), torch.cuda.Stream()
    graph, _ = graph_of(work, capture_error_mode="relaxed")
    graph.replay(), graph.replay()
    return [outside.item(), inside.item()]


def shared_pool():
    """The second capture frees the first graph's result, and puts a new tensor in its place."""

    def work():
        total = held.pop().sum()
        return total, total + torch.empty(4, device="cuda").fill_(1)

    source = torch.ones(4, device="cuda")
    first, held = graph_of(lambda: [source * 3])
    first.replay()
    second, (total, more) = graph_of(work, pool=first.pool())
    second.replay()
    found = [total.item()]
    source.fill_(2)
    first.replay(), second.replay()
    return [*found, total.item(), more[0].item()]


def filled_between_replays():
    graph, (given, doubled) = graph_of(lambda: (x := torch.empty(2, device="cuda"), x * 2))
    given.fill_(4)
    graph.replay()
    return doubled.tolist()


def child():
    counter, done = torch.ones((), device="cuda"), []
    inner, _ = graph_of(lambda: counter.mul_(2))
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(done.append)

    def work():
        for _ in range(2):
            runtime.cudaGraphLaunch(ctypes.c_void_p(inner.raw_cuda_graph_exec()), current_stream())
            counter.add_(1)
        runtime.cudaLaunchHostFunc(current_stream(), callback, ctypes.c_void_p(7))

    outer, _ = graph_of(work)
    inner.reset()
    outer.replay(), outer.replay()
    return [counter.item(), done]


def sparse():
    matrix, dense = torch.eye(2).to_sparse_csr().cuda() * 2, torch.ones(2, 2, device="cuda")
    graph, product = graph_of(lambda: matrix @ dense)
    dense.fill_(3)
    graph.replay()
    return product.tolist()


def overwrite(tensor):
    """A kernel that does not run here."""
    cublas, handle = ctypes.CDLL("libcublas.so.13"), torch.cuda.current_blas_handle()
    factor = ctypes.byref(ctypes.c_float(2))
    assert cublas.cublasSscal_v2(ctypes.c_void_p(handle), 1, factor, address(tensor), 1) == 0


def marks():
    def work():
        before = spoiled + 1
        overwrite(spoiled), overwrite(mended)
        mended.fill_(5)
        pinned.copy_(given, non_blocking=True)  # marked: cublasSscal
        return before, spoiled + 1, given + 1

    spoiled, mended, given = (torch.ones(1, device="cuda") for _ in range(3))
    pinned = torch.zeros(1).pin_memory()
    overwrite(torch.ones(1, device="cuda"))
    graph, (before, after, follower) = graph_of(work)
    found = [spoiled.item()]
    graph.replay()
    found += [before.item(), mended.item(), follower.item()]
    after.item()  # marked: cublasSscal
    overwrite(given)
    graph.replay()
    follower.item()  # marked: cublasSscal
    given.fill_(7), spoiled.fill_(8)
    graph.replay()
    return [*found, before.item(), follower.item(), pinned.item()]


def bad_index():
    table, index = torch.arange(4.0, device="cuda"), torch.tensor([9], device="cuda")
    graph, picked = graph_of(lambda: table[index])
    try:
        graph.replay()
        return "no error"
    except RuntimeError:
        picked.item()  # marked: aten::index.Tensor, which failed on the CPU
    index.fill_(2)
    graph.replay()
    return picked.item()


def freed_memory():
    def work():
        size = ctypes.c_size_t(1 << 20)
        runtime.cudaMemsetAsync(address(held[0]), 1, size, current_stream())
        runtime.cudaMemcpyAsync(address(held[0]), address(held[1]), size, 3, current_stream())
        return held[0].add_(1)[-1].clone(), kept + 1

    held = [torch.zeros(1 << 24, device="cuda") for _ in range(2)]
    kept = torch.ones((), device="cuda")
    graph, (lost, computed) = graph_of(work)
    held.clear()
    torch.cuda.empty_cache()
    graph.replay()
    lost.item()  # marked: a CUDA graph that uses memory which has been freed
    return computed.item()


def sizes():
    """For --values small."""
    large, small = torch.ones(1 << 17, device="cuda"), torch.ones(4, device="cuda")
    graph, (large_sum, small_sum) = graph_of(lambda: ((large * 2).sum(), (small * 2).sum()))
    graph.replay()
    large_sum.item()  # marked: large tensors
    return small_sum.item()


def nothing_computed():
    """For --values zeros. The product takes the place of an upload, and must not keep its bytes."""

    def work():
        copied.copy_(source.to("cuda", non_blocking=True))
        return copied * 2

    source, copied = torch.ones(2).pin_memory(), torch.empty(2, device="cuda")
    graph, product = graph_of(work)
    graph.replay()
    return [copied.tolist(), product.tolist()]


def figures():
    model = nn.Sequential(nn.Linear(64, 64), nn.Dropout(), nn.LayerNorm(64))
    train(model, squared_output, torch.ones(6, 8, 64), is_graphed=True)
    return torch.cuda.memory_stats()


torch.manual_seed(0)
print("result", json.dumps({name: globals()[name]() for name in sys.argv[1:]}))
