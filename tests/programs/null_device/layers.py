"""Takes a training step through many common layers and settings, and prints those that raise."""

import io

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel


def images():
    return torch.randn(4, 8, 16, 16, device="cuda", requires_grad=True)


def sequences():
    return torch.randn(2, 4, 32, 64, device="cuda", requires_grad=True)


def attention(backend):
    with sdpa_kernel(backend):
        q = sequences().half()
        return functional.scaled_dot_product_attention(q, q, q, dropout_p=0.1, is_causal=True)


def benchmarked_convolution():
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        nn.Conv2d(8, 8, 5).cuda()(images()).sum().backward()
    return images()


def checkpoint():
    buffer = io.BytesIO()
    torch.save([images(), torch.cuda.get_rng_state()], buffer)
    buffer.seek(0)
    return torch.load(buffer)[0]


def fused_optimizer():
    parameter = images()
    parameter.sum().backward()
    torch.optim.AdamW([parameter], fused=True).step()
    return parameter


def profiled():
    with torch.profiler.profile():
        return images() + 1


def tokens():
    return torch.zeros(4, 4000, dtype=torch.long, device="cuda")


CASES = {
    "channels last": lambda: nn.Conv2d(8, 8, 3).cuda()(
        images().to(memory_format=torch.channels_last)
    ),
    "depthwise": lambda: nn.Conv2d(8, 8, 3, groups=8).cuda()(images()),
    "transposed": lambda: nn.ConvTranspose2d(8, 8, 3, stride=2).cuda()(images()),
    "3d": lambda: nn.Conv3d(4, 4, 3).cuda()(images()),
    "benchmark": benchmarked_convolution,
    "batch norm in eval": lambda: nn.BatchNorm2d(8).cuda().eval()(images()),
    "group norm": lambda: nn.GroupNorm(2, 8).cuda()(images()),
    "instance norm": lambda: nn.InstanceNorm2d(8, affine=True).cuda()(images()),
    "rms norm": lambda: nn.RMSNorm(64).cuda()(sequences()),
    "upsample": lambda: functional.interpolate(images(), scale_factor=2, mode="bilinear"),
    "flash attention": lambda: attention(SDPBackend.FLASH_ATTENTION),
    "efficient attention": lambda: attention(SDPBackend.EFFICIENT_ATTENTION),
    "math attention": lambda: attention(SDPBackend.MATH),
    "embedding": lambda: nn.Embedding(9, 8).cuda()(tokens()),
    "embedding bag": lambda: nn.EmbeddingBag(9, 8).cuda()(tokens()),
    "einsum": lambda: torch.einsum("abij,abkj->abik", sequences(), sequences()),
    "matrix by vector": lambda: sequences()[0, 0] @ sequences()[0, 0, 0],
    "sort and scan": lambda: sequences().flatten().sort()[0].cumsum(0).topk(5)[0],
    "sampling": lambda: sequences()[torch.randperm(2, device="cuda")].softmax(-1),
    "checkpoint": checkpoint,
    "torch.profiler": profiled,
    "fused optimizer": fused_optimizer,
}

for name, case in CASES.items():
    for dtype in None, torch.bfloat16:
        try:
            with torch.autocast("cuda", dtype, enabled=dtype is not None):
                loss = case().sum()
            loss.backward()
        except RuntimeError as error:
            print(name, dtype, error)
print(len(CASES), "cases")
