"""Graphs, kernels that do not run, allocators and GPU models on the null device."""

import functools

import pytest

from harness import PROGRAMS, TORCH, ZEROS, alarms, notices, record, results
from marked_cases import run_marked_cases

RUNTIME = PROGRAMS / "null_device/runtime.py"
GRAPHED = PROGRAMS / "null_device/graphed.py"
LARGE = PROGRAMS / "null_device/large_operations.py"

ALLOCATOR = {
    "copies": 5_999_999,
    "starts_free": True,
    "is_counted": True,
    "recycled": 0,
    "fits": True,
    "runs_out": True,
    "ends_free": True,
}

EXPECTED = {
    "sync_in_capture": [0, 900, 901, 901],
    "driver_kernel": [0, 8],
    "graphed_kernel": 32,
    "library_kernels": [True, 8, 0, 301, 301],
    "device_variable": [13, 13],
    "host_function": [0, [7]],
    "extension_kernels": 8,
    "fat_binary": 4,
    "allocator": ALLOCATOR,
}

run_cases = functools.partial(run_marked_cases, RUNTIME)


@pytest.mark.parametrize(
    ("version", "setting", "gpu", "properties"),
    [
        ("oldest", "", "t4", [7, 5, 40, 16]),
        ("newest", "expandable_segments:True", "h100", [9, 0, 132, 80]),
        ("newest", "backend:cudaMallocAsync", "b200", [10, 0, 148, 180]),
    ],
    ids=["native", "expandable", "async"],
)
def test_values_and_marks_hold_with_each_allocator(tmp_path, version, setting, gpu, properties):
    env = {"PYTORCH_CUDA_ALLOC_CONF": setting, "STALLTRACE_GPU": gpu}
    found = run_cases(tmp_path, TORCH[version], ["transformer", "properties", *EXPECTED], env)
    on_cpu, on_device, next_in_half_precision = found.pop("transformer")
    assert on_device == pytest.approx(on_cpu, rel=1e-5)
    assert on_device * 0.9 < next_in_half_precision < on_device
    assert found == EXPECTED | {"properties": properties}


@pytest.mark.parametrize(
    ("version", "gpu"),
    [
        ("newest", "h100"),
        ("newest", "b200"),
        *(pytest.param("newest", gpu, marks=pytest.mark.long) for gpu in ("t4", "a100", "l4")),
        *(pytest.param("oldest", gpu, marks=pytest.mark.long) for gpu in ("t4", "h100", "b200")),
    ],
)
def test_large_operations_run_on_each_capability(tmp_path, version, gpu):
    env = ZEROS | {"STALLTRACE_GPU": gpu}
    recording = record(tmp_path, TORCH[version], LARGE, "errors", env=env)
    (found,) = results(recording)
    assert found["errors"] == {} and found["cases"] > 300
    assert "unimplemented-call" not in notices(recording.json())


def test_kernels_that_come_as_libraries_give_true_values(torch, tmp_path):
    recording = record(tmp_path, torch, LARGE, "values", env={"STALLTRACE_GPU": "h100"})
    assert results(recording) == [{"topk 16": True, "topk 64": True, "outer products": True}]
    assert recording.json()["uncomputed_reads"] == []


def test_the_users_path_for_triton_is_kept(torch, tmp_path):
    script = "import os; print(os.environ['TRITON_LIBCUDA_PATH'])"
    recording = record(tmp_path, torch, "-c", script, env={"TRITON_LIBCUDA_PATH": "/own"})
    assert recording.result.stdout == "/own\n"


def test_replays_are_steps_and_no_gate_passes_on_the_eager_ones(torch, tmp_path):
    recording = record(tmp_path, torch, GRAPHED)
    report = recording.json()
    assert (report["steps"], report["warmup_steps"], report["steady_steps"]) == (22, 14, 8)
    assert report["per_step"]["launches"] == 13, "as many as an eager step makes"
    assert [(found["rule"], found["steps_fired"]) for found in alarms(report)] == [
        ("explicit-sync", 8)
    ]
    assert "run at least 24 steps" in notices(report)["too-few-steps"]
    assert recording.check() == 3
