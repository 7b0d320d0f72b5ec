"""Operations at the sizes and types for which PyTorch has special kernels on some GPUs.

`large_operations.py errors` runs them all, and gives the error of each that raises.
`large_operations.py values` compares those that are cheap enough with the CPU.
"""

import json
import sys

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
SHAPES = [(4096, 4096), (4096, 256), (64, 131072), (1, 1 << 22)]
FP8 = torch.float8_e4m3fn
CAPABILITY = torch.cuda.get_device_capability()


def empty(*shape, dtype=torch.bfloat16):
    return torch.empty(shape, dtype=dtype, device="cuda")


def zero_indices(x):
    return torch.zeros(len(x), dtype=torch.long, device=x.device)


ON_ROWS = {
    "topk 16": lambda x: x.topk(16).values,
    "topk 64": lambda x: x.topk(64).values,
    "topk 256, unsorted": lambda x: x.topk(256, sorted=False).values,
    "sort": lambda x: x.sort().values,
    "kthvalue": lambda x: x.kthvalue(9).values,
    "median": lambda x: x.median(1).values,
    "cumsum": lambda x: x.cumsum(1),
    "cummax": lambda x: x.cummax(1).values,
    "logcumsumexp": lambda x: x.logcumsumexp(1),
    "sum of rows": lambda x: x.sum(1),
    "sum of columns": lambda x: x.sum(0),
    "var": lambda x: x.var(1),
    "norm": lambda x: x.norm(dim=1),
    "softmax": lambda x: x.softmax(1),
    "cross_entropy": lambda x: F.cross_entropy(x, zero_indices(x)),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[1:], x[0], x[0]),
    "rms_norm": lambda x: F.rms_norm(x, x.shape[1:], x[0]),
    "group_norm": lambda x: F.group_norm(x.view(len(x), 32, -1), 8),
    "batch_norm": lambda x: F.batch_norm(x.view(len(x), 32, -1), None, None, training=True),
    "scatter_add": lambda x: x.scatter_add(0, zero_indices(x)[:, None].expand_as(x), x),
    "index_add": lambda x: x.index_add(0, zero_indices(x), x),
    "embedding": lambda x: F.embedding(zero_indices(x), x),
    "linear": lambda x: F.linear(x, x, x[:, 0].contiguous()),
    "outer products": lambda x: torch.bmm(x[:, :128, None], x[:, None, :128]),
}


def with_backward(function, *inputs):
    result = function(*(x.requires_grad_() for x in inputs))
    result.backward(torch.empty_like(result))


def attention(backend, dtype, width):
    with sdpa_kernel([backend, SDPBackend.MATH]):
        inputs = [empty(2, 8, 1024, width, dtype=dtype) for _ in "qkv"]
        with_backward(lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True), *inputs)


def scales(*shape):
    return empty(*shape, dtype=torch.float32)


def scaled_mm(scale_a, scale_b, dtype=FP8):
    a, b = empty(1024, 1024, dtype=dtype), empty(1024, 1024, dtype=dtype).t()
    torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=torch.bfloat16)


def fp4_mm_with_global_scales():
    a, b = (empty(1024, 1024, dtype=torch.float4_e2m1fn_x2) for _ in "ab")
    scale = [empty(1024 * 128, dtype=FP8), scales(1)]
    recipe = [F.ScalingType.BlockWise1x16, F.ScalingType.TensorWise]
    swizzle = [F.SwizzleType.SWIZZLE_32_4_4, F.SwizzleType.NO_SWIZZLE]
    F.scaled_mm(a, b.t(), scale, recipe, scale, recipe, swizzle, swizzle)


def group_ends():
    return torch.tensor([256, 512, 768, 1024], dtype=torch.int32).cuda()


def scaled_grouped_mm():
    a, b = empty(1024, 512, dtype=FP8), empty(4, 512, 512, dtype=FP8).mT
    torch._scaled_grouped_mm(
        a, b, scales(1024), scales(4, 512), group_ends(), out_dtype=torch.bfloat16
    )


def cases():
    """The cases that a real GPU of this capability can run."""
    for name, function in ON_ROWS.items():
        for dtype in FLOATS:
            for shape in SHAPES:
                yield (name, dtype, shape), with_backward, function, empty(*shape, dtype=dtype)
    for backend in "FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION":
        for dtype in FLOATS:
            for width in 64, 128, 256:
                yield (backend, dtype, width), attention, getattr(SDPBackend, backend), dtype, width
    yield "int8 product", torch._int_mm, *(empty(1024, 1024, dtype=torch.int8) for _ in "ab")
    if CAPABILITY >= (8, 0):
        operands = empty(1024, 512), empty(4, 512, 512).mT
        yield (
            "grouped",
            with_backward,
            lambda a, b: torch._grouped_mm(a, b, group_ends()),
            *operands,
        )
    if CAPABILITY >= (8, 9):
        yield "fp8, one scale", scaled_mm, scales(), scales()
        yield "fp8, scaled by rows", scaled_mm, scales(1024, 1), scales(1, 1024)
    if CAPABILITY == (9, 0):
        yield "fp8, scaled by blocks", scaled_mm, scales(8, 1024).t(), scales(8, 8).t()
        yield "fp8, grouped", scaled_grouped_mm
    if CAPABILITY >= (10, 0):
        yield "mxfp8", scaled_mm, *[empty(1024 * 32, dtype=torch.float8_e8m0fnu)] * 2
        yield "fp4", scaled_mm, *[empty(1024 * 128, dtype=FP8)] * 2, torch.float4_e2m1fn_x2
        yield "fp4, with global scales", fp4_mm_with_global_scales


def errors():
    found, count = {}, 0
    for name, function, *arguments in cases():
        count += 1
        try:
            function(*arguments)
        except Exception as error:
            found[str(name)] = str(error).splitlines()[0]
    return {"cases": count, "errors": found}


def values():
    x = torch.randn(1024, 2048)
    names = "topk 16", "topk 64", "outer products"
    return {name: ON_ROWS[name](x.cuda()).cpu().equal(ON_ROWS[name](x)) for name in names}


print("result", json.dumps(globals()[sys.argv[1]]()))
