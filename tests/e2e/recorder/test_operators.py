"""Operators in the trace, against torch.profiler's and against cuBLAS's own arguments."""

import json
import struct
from collections import namedtuple

import pytest

import trace_reader
from harness import PROGRAMS, ZEROS, record, results, stalltrace

RECORD_SIGNATURE, RECORD_OPERATOR = 35, 36
TF32, BFLOAT16 = 3, 5

Call = namedtuple("Call", "name arguments results")


@pytest.fixture(scope="module")
def recording(any_torch, tmp_path_factory):
    program = PROGRAMS / "recorder/operators.py"
    return record(tmp_path_factory.mktemp("operators"), any_torch, program)


@pytest.fixture(scope="module")
def calls(recording):
    (path,) = recording.directory.glob("*.trace")
    signatures, found = [None], []
    for kind, fields, strings in trace_reader.records(path):
        if kind == RECORD_SIGNATURE:
            name, _, text, _ = strings.decode().split("\0")
            signatures.append(Call(name, *json.loads(text)))
        elif kind == RECORD_OPERATOR:
            found.append(signatures[struct.unpack_from("<I", fields)[0]])
    return found


def first(calls, name):
    return next(call for call in calls if call.name == name)


def test_pytorch_has_callbacks_in_few_steps_and_a_forked_child_drops_them(recording):
    (result,) = results(recording)
    assert (result["watched"], result["in_child"]) == ([3, 4, 11], False)


def test_the_callbacks_go_when_the_recording_stops(tmp_path, torch):
    program = PROGRAMS / "recorder/operators.py"
    (result,) = results(record(tmp_path, torch, program, "full", env=ZEROS))
    assert result["watched"][0] == 3 and max(result["watched"]) <= 5


def test_every_call_has_the_shapes_that_the_profiler_sees(recording, calls):
    seen = results(recording)[0]["shapes"]
    ours = [call for call in calls if call.name.startswith("aten::") and "foreach" not in call.name]
    for call in ours:
        shapes = [value["n"] if isinstance(value, dict) else [] for value in call.arguments]
        assert [call.name, shapes] in seen
    for name in "aten::mm", "aten::addmm", "aten::bmm", "aten::convolution_backward":
        per_step = sum(each == name for each, _ in seen)
        assert sum(call.name == name for call in ours) == 3 * per_step > 0


def test_strides_types_and_the_arguments_that_choose_a_kernel_are_kept(calls):
    assert first(calls, "aten::addmm").arguments[2] == {"t": 6, "n": [49, 24], "s": [1, 49]}
    assert first(calls, "aten::convolution").arguments[3:] == [[2, 2], [0, 0], [1, 1], 0, [0, 0], 1]
    assert first(calls, "aten::gelu").arguments[1] == "tanh"
    assert first(calls, "aten::native_dropout").arguments[1] == 0.25
    assert first(calls, "aten::_to_copy").results[0]["t"] == 15
    assert first(calls, "aten::_foreach_lerp_").arguments[0]["count"] == 13
    strides = [call.arguments[0].get("s") for call in calls if call.name == "aten::sum"]
    assert [64, 32, 16, 8, 4, 2, 1] in strides


def test_only_the_rows_that_are_indexed_count_as_moved(recording):
    moved = {row["operator"]: row["bytes"] for row in recording.json()["work"]["rows"]}
    indices, rows = 8 * 8, 8 * 4 * 4
    assert max(moved.get(name, 0) for name in ("index_add_", "scatter_add_")) == indices + 3 * rows
    assert max(moved.get(name, 0) for name in ("index_select", "gather")) == indices + 2 * rows


def test_the_jobs_own_strings_are_not_kept(recording, calls):
    (path,) = recording.directory.glob("*.trace")
    assert first(calls, "aten::_assert_async") and b"hunter2" not in path.read_bytes()


def test_cublas_is_asked_for_the_product_that_the_operator_has(calls):
    names = set()
    for product, call in zip(calls, calls[1:], strict=False):
        if product.name != "cublas::product":
            continue
        left, right = [value for value in call.arguments if isinstance(value, dict)][
            call.name == "aten::addmm" :
        ][:2]
        batch, m, n, k, *_, arithmetic = product.arguments
        assert (batch, sorted([m, n]), k) == (
            ([1] + left["n"])[-3],
            sorted([left["n"][-2], right["n"][-1]]),
            left["n"][-1],
        )
        assert arithmetic == (BFLOAT16 if left["t"] == 15 else TF32)
        names.add(call.name)
    assert names == {"aten::mm", "aten::addmm", "aten::bmm"}


def test_looking_adds_no_cuda_call_or_tensor(recording):
    def counts(step, kinds):
        return [sum(event.count for event in step if event.kind == kind) for kind in kinds]

    steps = trace_reader.steps(recording)
    watched, others = steps[3], steps[5:10]
    assert counts(watched, trace_reader.CUDA_KINDS) == counts(others[0], trace_reader.CUDA_KINDS)


def test_what_pytorch_allocates_to_report_operators_is_not_counted(recording):
    allocations = [
        sum(event.count for event in step if event.kind == trace_reader.HOST_ALLOC)
        for step in trace_reader.steps(recording)
    ]
    assert allocations[10] == pytest.approx(allocations[8], rel=0.05)


def test_a_launch_has_the_same_stack_whether_or_not_its_operator_is_recorded(recording):
    options = ["--format=folded", "--weight=launches"]
    plain, watched = (
        sorted(stalltrace("export", recording.directory, *options, steps).stdout.splitlines())
        for steps in ("--steps=2-2", "--steps=4-4")
    )
    assert plain == watched and len(plain) > 20
