"""The stand-ins for NVIDIA's math libraries, and a short run of the OpInfo sweep."""

import json
import re
import runpy

import pytest

from harness import (
    BUILD,
    PROGRAMS,
    ROOT,
    TORCH,
    execute,
    exported,
    null_device_alone,
    site_packages,
)

SWEEP = ROOT / "scripts" / "checks" / "sweep-ops"
NULL_DEVICE = ROOT / "preload" / "nulldev"
HEADERS = {
    "cublas": ["cublas_api.h"],
    "cublasLt": ["cublasLt.h"],
    "cufft": ["cufft.h", "cufftXt.h"],
    "cusolver": ["cusolverDn.h"],
    "cusparse": ["cusparse.h"],
}

# What the argument in each role must be declared as.
DECLARATIONS = {
    "out": r"(?!const )\w+ ?\* ?\w+",
    "outs": r"(?!const )\w+ ?\* ?(const )?\w+\[\], int(64_t)? batch\w+",
    "operand": r"cusparse(Dn|Sp)(Mat|Vec)Descr_t \w+",
    "handle": r"\w+_t ?\* ?\w+",
    "info": r"int ?\* ?info",
    "int_size": r"int ?\* ?(?i:lwork|pBufferSize\w*)",
    "size": r"size_t ?\* ?\w+",
    "null": r"double ?\* ?h_\w+",
}
SCRATCH_OR_INPUT = re.compile(r"^const |(?i:work|buffer)\w*$")

FIXED = [
    *["add", "bincount", "cumsum", "empty_like", "index_fill", "index_put", "isin", "ldexp"],
    *["masked_select", "matmul", "native_batch_norm", "nonzero", "sort", "tril_indices", "unique"],
    *["fft.rfftn", "linalg.eig", "linalg.lstsq", "linalg.lu", "linalg.svd", "sparse.sampled_addmm"],
    *[f"nn.functional.{x}" for x in ("conv2d", "ctc_loss", "embedding_bag", "logsigmoid")],
]
RANDOM = ["multinomial", "randn_like", "nn.functional.dropout"]


def nvidia_folder():
    folder = site_packages(TORCH["newest"]) / "nvidia" / "cu13"
    return folder if folder.exists() else pytest.skip("the roles are those of CUDA 13's wheels")


def prototypes(library):
    text = "".join((nvidia_folder() / "include" / name).read_text() for name in HEADERS[library])
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)
    found = re.findall(r"\b(cu\w+)\s*\(([^()]*)\)\s*;", text)
    return {name: [" ".join(x.split()) for x in inside.split(",")] for name, inside in found[::-1]}


@pytest.mark.parametrize("library", HEADERS)
def test_the_roles_of_arguments_agree_with_nvidias_headers(library):
    read_exports = runpy.run_path(NULL_DEVICE / "generate_stubs.py")["read_exports"]
    exports = read_exports(NULL_DEVICE / "exports" / f"{library}.txt")
    declared = prototypes(library)
    described = {name: exports.roles_of(name) for name in exports.names if exports.roles_of(name)}
    assert described
    for name, roles in described.items():
        parameters = declared[name]
        for role, places in roles:
            declaration = ", ".join(parameters[place - 1] for place in places)
            assert re.fullmatch(DECLARATIONS[role], declaration), (name, role)
        assert not any(re.fullmatch(r"(float|double) \w+", x) for x in parameters), name
        named = {places[0] for _, places in roles}
        others = [x for place, x in enumerate(parameters, 1) if "*" in x and place not in named]
        forgotten = [x for x in others if not SCRATCH_OR_INPUT.search(x)]
        # These take their inputs without const.
        assert not forgotten or re.search("_bufferSize|potrsBatched|cufft", name), name


@pytest.mark.parametrize("name", ["cufft", "cusolver", "cusparse"])
def test_a_stand_in_has_every_symbol_and_version_of_the_real_library(name):
    packages = site_packages(TORCH["newest"])
    folders = [*packages.glob("nvidia/*/lib"), packages.parents[1]]  # the last for conda-forge
    library = next(path for folder in folders for path in folder.glob(f"lib{name}.so.??"))
    real = {x for x in exported(library) if x.startswith(name)}
    assert real and real - set(exported(BUILD / "preload" / "nulldev" / library.name)) == set()


@pytest.fixture(scope="module")
def cases(any_torch):
    env = {"LD_PRELOAD": null_device_alone(), "OMP_NUM_THREADS": 1}
    result = execute(any_torch, PROGRAMS / "null_device/math_cases.py", env=env)
    refused = re.findall("does not implement (.*), called", result.stderr)
    assert refused == ["cublasSdot_v2 into host memory", "cublasGetMatrix of uncomputed memory"]
    return json.loads(result.stdout.splitlines()[-1])  # MAGMA may complain of its pivots first


def test_solvers_transforms_and_sparse_tensors_give_the_cpus_values(cases):
    same, others = cases
    assert same and same == dict.fromkeys(same, True)
    assert others["magma"] is True


def test_what_only_cuda_can_do_is_right(cases):
    others = cases[1]
    assert others["lu without pivots"] == 1
    assert others["residuals"] == [3, 14]
    assert others["histograms"] == [[1, 2, 0, 2], [3, 2, 1]]


def test_a_singular_matrix_raises(cases):
    others = cases[1]
    for name in "inverse", "solve", "cholesky", "cholesky_inverse":
        assert others[f"singular {name}"].startswith("_LinAlgError")
    assert "U[2,2] is zero" in others["singular lu"]
    assert others["singular info"] == 2


def test_an_extensions_call_marks_its_outputs_or_is_refused(cases):
    others = cases[1]
    for case, call in {
        "product": "cublasSgemm_v2",
        "batch": "cublasSgetrfBatched",
        "transform": "cufftExecC2C",
        "sparse product": "cusparseSpMV",
    }.items():
        assert others[f"foreign {case}"] == f"{call}, called outside PyTorch's own operations"
    assert others["foreign input"] == 4
    assert others["foreign dot"] == 15
    assert others["foreign download"] == [[0, 1, 3, 4], 15]


def sweep(python, *names, status):
    result = execute(SWEEP, "--python", python, "--samples=4", "--verbose", *names, status=status)
    lines = result.stdout.splitlines()[:-2]
    return {line[15:].split()[0]: line[:15].strip() for line in lines}


def test_a_spread_of_operations_matches_the_cpu():
    verdicts = sweep(TORCH["oldest"], *FIXED, *RANDOM, status=0)
    assert verdicts == dict.fromkeys(FIXED, "matches") | dict.fromkeys(RANDOM, "random")


def test_the_sweep_runs_on_the_gpu_that_it_is_given(torch):
    """An A100 has no fp8 products."""
    assert sweep(torch, "--gpu=h100", "torch._scaled_mm", status=0) == {
        "torch._scaled_mm": "matches"
    }
    assert "h100" in execute(SWEEP, "--python", torch, "--gpu=h1000", status=1).stderr


def test_the_sweep_catches_each_kind_of_fault_and_outlives_a_crash(torch, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec "{torch}" "{PROGRAMS}/null_device/inject_faults.py" "$@"\n')
    python.chmod(0o755)
    expected = {
        "add": "matches",
        "softmax": "crashes",
        "log_softmax": "marked",
        "histc": "silently wrong",
        "nn.functional.logsigmoid": "silently wrong",
        "nn.functional.dropout": "silently wrong",
    }
    assert sweep(python, *expected, status=1) == expected
