"""Linear algebra, transforms and sparse tensors on the null device. Prints what each case found."""

import ctypes
import json

import torch
import torch.nn.functional as F

last_read = ctypes.CDLL(None).null_cause_of_last_read
last_read.restype = ctypes.c_char_p

torch.manual_seed(0)
SQUARE = torch.randn(3, 5, 5) + 5 * torch.eye(5)
POSITIVE = SQUARE @ SQUARE.mT
TALL = torch.randn(6, 3)
HOLES = torch.randn(5, 5).relu()
ROWS = torch.tensor([1, 4, 4, 0, 1, 2])


def sparse_adam(weight, rows):
    weight = weight.clone().requires_grad_()
    optimizer = torch.optim.SparseAdam([weight], lr=0.1)
    for _ in range(2):
        F.embedding(rows, weight, sparse=True).square().sum().backward()
        optimizer.step()
    return weight.detach()


def bag_gradients(weight, rows):
    weight, offsets = weight.clone().requires_grad_(), rows.new_tensor([0, 2, 2, 6])
    options = {"padding_idx": 1, "include_last_offset": True}
    bags = [
        F.embedding_bag(rows, weight, offsets, mode=m, **options) for m in ("sum", "mean", "max")
    ]
    return [torch.autograd.grad(bag.square().sum(), weight) for bag in bags]


def ldexp_in_place(x):
    return x.clone().ldexp_(torch.full_like(x, 3, dtype=torch.int32))


LIKE_THE_CPU = {
    "inverse": (torch.linalg.inv, SQUARE),
    "solve": (torch.linalg.solve, SQUARE[0], HOLES),
    "cholesky": (lambda x: torch.cholesky_solve(x, torch.linalg.cholesky(x)), POSITIVE),
    "eigh": (torch.linalg.eigh, POSITIVE),
    "svd": (torch.linalg.svd, TALL),
    "qr": (torch.linalg.qr, SQUARE),
    "fft": (lambda x: torch.fft.irfft2(torch.fft.rfft2(x) * 2j), SQUARE),
    "coo times dense": (lambda x: x.to_sparse() @ x, HOLES),
    "coo times coo": (lambda x: x.to_sparse() @ x.to_sparse(), HOLES),
    "coo scaled in place": (lambda x: x.to_sparse().mul_(x.T.to_sparse()).to_dense(), HOLES),
    "csr times dense": (lambda x: x.to_sparse_csr() @ x, HOLES),
    "csr times csr": (lambda x: x.to_sparse_csr() @ x.to_sparse_csr(), HOLES),
    "csr plus csr": (lambda x: x.to_sparse_csr() + x.T.to_sparse_csr(), HOLES),
    "sparse adam": (sparse_adam, HOLES, ROWS),
    "embedding bags": (bag_gradients, HOLES, ROWS),
    "unique": (torch._unique, ROWS),
    "ldexp": (ldexp_in_place, HOLES),
}


def to_host(value):
    return torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, value)


def outcome(function):
    """What it returns, or the type of its error, or why what it read was not computed."""
    last_read()
    try:
        value = function()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    cause = last_read()
    return cause.decode() if cause else value


def like_the_cpu(function, *arguments):
    on_device = to_host(function(*(x.cuda() for x in arguments)))
    torch.testing.assert_close(on_device, function(*arguments))
    return True


def lu_without_pivots():
    _, lower, upper = to_host(torch.linalg.lu(SQUARE.flip(-1).cuda(), pivot=False))
    torch.testing.assert_close(lower @ upper, SQUARE.flip(-1), atol=1e-3, rtol=0)
    swap = torch.tensor([[0.0, 1], [1, 0]], device="cuda")
    return torch.linalg.lu_factor_ex(swap, pivot=False).info.item()


def residuals():
    a, b = torch.ones(3, 1, device="cuda"), torch.tensor([[1.0], [2], [6]], device="cuda")
    return [round(x.item(), 3) for x in torch.linalg.lstsq(a, b)[:2]]


def histograms():
    x = torch.tensor([0, 1, 1, 3, 4, 9], device="cuda")
    return [torch.histc(x, 4, 0, 4).tolist(), torch.histc(x, 3).tolist()]


def foreign_product(in_place):
    """As an extension would: C = A A + C, with a C that already holds values."""
    cublas = ctypes.CDLL("libcublas.so.13")
    handle, one = ctypes.c_void_p(), ctypes.byref(ctypes.c_float(1))
    a, c = torch.ones(2, 2, device="cuda"), torch.ones(2, 2, device="cuda")
    left, right = ctypes.c_void_p(a.data_ptr()), ctypes.c_void_p(c.data_ptr())
    assert cublas.cublasCreate_v2(ctypes.byref(handle)) == 0
    assert cublas.cublasSgemm_v2(handle, 0, 0, 2, 2, 2, one, left, 2, left, 2, one, right, 2) == 0
    return (c if in_place else a).sum().item()


def foreign_batch():
    cublas = ctypes.CDLL("libcublas.so.13")
    matrices = [torch.ones(2, 2, device="cuda") for _ in range(2)]
    array = torch.tensor([x.data_ptr() for x in matrices], device="cuda")
    info = torch.zeros(2, dtype=torch.int32, device="cuda")
    pointers = [ctypes.c_void_p(x.data_ptr()) for x in (array, info)]
    assert cublas.cublasSgetrfBatched(None, 2, pointers[0], 2, None, pointers[1], 2) == 0
    return matrices[1].sum().item()


def foreign_transform():
    cufft, plan = ctypes.CDLL("libcufft.so.11"), ctypes.c_int()
    x = torch.ones(4, dtype=torch.complex64, device="cuda")
    data = ctypes.c_void_p(x.data_ptr())
    assert cufft.cufftPlan1d(ctypes.byref(plan), 4, 0x29, 1) == 0
    assert cufft.cufftExecC2C(plan, data, data, -1) == 0
    return x.real.tolist()


def foreign_sparse_product():
    cusparse, vector = ctypes.CDLL("libcusparse.so.12"), ctypes.c_void_p()
    y = torch.ones(4, device="cuda")
    size, data = ctypes.c_int64(4), ctypes.c_void_p(y.data_ptr())
    assert cusparse.cusparseCreateDnVec(ctypes.byref(vector), size, data, 0) == 0
    assert cusparse.cusparseSpMV(None, 0, None, None, None, None, vector, 0, 0, None) == 0
    return y.tolist()


def foreign_dot():
    x, result = torch.ones(4, device="cuda"), ctypes.byref(ctypes.c_float())
    data = ctypes.c_void_p(x.data_ptr())
    return ctypes.CDLL("libcublas.so.13").cublasSdot_v2(None, 4, data, 1, data, 1, result)


def foreign_download():
    x, host = torch.arange(6.0, device="cuda"), (ctypes.c_float * 4)()
    cublas, data = ctypes.CDLL("libcublas.so.13"), ctypes.c_void_p(x.data_ptr())
    assert cublas.cublasGetMatrix(2, 2, 4, data, 3, host, 2) == 0
    assert cublas.cublasSscal_v2(None, 6, None, data, 1) == 0
    return list(host), cublas.cublasGetMatrix(2, 2, 4, data, 3, host, 2)


def with_magma():
    torch.backends.cuda.preferred_linalg_library("magma")
    return like_the_cpu(torch.linalg.solve, SQUARE[0], HOLES[0])


singular = torch.ones(3, 3, device="cuda")
OTHERS = {
    "lu without pivots": lu_without_pivots,
    "residuals": residuals,
    "histograms": histograms,
    "singular inverse": lambda: torch.linalg.inv(singular),
    "singular solve": lambda: torch.linalg.solve(singular.expand(9, 3, 3), singular[0]),
    "singular cholesky": lambda: torch.linalg.cholesky(singular),
    "singular cholesky_inverse": lambda: torch.cholesky_inverse(singular - 1),
    "singular lu": lambda: torch.linalg.lu_factor_ex(singular, check_errors=True),
    "singular info": lambda: torch.linalg.inv_ex(singular).info.item(),
    "foreign input": lambda: foreign_product(in_place=False),
    "foreign product": lambda: foreign_product(in_place=True),
    "foreign batch": foreign_batch,
    "foreign transform": foreign_transform,
    "foreign sparse product": foreign_sparse_product,
    "foreign dot": foreign_dot,
    "foreign download": foreign_download,
    "magma": with_magma,
}

same = {name: outcome(lambda case=case: like_the_cpu(*case)) for name, case in LIKE_THE_CPU.items()}
print(json.dumps([same, {name: outcome(case) for name, case in OTHERS.items()}], default=repr))
