"""Runs layers that need twins on the CPU and on CUDA. Prints the names of those that agree."""

import copy
import json

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right

FLASH, EFFICIENT = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION
TOLERANCE = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 6e-2}
agreed = []


def outcome(function, inputs, device, dtype):
    if isinstance(function, nn.Module):
        function = copy.deepcopy(function).to(device, dtype)
    leaves = [x.to(device, dtype).requires_grad_() for x in map(torch.clone, inputs)]
    output = function(*leaves)
    output.backward(torch.arange(output.numel()).cos().view(output.shape).to(output))
    found = [output, *(x.grad for x in leaves)]
    if isinstance(function, nn.Module):
        found += [p.grad for p in function.parameters()] + list(function.buffers())
    return [x.detach().cpu().float() for x in found]


def compare(name, function, *shapes, dtype=torch.float32, kernel=None, reference=None):
    inputs = [torch.randn(shape).to(dtype) for shape in shapes]
    expected = outcome(reference or function, inputs, "cpu", torch.float32)
    with sdpa_kernel(kernel or SDPBackend.MATH):
        found = outcome(function, inputs, "cuda", dtype)
    for got, wanted in zip(found, expected, strict=True):
        limit = TOLERANCE[dtype] * max(1, wanted.abs().max().item())
        torch.testing.assert_close(got, wanted, atol=limit, rtol=0, msg=lambda m: f"{name}: {m}")
    agreed.append(name)


def attention(**options):
    return lambda *tensors: F.scaled_dot_product_attention(*tensors, **options)


def masked(q, k, v):
    seen = torch.arange(40 * 40, device=q.device).view(40, 40) % 3 > 0
    seen[5] = False
    return F.scaled_dot_product_attention(q, k, v, seen)


def packed(q, k, v):
    starts = torch.tensor([0, 3, 20], device="cuda", dtype=torch.int32)
    return torch.ops.aten._flash_attention_forward(q, k, v, starts, starts, 17, 17, 0, True, False)[
        0
    ]


def one_by_one(*tensors):
    pieces = zip(*(x.transpose(0, 1).split([3, 17], 1) for x in tensors), strict=True)
    return torch.cat([attention(is_causal=True)(*piece) for piece in pieces], 1).transpose(0, 1)


def check_attention():
    same, half = [(2, 4, 40, 16)] * 3, torch.float16
    shared, longer = [same[0]] + [(2, 2, 40, 16)] * 2, [same[0]] + [(2, 4, 48, 16)] * 2
    for kernel, dtype in (FLASH, half), (FLASH, torch.bfloat16), (EFFICIENT, torch.float32):
        options = {"dtype": dtype, "kernel": kernel}
        compare(f"{kernel.name} {dtype}", attention(scale=0.3), *longer, **options)
        compare(f"{kernel.name} {dtype} causal", attention(is_causal=True), *same, **options)
        lower_right = attention(attn_mask=causal_lower_right(40, 48))
        compare(f"{kernel.name} {dtype} lower right", lower_right, *longer, **options)
    compare("shared heads", attention(enable_gqa=True), *shared, dtype=half, kernel=FLASH)
    compare("upper left", attention(is_causal=True), *longer, kernel=EFFICIENT)
    compare("learned bias", attention(), *same, (1, 4, 40, 40), kernel=EFFICIENT)
    compare("mask with an empty row", masked, *same, kernel=EFFICIENT)
    compare("packed", packed, *[(20, 2, 16)] * 3, dtype=half, reference=one_by_one)


def check_attention_dropout(kernel, dtype):
    """With an identity for values, the output is the dropped weights, and so is their gradient."""
    q, k = torch.randn(2, 2, 2, 32, 32, device="cuda", dtype=dtype)
    v = torch.eye(32, device="cuda", dtype=dtype).repeat(2, 2, 1, 1).requires_grad_()
    with sdpa_kernel(kernel):
        output, again = (F.scaled_dot_product_attention(q, k, v, dropout_p=0.25) for _ in range(2))
    output.backward(v.detach())
    assert 0.2 < (output == 0).float().mean() < 0.3 and not torch.equal(output, again)
    assert 0.95 < output.sum(-1).mean() < 1.05
    torch.testing.assert_close(v.grad.mT, output, atol=1e-2, rtol=0)
    agreed.append(f"{kernel.name} dropout")


def check_layers():
    image = (3, 4, 9, 9)
    for dtype in TOLERANCE:
        for layer, shape in (
            (nn.Conv1d(4, 6, 3, stride=2), image[:3]),
            (nn.Conv2d(4, 6, 3, padding=1, dilation=2, groups=2), image),
            (nn.Conv2d(4, 8, 3, groups=4), image),
            (nn.Conv3d(4, 4, 2, groups=4), (*image, 3)),
            (nn.ConvTranspose2d(4, 2, 3, stride=2, output_padding=1), image),
            (nn.BatchNorm2d(4), image),
            (nn.BatchNorm2d(4).eval(), image),
            (nn.BatchNorm1d(4, affine=False), (8, 4)),
            (nn.InstanceNorm2d(4, affine=True, track_running_stats=True), image),
            (nn.GroupNorm(2, 4), image),
            (nn.LayerNorm(9), image),
            (nn.RMSNorm((9, 9), eps=1e-5), image),
        ):
            compare(f"{layer} {layer.training} {dtype}", layer, shape, dtype=dtype)
    for function in F.softmax, F.log_softmax:
        widening = lambda x, f=function: f(x, 1, dtype=torch.float32)  # noqa: E731
        compare(function.__name__, widening, (5, 7), dtype=torch.float16)


def check_dropout():
    x = torch.ones(4000, device="cuda", requires_grad=True)
    before = torch.get_rng_state()
    torch.cuda.manual_seed(1)
    first, second = F.dropout(x, 0.2), F.dropout(x, 0.2)
    torch.cuda.manual_seed(1)
    assert torch.equal(first, F.dropout(x, 0.2)) and not torch.equal(first, second)
    assert torch.equal(before, torch.get_rng_state())
    first.sum().backward()
    assert first.unique().tolist() == [0, 1.25] and torch.equal(x.grad, first)
    assert 0.95 < first.mean() < 1.05
    agreed.append("dropout")


def check_optimizer(kind, **options):
    found = []
    for device in "cpu", "cuda":
        weight = torch.arange(6.0, device=device).requires_grad_()
        optimizer = kind([weight], lr=0.1, **(options if device == "cuda" else {}))
        for _ in range(3):
            weight.grad = weight.detach().sin()
            optimizer.step()
        found.append(weight.detach().cpu())
    torch.testing.assert_close(*found)
    agreed.append(f"{kind.__name__} {options}")


torch.manual_seed(0)
check_attention()
check_attention_dropout(FLASH, torch.float16)
check_attention_dropout(EFFICIENT, torch.float32)
check_layers()
check_dropout()
for kind in torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD:
    check_optimizer(kind, fused=True)
    check_optimizer(kind, foreach=True)
check_optimizer(torch.optim.Adam, capturable=True)
print("result", json.dumps(agreed))
