"""Layers that go through cuDNN, against the CPU. Prints each case's largest error."""

import copy
import ctypes
import json
import warnings

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence
from torch.utils.checkpoint import checkpoint

warnings.filterwarnings("error", "RNN module weights")
torch.manual_seed(0)
errors, facts = {}, {}


def leaves(value):
    if isinstance(value, PackedSequence):
        return [value.data]
    return [value] if isinstance(value, torch.Tensor) else [t for v in value for t in leaves(v)]


def run(module, call, inputs, device):
    """The outputs, and the gradients of a loss that weighs each element differently."""
    module = copy.deepcopy(module).to(device)
    inputs = [tensor.detach().to(device).requires_grad_() for tensor in inputs]
    outputs = leaves(call(module, *inputs))
    weights = [torch.arange(out.numel()).sin().view(out.shape).to(device) for out in outputs]
    sum((out * weight).sum() for out, weight in zip(outputs, weights, strict=True)).backward()
    gradients = [t.grad for t in [*inputs, *module.parameters()] if t.requires_grad]
    return [tensor.detach().cpu().double() for tensor in outputs + gradients]


def compare(name, module, *inputs, call=lambda module, *inputs: module(*inputs)):
    pairs = zip(run(module, call, inputs, "cuda"), run(module, call, inputs, "cpu"), strict=True)
    errors[name] = torch.stack([(a - b).abs().max() / b.abs().max() for a, b in pairs]).max().item()


def packed(module, x, *state):
    sequences = pack_padded_sequence(x, [3, 5, 1, 3], enforce_sorted=False)
    return module(sequences, state if len(state) == 2 else state[0])


def with_autocast(module, x):
    with torch.autocast("cuda", enabled=x.is_cuda):
        return module(x)


def with_scattered_weights(module, x):
    module.weight_hh_l0.data = module.weight_hh_l0.data.clone()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return module(x)


def recurrent_networks():
    x = torch.randn(5, 4, 3)
    deep = {"num_layers": 2, "bidirectional": True}
    for name, kind, options in [
        ("lstm", nn.LSTM, {}),
        ("projected", nn.LSTM, {"proj_size": 2}),
        ("gru", nn.GRU, {}),
        ("tanh", nn.RNN, {}),
        ("relu", nn.RNN, {"nonlinearity": "relu"}),
    ]:
        state = [torch.randn(4, 4, options.get("proj_size", 6))]
        state += [torch.randn(4, 4, 6)] * (kind is nn.LSTM)
        compare(name, kind(3, 6, **options), x)
        compare(f"{name} batch first", kind(3, 6, 3, bias=False, batch_first=True, **options), x)
        compare(f"{name} packed", kind(3, 6, **deep, **options), x, *state, call=packed)
        compare(f"half {name}", kind(3, 6, **deep, **options), x, call=with_autocast)
    compare("half with no bias", nn.LSTM(3, 6, bias=False, proj_size=2), x, call=with_autocast)
    compare("unbatched double", nn.GRU(3, 6).double(), x[0].double())
    compare("last state only", nn.LSTM(3, 6, 2), x, call=lambda lstm, x: lstm(x)[1][1])
    compare("frozen", nn.GRU(3, 6).requires_grad_(False), x)
    compare("scattered", nn.LSTM(3, 6, 2), x, call=with_scattered_weights)
    compare("checkpoint", nn.GRU(3, 6), x, call=lambda m, x: checkpoint(m, x, use_reentrant=False))
    for bias in True, False:
        compare(f"lstm cell {bias}", nn.LSTMCell(3, 6, bias), x, call=lambda m, x: m(x[1], m(x[0])))
        compare(f"gru cell {bias}", nn.GRUCell(3, 6, bias), x, call=lambda m, x: m(x[1], m(x[0])))
    with torch.backends.cudnn.flags(enabled=False):
        compare("without cudnn", nn.LSTM(3, 6, **deep), x)
    lstm = nn.LSTM(3, 6, proj_size=2, **deep).cuda()
    facts["storages"] = len({p.untyped_storage().data_ptr() for p in lstm.parameters()})


def dropout():
    """With identity weights and inputs of one, the output is the mask, and so is the gradient."""
    rnn = nn.RNN(16, 16, 2, nonlinearity="relu", bias=False, dropout=0.25)
    for name, weight in rnn.named_parameters():
        weight.data = torch.eye(16) * ("ih" in name)
    x = torch.ones(16, 8, 16, device="cuda", requires_grad=True)
    rnn.cuda()
    torch.manual_seed(1)
    untouched = torch.get_rng_state()
    first, second = rnn(x)[0], rnn(x)[0]
    facts["masks"] = {
        "values": [round(value, 3) for value in first.unique().tolist()],
        "a quarter is dropped": abs((first == 0).float().mean().item() - 0.25) < 0.05,
        "they vary": not torch.equal(first, second),
        "backward agrees": all(
            torch.equal(torch.autograd.grad(y.sum(), x)[0], y) for y in (first, second)
        ),
        "the CPU's generator is untouched": torch.equal(untouched, torch.get_rng_state()),
    }
    torch.manual_seed(1)
    facts["masks"]["a seed repeats them"] = torch.equal(rnn(x)[0], first)
    facts["masks"]["none in eval"] = torch.equal(rnn.eval()(x)[0], x)


def ctc(as_tensors):
    def call(_, scores):
        integers = {"dtype": torch.int32, "device": scores.device if as_tensors else "cpu"}
        lengths = [torch.tensor(n, **integers) if as_tensors else n for n in ([7, 7], [3, 2])]
        targets = torch.tensor([1, 2, 2, 4, 3], **integers)
        losses = functional.ctc_loss(scores.log_softmax(2), targets, *lengths, reduction="none")
        facts.setdefault("nodes", []).extend([losses.grad_fn.name()] * scores.is_cuda)
        return losses

    return call


def transform(_, images, theta):
    if images.is_cuda:
        grid = torch.cudnn_affine_grid_generator(theta, *images.shape)
    else:
        grid = functional.affine_grid(theta, images.shape, align_corners=True)
    return functional.grid_sample(images, grid, align_corners=True)


def attention(backend):
    def call(_, *tensors):
        if not tensors[0].is_cuda:
            return functional.scaled_dot_product_attention(*tensors, is_causal=True)
        with sdpa_kernel(backend):
            halves = [tensor.half() for tensor in tensors]
            output = functional.scaled_dot_product_attention(*halves, is_causal=True)
        facts["nodes"].append(output.grad_fn.name())
        return output

    return call


def other_layers():
    nothing = nn.Identity()
    for as_tensors in False, True:
        compare(f"ctc {as_tensors}", nothing, torch.randn(7, 2, 5), call=ctc(as_tensors))
    images = torch.randn(2, 3, 5, 4)
    compare("transformer", nothing, images, torch.randn(2, 2, 3), call=transform)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        compare("benchmark", nn.Sequential(nn.Conv2d(3, 4, 3), nn.ConvTranspose2d(4, 2, 2)), images)
    heads = torch.randn(3, 2, 2, 16, 64)
    compare("half attention", nothing, *heads, call=attention(SDPBackend.CUDNN_ATTENTION))


def direct_calls():
    """The outputs hold zeros beforehand, so they do not pass for memory that awaits a kernel."""
    cudnn = ctypes.CDLL("libcudnn.so.9")
    x, y, in_graph = (torch.zeros(4, device="cuda") for _ in range(3))
    x_at, y_at, in_graph_at = (ctypes.c_void_p(t.data_ptr()) for t in (x, y, in_graph))
    cudnn.cudnnConvolutionForward(*[None] * 3, x_at, *[None] * 8, y_at)
    pack, variant_pack, data_pointers, void_pointer = ctypes.c_void_p(), 16, 1001, 6
    cudnn.cudnnBackendCreateDescriptor(variant_pack, ctypes.byref(pack))
    pointers = ctypes.c_int64(1), ctypes.byref(in_graph_at)
    cudnn.cudnnBackendSetAttribute(pack, data_pointers, void_pointer, *pointers)
    cudnn.cudnnBackendExecute(None, None, pack)
    x.tolist()
    y.tolist()
    in_graph.tolist()


recurrent_networks()
dropout()
other_layers()
direct_calls()
print("result", json.dumps({"errors": errors, "facts": facts}))
