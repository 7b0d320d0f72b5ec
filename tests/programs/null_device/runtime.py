"""Graphs, kernels that do not run, and allocators on the null device: runtime.py CASE...

A line that reads device memory says what stalltrace must make of it: `# marked: CAUSE`, or nothing.
"""

import copy
import ctypes
import json
import sys

import torch
from torch import nn

PTX = b"""
.version 8.0
.target sm_80
.address_size 64
.visible .entry scatter(.param .u64 scatter_param_0, .param .u64 scatter_param_1,
                        .param .u32 scatter_param_2, .param .align 8 .b8 scatter_param_3[16])
{
    .reg .b64 %rd<9>;
    ld.param.u64 %rd1, [scatter_param_0];
    ld.param.u64 %rd2, [scatter_param_1];
    ld.param.u64 %rd3, [scatter_param_3+8];
    ld.global.u64 %rd4, [%rd1];  // st.global.u64 [%rd1], 0;
    ld.global.f32 %f1, [%rd2];
$L__again:
    @!%p1 atom.global.add.f32 %f2, [%rd5], %f1;
    mad.lo.s64 %rd5, %rd4, 4, %rd3;
    @%p2 bra $L__again;
    ret;
}
"""


def ones(*more):
    return [torch.ones(4, device="cuda") for _ in more]


def train(model, tokens, steps=3):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        optimizer.step()
    return loss.item()


def transformer():
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(32, 2, 32, dropout=0, batch_first=True)
    model = nn.Sequential(nn.Embedding(9, 32), layer, nn.Linear(32, 9))
    tokens = torch.randint(9, (2, 8))
    on_gpu = copy.deepcopy(model).cuda()
    losses = [train(model, tokens), train(on_gpu, tokens.cuda())]
    with torch.autocast("cuda", torch.float16):
        return [*losses, train(on_gpu, tokens.cuda(), steps=1)]


def properties():
    gpu = torch.cuda.get_device_properties()
    return [gpu.major, gpu.minor, gpu.multi_processor_count, gpu.total_memory >> 30]


def sync_in_capture():
    stream, graph = torch.cuda.Stream(), ctypes.c_void_p()
    runtime = ctypes.CDLL("libcudart.so.13")
    handle = ctypes.c_void_p(stream.cuda_stream)
    return [
        runtime.cudaStreamBeginCapture(handle, 0),
        runtime.cudaDeviceSynchronize(),
        runtime.cudaStreamEndCapture(handle, ctypes.byref(graph)),
        runtime.cudaGetLastError(),
    ]


def address(tensor):
    return ctypes.c_void_p(tensor.data_ptr())


def pointers_to(*values):
    return (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))


def driver_kernel():
    driver, module, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuModuleLoadData(ctypes.byref(module), PTX) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"scatter") == 0
    indices, values, sums = ones(1, 2, 3)
    waiting = torch.empty(4, device="cuda")
    pair = (ctypes.c_uint64 * 2)(4, sums.data_ptr())
    arguments = [address(indices), address(values), ctypes.c_int(4), pair]
    status = driver.cuLaunchKernel(kernel, *[1] * 6, 0, None, pointers_to(*arguments), None)
    (sums + 1).tolist()  # marked: the CUDA kernel scatter,
    waiting.tolist()
    return [status, (indices + values).sum().item()]


DIM3 = type("dim3", (ctypes.Structure,), {"_fields_": [(n, ctypes.c_uint) for n in "xyz"]})


def launch_by_runtime(kernel, *arguments):
    runtime, one, shared = ctypes.CDLL("libcudart.so.13"), DIM3(1, 1, 1), ctypes.c_size_t()
    assert runtime.cudaLaunchKernel(kernel, one, one, pointers_to(*arguments), shared, None) == 0


def scatter_arguments(source, target):
    pair = (ctypes.c_uint64 * 2)(4, target.data_ptr())
    return [address(source), address(source), ctypes.c_int(4), pair]


def graphed_kernel():
    """The kernel finds more outputs in a table of addresses, which each replay uploads. One of
    them is a tensor that lives only inside the graph."""
    driver, module, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuModuleLoadData(ctypes.byref(module), PTX) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"scatter") == 0
    values, listed, spare = ones(1, 2, 3)
    addresses, graph = torch.zeros(2, dtype=torch.int64).pin_memory(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        table, sums = addresses.to("cuda", non_blocking=True), values + 1
        before, inner = sums * 2, torch.ones(1024, device="cuda")
        addresses[1] = inner.data_ptr()
        structure = (ctypes.c_void_p * 2)(None, sums.data_ptr())
        arguments = address(table), address(values), ctypes.c_int(4), structure
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, pointers_to(*arguments), None)
        after, last = sums * 2, inner[-1].clone()
        del inner
        successor = values * 2
    addresses[0] = listed.data_ptr()
    graph.replay()
    after.tolist()  # marked: the CUDA kernel scatter
    listed.tolist()  # marked: the CUDA kernel scatter
    last.item()  # marked: the CUDA kernel scatter
    return (before + values + spare + successor).sum().item()


def library_kernels():
    """A kernel that the runtime loads can be launched by the runtime or by the driver."""
    runtime, driver = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libcuda.so.1")
    library, kernel, again, function = (ctypes.c_void_p() for _ in range(4))
    options = [None, None, 0] * 2
    assert runtime.cudaLibraryLoadData(ctypes.byref(library), PTX, *options) == 0
    assert runtime.cudaLibraryGetKernel(ctypes.byref(kernel), library, b"scatter") == 0
    assert driver.cuLibraryGetKernel(ctypes.byref(again), library, b"scatter") == 0
    assert driver.cuKernelGetFunction(ctypes.byref(function), kernel) == 0
    source, first, second, bystander = ones(1, 2, 3, 4)
    launch_by_runtime(kernel, *scatter_arguments(source, first))
    first.tolist()  # marked: the CUDA kernel scatter,
    arguments = scatter_arguments(source, second)
    assert driver.cuLaunchKernel(function, *[1] * 6, 0, None, pointers_to(*arguments), None) == 0
    second.tolist()  # marked: the CUDA kernel scatter,
    return [
        kernel.value == again.value,
        (source + bystander).sum().item(),
        runtime.cudaLibraryUnload(library),
        runtime.cudaLibraryLoadFromFile(ctypes.byref(library), b"/no/such.cubin", *options),
        runtime.cudaGetLastError(),
    ]


def device_variable():
    runtime, symbol = ctypes.CDLL("libcudart.so.13"), ctypes.c_char_p(b"limits")
    runtime["__cudaRegisterVar"](None, symbol, symbol, symbol, 0, ctypes.c_size_t(16), 0, 0)
    memory, (target,) = ctypes.c_void_p(), ones(1)
    assert runtime.cudaGetSymbolAddress(ctypes.byref(memory), symbol) == 0
    assert runtime.cudaMemcpy(address(target), memory, ctypes.c_size_t(16), 3) == 0
    target.tolist()  # marked: a __device__ variable
    return [runtime.cudaGetSymbolAddress(ctypes.byref(memory), PTX), runtime.cudaGetLastError()]


def host_function():
    calls = []
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(calls.append)
    status = ctypes.CDLL("libcudart.so.13").cudaLaunchHostFunc(None, function, ctypes.c_void_p(7))
    return [status, calls]


def launch_extension(name, *arguments):
    """As nvcc's code does, for a kernel whose compiled code cannot be read."""
    runtime, function = ctypes.CDLL("libcudart.so.13"), ctypes.c_char_p(name)
    runtime["__cudaRegisterFunction"](None, function, function, function)
    launch_by_runtime(function, *arguments)


def extension_kernels():
    weights, output, listed, bystander = ones(1, 2, 3, 4)
    launch_extension(
        b"_ZN3ext5scaleIfEEvPKT_PS1_i", *map(address, (weights, output)), ctypes.c_int()
    )
    output.tolist()  # marked: the CUDA kernel ext::scale,
    table = torch.tensor([listed.data_ptr()]).cuda()
    launch_extension(b"_Z4manyPKl", address(table))
    listed.tolist()  # marked: the CUDA kernel many,
    total = (weights + bystander).sum().item()
    launch_extension(b"_Z6packed5Pairs", address(output))
    bystander.tolist()  # marked: the CUDA kernel packed,
    return total


def fat_binary():
    """One of PyTorch's own kernels: only its compressed cubin tells its arguments' sizes."""
    output, bystander = ones(1, 2)
    past_the_hook = torch._C.DispatchKeySet(torch._C.DispatchKey.BackendSelect)
    with torch._C._ExcludeDispatchKeyGuard(past_the_hook):
        output.fill_(3)
    output.tolist()  # marked: the CUDA kernel at::native::
    return bystander.sum().item()


def allocator():
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info()
    large = torch.arange(6_000_000).cuda()  # over several of an expandable segment's mappings
    facts = {"copies": large.clone()[-1].item(), "starts_free": total - free < 1 << 30}
    facts["is_counted"] = free - torch.cuda.mem_get_info()[0] >= large.nbytes
    launch_extension(b"_Z4fillPl", address(large))
    large[-1].item()  # marked: the CUDA kernel fill,
    del large
    facts["recycled"] = torch.empty(6_000_000, dtype=torch.long, device="cuda")[-1].item()
    try:
        held = [torch.empty(total * 3 // 5, dtype=torch.uint8, device="cuda")]
        facts["fits"] = True
        held.append(torch.empty_like(held[0]))
    except torch.OutOfMemoryError:
        facts["runs_out"] = True
    del held
    torch.cuda.empty_cache()
    return facts | {"ends_free": total - torch.cuda.mem_get_info()[0] < 1 << 30}


print("result", json.dumps({name: globals()[name]() for name in sys.argv[1:]}))
