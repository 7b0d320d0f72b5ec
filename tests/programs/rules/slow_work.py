"""slow_work.py CASE [STEPS]: work that is slow by its precision, its shape or its path, and near
misses. A comment names the cases whose finding is at that line."""

import contextlib
import sys

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

CASE, STEPS = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 4
WIDTH, HEADS, LENGTH, BATCH = 64, 2, 64, 4
is_varied = CASE.startswith("lengths")


def is_any(*cases):
    return CASE in cases


def weights_of(q, k):
    scores = q @ k.mT / 8
    if is_any("capped"):
        scores = 30 * torch.tanh(scores / 30)
    future = torch.ones(scores.shape[-2:], device="cuda", dtype=torch.bool).triu(1)
    scores = scores.masked_fill(future, -torch.inf)
    return scores.softmax(-2 if is_any("over_queries") else -1)  # written capped odd_length


def written_out(q, k, v):
    weights = weights_of(q, k)
    mixed = F.dropout(weights, 0.1) @ v
    return mixed + weights.mean() if is_any("weights_used") else mixed


def with_einsum(q, k, v):
    weights = torch.einsum("bhid,bhjd->bhij", q, k).softmax(-1)  # einsum
    return torch.einsum("bhij,bhjd->bhid", weights, v)


def attend(q, k, v):
    if is_any("written", "capped", "odd_length", "over_queries", "weights_used") or is_varied:
        return written_out(q, k, v)
    if is_any("einsum"):
        return with_einsum(q, k, v)
    mask, only = None, contextlib.nullcontext()
    if is_any("strided_key"):
        k = k.mT.contiguous().mT
    if is_any("strided_mask"):
        mask = torch.zeros(LENGTH, LENGTH, device="cuda", dtype=q.dtype).mT
    if is_any("five_dimensions"):
        q, k, v = q[None], k[None], v[None]
    if is_any("shared_keys"):
        k, v = k[:1], v[:1]
    if is_any("odd_heads"):
        q, k, v = (F.pad(each, (0, 3)) for each in (q, k, v))
        mask = torch.zeros(LENGTH, LENGTH, device="cuda", dtype=q.dtype)
    if is_any("math_only"):
        only = sdpa_kernel(SDPBackend.MATH)
    with only:  # math_only
        mixed = F.scaled_dot_product_attention(q, k, v, mask)  # math
    return mixed[..., : WIDTH // HEADS]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.router = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 16)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.stock = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        hidden = {"odd_hidden": 100, "odd_hidden_tf32": 100, "odder_hidden_tf32": 101}.get(
            CASE, 128
        )
        self.up, self.down = nn.Linear(WIDTH, hidden), nn.Linear(hidden, WIDTH)

    def forward(self, x):
        h = self.norm(x)
        if is_any("stock", "stock_without_weights"):
            return x + self.stock(h, h, h, need_weights=is_any("stock"))[0]  # stock
        q, k, v = self.qkv(h).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(attend(q, k, v).view_as(q).transpose(1, 2).flatten(2))
        if is_any("float_router"):
            with torch.autocast("cuda", enabled=False):
                x = x * self.router(x.float()).softmax(-1).amax(-1, keepdim=True)
        return x + self.down(self.up(x).relu())  # odd_hidden odder_hidden_tf32


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        words = 1001 if CASE.startswith("vocabulary") else 1024
        self.words = nn.Embedding(words, WIDTH)
        self.blocks = nn.Sequential(*(Block() for _ in range(5 if "deeper" in CASE else 4)))
        self.head = nn.Linear(WIDTH, 10 if is_any("ten_classes") else words)

    def forward(self, ids):
        h = self.blocks(self.words(ids))
        with torch.autocast("cuda", enabled=False) if is_any("float_head") else nothing:
            return self.head(h)  # vocabulary vocabulary_tf32


def convolutions():
    if is_any("patches"):
        return nn.Sequential(nn.Conv2d(3, 64, 8, 8))
    layers = [nn.Conv2d(16 if i else 3, 16, 3, padding=1) for i in range(4)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 100))


nothing = contextlib.nullcontext()
is_image = CASE.startswith("images") or is_any("patches")
model = (convolutions() if is_image else Decoder()).cuda()
if is_any("float64"):
    model.double()
if is_any("images_last"):
    model.to(memory_format=torch.channels_last)
if CASE.endswith("tf32") and not is_image:
    torch.set_float32_matmul_precision("high")
if is_any("float32_by_choice"):
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.backends.cuda.matmul.allow_tf32 = False  # float32_by_choice
if is_any("images_float32"):
    torch.backends.cudnn.allow_tf32 = False  # images_float32
if is_any("images_fallback"):
    torch.backends.cudnn.enabled = False  # images_fallback
optimizer = torch.optim.SGD(model.parameters(), fused=True)
mixes = not any(word in CASE for word in ("float32", "float64", "tf32"))
narrow = torch.float16 if is_any("float16") else torch.bfloat16
teacher = Decoder().cuda() if is_any("float_teacher") else None

for step in range(1, STEPS + 1):
    shape = {"odd_length": (BATCH, 67), "odd_tokens": (3, 67)}.get(CASE, (BATCH, LENGTH))
    if is_varied:
        shape = BATCH, 67 if is_any("lengths_repeat") and step < 5 else 60 + step
    x = torch.zeros(shape, device="cuda", dtype=torch.long)
    x = torch.zeros(BATCH, 3, 32, 32, device="cuda") if is_image else x
    if teacher:
        with torch.no_grad():
            teacher(x)  # float_teacher
    with torch.autocast("cuda", narrow, enabled=mixes):
        loss = model(x).float().mean()  # float32 float64 images
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if is_any("evaluates") and step % 10 == 0:
        with torch.no_grad():
            for _ in range(8):
                model(x)
