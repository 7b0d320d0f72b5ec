"""Hand-written Triton kernels: triton_kernels.py CASE...

Each case returns what a kernel gave, and what it should have. A line that reads device memory says
what stalltrace must make of it: `# marked: CAUSE`, or nothing.
"""

import json
import signal
import sys

import torch
import triton
import triton.language as tl
from torch.utils.flop_counter import FlopCounterMode
from triton.language.extra import libdevice


def drawn(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def empty(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="cuda")


@triton.autotune(
    [triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 32})], key=["n"], cache_results=True
)
@triton.jit
def add_kernel(total, x, scale, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total + at % 3, libdevice.tanh(tl.load(x + at, at < n)) * scale, at < n)


def autotuned():
    x, total = drawn(99), torch.zeros(3, device="cuda")
    add_kernel[lambda meta: (triton.cdiv(99, meta["BLOCK"]),)](total, x.cuda(), 0.5, 99)
    return total, x.tanh().view(33, 3).sum(0) * 0.5


@triton.jit
def matmul_kernel(out, a, b, M, N, K, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[:, None]
    inner = tl.arange(0, BLOCK)[None, :]
    a += rows * K + inner
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for k in range(0, K, BLOCK):
        left = tl.load(a, (rows < M) & (inner + k < K), 0.0)
        right = tl.load(b + columns * K + inner + k, (columns < N) & (inner + k < K), 0.0)
        total = tl.dot(left, right.T, total)
        a += BLOCK
    tl.store(out + rows * N + columns.T, total, (rows < M) & (columns.T < N))


def matmul():
    a, b, out = (
        drawn(20, 40, dtype=torch.bfloat16),
        drawn(35, 40, dtype=torch.bfloat16),
        empty(20, 35),
    )
    matmul_kernel[2, 3](out, a.cuda(), b.cuda(), 20, 35, 40, 16)
    return out, a.float() @ b.float().T


@triton.jit(noinline=True)
def halvings(length):
    count = 0
    while length > 1:
        length //= 2
        count += 1
    return count


@triton.jit
def ragged_kernel(out, x, lengths):
    row = tl.program_id(0)
    length = tl.load(lengths + row)
    if length == 0:
        tl.store(out + row, -1.0)
        return
    total = 0.0
    for i in range(length):
        value = tl.load(x + row * 8 + i)
        if value > 0:
            total += value
        else:
            total -= tl.load(x + row * 8 + i) * 2
    tl.store(out + row, total + halvings(length))


def branches():
    x, lengths, out = drawn(5, 8), [3, 0, 8, 1, 3], empty(5)
    ragged_kernel[(5,)](out, x.cuda(), torch.tensor(lengths).cuda())
    terms = torch.where(x > 0, x, -2 * x)
    sums = [terms[i, :n].sum() + n.bit_length() - 1 if n else -1 for i, n in enumerate(lengths)]
    return out, torch.tensor(sums)


@triton.jit
def i32_kernel(out, x, divisor):
    at = tl.arange(0, 8)
    signed = tl.load(x + at)
    unsigned = signed.to(tl.uint32)
    tl.store(out + at, signed // divisor)
    tl.store(out + 8 + at, signed % divisor)
    tl.store(out + 16 + at, unsigned // divisor.to(tl.uint32))
    tl.store(out + 24 + at, unsigned >> 3)
    tl.store(out + 32 + at, signed >> 3)
    tl.store(out + 40 + at, unsigned > 100)
    tl.store(out + 48 + at, tl.umulhi(unsigned, unsigned))
    tl.store(out + 56 + at, signed * signed)


def integers():
    x, out = [0, 7, -7, 101, -1, 2**31 - 1, -(2**31), 12345678], empty(8, 8, dtype=torch.int64)
    i32_kernel[(1,)](out, torch.tensor(x, dtype=torch.int32).cuda(), 5)

    def row(n):
        u, quotient = n % 2**32, int(n / 5)
        square = (n * n + 2**31) % 2**32 - 2**31
        return [quotient, n - 5 * quotient, u // 5, u >> 3, n >> 3, u > 100, u * u >> 32, square]

    return out, torch.tensor([row(n) for n in x]).T


@triton.jit
def compose(scale_1, shift_1, scale_2, shift_2):
    return scale_1 * scale_2, shift_1 * scale_2 + shift_2


@triton.jit
def blocks_kernel(out, x, order):
    at = tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 8)[None, :]
    block = tl.load(x + at)
    tl.store(out + at, tl.cumsum(block, 0, reverse=True))
    tl.store(out + 32 + at, tl.associative_scan((block, block + 1), 1, compose)[1])
    tl.store(out + 64 + at, block - tl.argmax(block, 1)[:, None] + tl.min(block))
    even, odd = tl.split(tl.reshape(block, 4, 4, 2))
    tl.store(out + 96 + at, tl.reshape(tl.join(odd, even), 4, 8))
    tl.store(out + 128 + at, tl.gather(block, tl.load(order + at), 1))


def blocks():
    x, order, out = drawn(4, 8), torch.randint(8, (4, 8)), empty(5, 4, 8)
    blocks_kernel[(1,)](out, x.cuda(), order.cuda())
    recurrence = x + 1
    for i in range(1, 8):
        recurrence[:, i] += recurrence[:, i - 1] * x[:, i]
    shifted = x - x.argmax(1, keepdim=True) + x.min()
    swapped = x.view(4, 4, 2).flip(2).view(4, 8)
    return out, torch.stack(
        [x.flip(0).cumsum(0).flip(0), recurrence, shifted, swapped, x.gather(1, order)]
    )


@triton.jit
def locked_kernel(total, lock, table):
    x = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    at = tl.arange(0, 4)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + at, tl.load(total + at) + tl.load(x + at))
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def locks_and_tables():
    x, total = drawn(3, 4), torch.zeros(4, device="cuda")
    rows = [row.cuda() for row in x]
    table = torch.tensor([row.data_ptr() for row in rows]).cuda()
    locked_kernel[(3,)](total, torch.zeros(1, dtype=torch.int32, device="cuda"), table)
    return total, x.sum(0)


@triton.jit
def tiled_kernel(out, x, rows):
    source = tl.make_tensor_descriptor(x, [rows, 12], [12, 1], [4, 16])
    target = tl.make_tensor_descriptor(out, [rows, 12], [12, 1], [4, 16])
    tile = source.load([tl.program_id(0) * 4, 0])
    target.store([tl.program_id(0) * 4, 0], tile + tl.sum(tile, 1)[:, None])


def descriptors():
    triton.set_allocator(lambda size, alignment, stream: empty(size, dtype=torch.int8))
    x, out = drawn(6, 12), empty(6, 12)
    tiled_kernel[(2,)](out, x.cuda(), 6)
    return out, x + x.sum(1, keepdim=True)


@triton.jit
def double_kernel(out, x, stride):
    at = tl.arange(0, 2) * stride
    tl.store(out + at, tl.load(x + at) * 2)


@triton.jit
def assembly_kernel(out, x):
    bits = tl.inline_asm_elementwise("popc.b32 $0, $1;", "=r,r", [tl.load(x)], tl.int32, True, 1)
    tl.store(out, bits)


@triton.jit
def barrier_kernel(arrived):
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < tl.num_programs(0):
        pass


def marks():
    x, unknown, doubled = torch.ones(4, device="cuda"), empty(4), empty(2)
    assembly_kernel[(1,)](unknown, x)
    unknown[0].item()  # marked: the Triton kernel assembly_kernel, which has inline assembly
    double_kernel[(1,)](doubled, unknown, 1)
    doubled.tolist()  # marked: the Triton kernel assembly_kernel, which has inline assembly
    double_kernel[(1,)](unknown, x, 2)
    unknown[1].item()  # marked: the Triton kernel assembly_kernel, which has inline assembly
    double_kernel[(1,)](doubled, x, 2**50)
    doubled.tolist()  # marked: the Triton kernel double_kernel, which reaches outside
    arrived = torch.zeros(1, dtype=torch.int32, device="cuda")
    barrier_kernel[(2,)](arrived)
    arrived.item()  # marked: the Triton kernel barrier_kernel, which waits for a program
    double_kernel[(1,)](x, unknown, 2)
    return x, torch.tensor([4.0, 1, 4, 1])


def small_values():
    large, doubled = torch.ones(70_000, device="cuda"), empty(2)
    double_kernel[(1,)](doubled, large, 1)
    doubled.tolist()  # marked: large tensors, which --values small does not compute
    integers = torch.ones(70_000, dtype=torch.int64, device="cuda")
    double_kernel[(1,)](doubled, integers, 1)
    return doubled, torch.full([2], 2.0)


def unseen():
    """The job's modes and profiler neither see the interpreter nor change what it does."""
    a, b, out = drawn(16, 16).cuda(), drawn(16, 16).cuda(), empty(16, 16)
    flops = FlopCounterMode(display=False)
    profile = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU])
    with profile, flops, torch.device("meta"), torch.autocast("cpu"), torch.inference_mode():
        matmul_kernel[1, 1](out, a, b, 16, 16, 16, 16)
    assert flops.get_total_flops() == 0 and not any("aten" in e.name for e in profile.events())
    return out, a.cpu() @ b.cpu().T


@triton.jit
def endless_kernel(count):
    turns = tl.load(count)
    while turns >= 0:
        turns += 1
    tl.store(count, turns)


def interrupted():
    count = torch.tensor([-1]).cuda()
    endless_kernel[(1,)](count)
    count.zero_()
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        endless_kernel[(1,)](count)
    except KeyboardInterrupt:
        count.item()  # marked: the Triton kernel endless_kernel, which did not run
        return torch.ones(2, device="cuda") * 2, torch.full([2], 2.0)


def agree(case):
    torch.manual_seed(0)
    given, wanted = case()
    torch.testing.assert_close(given.cpu(), wanted)
    return True


if __name__ == "__main__":
    print("result", json.dumps({name: agree(globals()[name]) for name in sys.argv[1:]}))
