"""Compiled code on the null device: compiled.py CASE...

Each case fails unless it gets what eager code gets on the CPU.
"""

import copy
import json
import sys

import torch
import torch._inductor.config
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

torch._inductor.config.pattern_matcher = False  # its patterns take seconds to trace


def agree(function, *inputs, **options):
    given = torch.compile(function, **options)(*(x.cuda() for x in inputs))
    assert_close(given, function(*inputs), check_device=False, rtol=1e-4, atol=1e-4)


def losses(model, batches, device, compile=lambda f: f, optimizer=torch.optim.SGD):
    model = copy.deepcopy(model).to(device)
    optimizer = optimizer(model.parameters(), lr=0.05)
    forward, step, found = compile(model), compile(optimizer.step), []
    for batch in batches:
        torch.compiler.cudagraph_mark_step_begin()
        loss = forward(batch.to(device))
        loss.backward()
        step()
        optimizer.zero_grad()
        found.append(loss.item())
    return found, {name: value.cpu() for name, value in model.state_dict().items()}


def trains(model, batches, tolerance=1e-4, optimizer=torch.optim.SGD, **options):
    given = losses(model, batches, "cuda", lambda f: torch.compile(f, **options), optimizer)
    wanted = losses(model, batches, "cpu", optimizer=optimizer)
    assert_close(given, wanted, rtol=tolerance, atol=tolerance)


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(6, 5, bias=False), nn.BatchNorm1d(5, affine=False)

    def forward(self, x):
        return (self.norm(self.linear(x)).tanh() - 1).square().mean()


def training():
    trains(Small(), torch.randn(4, 7, 6), optimizer=torch.optim.Adam)


def graphed():
    trains(Small(), torch.randn(5, 7, 6), mode="reduce-overhead")
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def captured():
    function, x = torch.compile(lambda x: x.add_(1).square()), torch.zeros(4, device="cuda")
    function(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = function(x)
    assert x.tolist() == [1] * 4
    graph.replay()
    graph.replay()
    assert y.tolist() == [9] * 4


def dynamic_shapes():
    function = torch.compile(lambda x: x.softmax(1) + x.size(0), dynamic=True)
    for x in torch.randn(3, 9), torch.randn(40, 5000):
        assert_close(function(x.cuda()).cpu(), x.softmax(1) + x.size(0))
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1


def dropout():
    function = torch.compile(lambda x: functional.dropout(x, 0.25))
    x = torch.ones(4000, device="cuda", requires_grad=True)
    torch.manual_seed(1)
    first, second = function(x), function(x)
    first.sum().backward()
    torch.manual_seed(1)
    assert function(x).equal(first) and not second.equal(first) and x.grad.equal(first)
    assert 900 < (first == 0).sum() < 1100


class Attention(nn.Module):
    def __init__(self, precision=None):
        super().__init__()
        self.embed, self.norm = nn.Embedding(11, 16), nn.LayerNorm(16)
        self.project, self.precision = nn.Linear(16, 48, bias=False), precision

    def attend(self, x):
        parts = self.project(self.norm(x)).unflatten(2, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(*parts, is_causal=True)
        return functional.gelu(mixed.transpose(1, 2).flatten(2))

    def forward(self, tokens):
        with torch.autocast(tokens.device.type, self.precision, enabled=bool(self.precision)):
            x = checkpoint(self.attend, self.embed(tokens), use_reentrant=False)
        torch._dynamo.graph_break()
        return functional.cross_entropy(x.float().flatten(0, 1), tokens.flatten())


def attention():
    trains(Attention(), torch.randint(11, (3, 2, 8)))


def autocast():
    trains(Attention(torch.bfloat16), torch.randint(11, (3, 2, 8)), tolerance=1e-2)


def padded_strides():
    agree(lambda x, w: (x.sin() @ w).cos() @ w.T, torch.randn(4, 9), torch.randn(9, 1027) / 9)


def data_dependent():
    def function(x):
        count = (x.sin() > 0).sum().item()
        return x.new_ones(count).cumsum(0), x[x.cos() > 0] * 2

    with torch._dynamo.config.patch(capture_scalar_outputs=True):
        agree(function, torch.randn(20), fullgraph=True)


def max_autotune():
    with torch._inductor.config.patch(max_autotune_gemm_backends="TRITON"):
        agree(lambda x, w: (x @ w).relu(), *torch.randn(2, 20, 20), mode="max-autotune")


def scans_and_sorts():
    x = torch.rand(20000) / 100
    agree(lambda x: x.cumsum(0), x)
    agree(lambda x: (x[:64].sort(), x.argmax(), x.var(), x.erfinv().acos()), x)


def flex_attention():
    from torch.nn.attention.flex_attention import flex_attention

    def function(q, k, v):
        return flex_attention(
            q, k, v, lambda score, b, h, row, column: score - (row - column).abs()
        )

    agree(function, *torch.randn(3, 1, 2, 128, 16))


def hand_written():
    from triton_kernels import add_kernel

    def function(x):
        total = x.new_zeros(3)
        add_kernel[lambda meta: (-(-99 // meta["BLOCK"]),)](total, x.cos(), 2.0, 99)
        return total + 1

    x = torch.randn(99)
    wanted = x.cos().tanh().view(33, 3).sum(0) * 2 + 1
    assert_close(torch.compile(function, fullgraph=True)(x.cuda()).cpu(), wanted)


def beside_dynamo():
    """Dynamo watches every frame under this function, and must find nothing of ours to compile."""
    import triton_kernels

    launch = torch.compiler.disable(triton_kernels.add_kernel[(4,)], recursive=False)
    total, x = torch.zeros(3, device="cuda"), torch.full([6], 99.0, device="cuda")
    torch.compile(lambda: launch(total, x, 1.0, 6))()
    assert total.tolist() == [2, 2, 2]
    assert not torch._dynamo.utils.counters["stats"]["unique_graphs"]


def bad_index():
    function = torch.compile(lambda table, ids: table[ids] * 2)
    try:
        function(torch.ones(4, device="cuda"), torch.tensor([1, 4]).cuda())
    except RuntimeError as error:
        assert "index out of bounds" in str(error)
    else:
        raise AssertionError("a GPU would have failed")


def gpt2():
    import transformers

    class Loss(nn.Module):
        def __init__(self):
            super().__init__()
            sizes = {"n_layer": 2, "n_head": 2, "n_embd": 32, "vocab_size": 128, "use_cache": False}
            dropouts = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
            self.model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, **dropouts))

        def forward(self, tokens):
            return self.model(tokens, labels=tokens).loss

    for mode in "default", "reduce-overhead":
        trains(Loss(), torch.randint(128, (1, 4, 16)).expand(20, -1, -1), mode=mode)


def passes(case):
    torch.manual_seed(0)
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    case()
    return True


if __name__ == "__main__":
    print("result", json.dumps({name: passes(globals()[name]) for name in sys.argv[1:]}))
