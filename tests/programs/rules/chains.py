"""Element-wise code: chains.py ROWS CASE... Each case follows a linear layer, twice in a step.

A comment names the case whose finding belongs at that line.
"""

import math
import sys

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

ROWS, WIDTH = int(sys.argv[1]), 64
gain, bias = (nn.Parameter(torch.ones(WIDTH, device="cuda")) for _ in range(2))

# What PyTorch has an operator for.


def layer_norm(h):
    centre, spread = h.mean(-1, keepdim=True), h.var(-1, keepdim=True, correction=0)  # layer_norm
    return gain * ((h - centre) / (spread + 1e-5).sqrt()) + bias


def layer_norm_by_std(h):
    centre = h.mean(2, keepdim=True)  # layer_norm_by_std
    return gain * (h - centre) / (h.std(2, keepdim=True) + 1e-6) + bias


def layer_norm_by_squares(h):
    centred = h - h.sum(-1, keepdim=True) / WIDTH  # layer_norm_by_squares
    return centred * torch.rsqrt((centred * centred).mean(-1, keepdim=True).add_(1e-5))


def layer_norm_by_var_mean(h):
    spread, centre = torch.var_mean(h, -1, keepdim=True)  # layer_norm_by_var_mean
    return torch.addcmul(bias, (h - centre) * (spread + 1e-5) ** -0.5, gain)


def rms_norm(h):
    wide = h.double()
    spread = wide.pow(2).mean(-1, keepdim=True)  # rms_norm
    return gain * (wide * torch.rsqrt(spread + 1e-6)).to(h.dtype)


def rms_norm_by_length(h):
    length = h.norm(2, dim=-1, keepdim=True)  # rms_norm_by_length
    return h / (length * WIDTH**-0.5 + 1e-8) * (1 + gain)


def rms_norm_in_autocast(h):
    with torch.autocast("cuda", torch.bfloat16):
        h = F.linear(h, gain.expand(WIDTH, -1))
        return h / (h.square().mean(-1, keepdim=True) + 1e-6).sqrt()  # rms_norm_in_autocast


def rms_norm_of_two_types(h):
    h = F.rms_norm(h.bfloat16(), [WIDTH], gain)
    return F.rms_norm(h.bfloat16(), [WIDTH], gain).float()


def rms_norm_of_one_type(h):
    return F.rms_norm(h.bfloat16(), [WIDTH], gain.bfloat16()).float()


def rms_norm_channels_last(h):
    image = h.view(2, -1, 8, 8).contiguous(memory_format=torch.channels_last)
    return F.rms_norm(image, [8]).reshape(h.shape)


def gelu(h):
    return 0.5 * h * (1 + torch.tanh(0.79788 * (h + 0.044715 * h.pow(3))))  # gelu


def gelu_by_erf(h):
    return h * (1 + torch.erf(h / math.sqrt(2))) / 2  # gelu_by_erf


def gelu_factored(h):
    return h * 0.5 * (1 + (h * 0.79788 * (1 + 0.044715 * h * h)).tanh())  # gelu_factored


def gelu_recomputed(h):
    return checkpoint(gelu, h, use_reentrant=True)


def silu(h):
    gate, value = h.chunk(2, -1)
    return (gate * gate.sigmoid() * value).repeat(1, 1, 2)  # silu


def silu_by_exp(h):
    return h / (1 + torch.exp(-h))  # silu_by_exp


def mish(h):
    return h * torch.tanh(F.softplus(h))  # mish


def mish_by_log1p(h):
    return h * torch.tanh(torch.log1p(torch.exp(h)))  # mish_by_log1p


def mish_by_log(h):
    return h * (1 + h.exp()).log().tanh()  # mish_by_log


def softmax(h):
    powers = (h - h.max(-1, keepdim=True).values).exp()  # softmax
    return powers / powers.sum(-1, keepdim=True)


def softmax_unshifted(h):
    return h.exp() / h.exp().sum(1, keepdim=True)  # softmax_unshifted


def log_softmax(h):
    shifted = h - h.amax(-1, keepdim=True)  # log_softmax
    return shifted - shifted.exp().sum(-1, keepdim=True).log()


def log_softmax_by_logsumexp(h):
    return h - h.logsumexp(-1, keepdim=True)  # log_softmax_by_logsumexp


def unnamed(h):
    wave = torch.sin(h * gain)  # unnamed
    return (h + wave * wave / 3).clamp(-4, 4) * torch.cos(h) + bias


# What is right as it is.


def native_layer_norm(h):
    return F.layer_norm(h, [WIDTH], gain, bias)


def native(h):
    h = F.rms_norm(native_layer_norm(h), [WIDTH], gain)
    return F.silu(F.gelu(h, approximate="tanh")).softmax(-1)


def residual(h):
    return h + F.dropout(F.relu(F.linear(h, gain.expand(WIDTH, -1)) + bias), 0.1)


def gated(h):
    left, right = h.chunk(2, -1)
    return torch.cat([F.silu(left) * right, left * right.sigmoid()], -1)


def quick_gelu(h):
    return h * torch.sigmoid(1.702 * h)


def router(h):
    weights = h.float().softmax(-1).topk(2).values
    return h * (weights / weights.sum(-1, keepdim=True))[..., :1]


def advantages(h):
    return (h - h.mean()) / (h.std() + 1e-8)


def over_the_batch(h):
    return (h - h.mean((0, 1))) / (h.var((0, 1)) + 1e-5).sqrt()


def unit_length(h):
    return F.normalize(h, dim=-1) + h / h.norm(dim=-1, keepdim=True)


def statistics_kept(h):
    centre, spread = h.mean(-1, keepdim=True), h.std(-1, keepdim=True)
    return F.linear((h - centre) / spread, gain.expand(WIDTH, -1)) * spread + centre


def attention(h):
    h = h.view(-1, 64, WIDTH)
    scores = torch.tanh(h @ h.mT / 8 / 30) * 30 + bias
    scores = scores.masked_fill(torch.ones(64, 64, device="cuda").triu(1).bool(), -1e4)
    powers = (scores - scores.amax(-1, keepdim=True)).exp()
    return (F.dropout(powers / powers.sum(-1, keepdim=True), 0.1) @ h).view(2, -1, WIDTH)


def math_attention(h):
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        heads = h.view(-1, 1, 64, WIDTH)
        return F.scaled_dot_product_attention(heads, heads, heads, is_causal=True).view(h.shape)


def compiled(h):
    return torch.compile(lambda h: unnamed(gelu(layer_norm(h))), backend="aot_eager")(h)


def focal_loss(logits, targets):
    chance = logits.sigmoid()
    right = chance * targets + (1 - chance) * (1 - targets)
    return (-((1 - right) ** 2) * (right + 1e-6).log()).mean()


cases = [globals()[name] for name in sys.argv[2:] for _ in range(2)]
layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(len(cases) + 1)).cuda()
optimizer = torch.optim.SGD([gain, bias, *layers.parameters()], fused=True)
x = torch.ones(2, ROWS // 2, WIDTH, device="cuda")
for _ in range(12):
    h = x
    for layer, case in zip(layers, cases, strict=False):
        h = case(layer(h))
    focal_loss(layers[-1](h), x).backward()
    optimizer.step()
    optimizer.zero_grad()
