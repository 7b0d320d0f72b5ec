"""The malloc family beside other allocators, and device memory in a program with no PyTorch."""

import pytest

from harness import (
    PROGRAMS,
    RECORDER,
    SETUPS,
    Recording,
    compile_c,
    execute,
    findings_of,
    line_of,
    linked_to,
    notices,
    real_cudart,
    record,
)

SOURCE = PROGRAMS / "recorder/allocations.c"
OTHERS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("allocations") / "allocations"
    return compile_c(output, SOURCE, "-pthread", *linked_to(real_cudart(13)))


@pytest.mark.parametrize("allocator", ["", *OTHERS])
def test_every_call_is_counted_and_reaches_the_next_allocator(program, tmp_path, allocator):
    env = {"LD_PRELOAD": allocator}
    recording = record(tmp_path, program, null_device=False, env=env)
    assert recording.result.stdout == execute(program, env=env).stdout
    assert ("usable 1000," in recording.result.stdout) == (allocator == "")
    assert recording.json()["per_step"]["host_allocs"] == 808


@pytest.mark.parametrize("allocator", OTHERS)
def test_an_allocator_that_comes_first_hides_them_and_says_so(program, tmp_path, allocator):
    env = {"LD_PRELOAD": f"{allocator}:{RECORDER}", "STALLTRACE_OUT": tmp_path}
    recording = Recording(tmp_path, execute(program, env=env))
    report = recording.json()
    assert report["per_step"]["host_allocs"] is None and "no-host-allocs" in notices(report)
    assert recording.check() == 0


@pytest.mark.parametrize("allocator", OTHERS)
def test_an_allocators_own_operator_new_is_counted_in_pytorch(tmp_path, allocator):
    recording = SETUPS["null"].record(
        tmp_path, PROGRAMS / "rules/scans.py", env={"LD_PRELOAD": allocator}
    )
    found = {f["function"]: f["repeated_work"] for f in recording.json()["findings"]}
    assert found["in_native_code"]["items_per_call"] == 40 and "other_tensors" not in found


def test_churn_in_c_is_one_finding_at_the_allocation(program, tmp_path):
    report = record(tmp_path, program, "churn").json()
    (finding,) = report["findings"]
    assert (finding["rule"], finding["severity"]) == ("allocator-churn", "warning")
    assert (finding["line"], finding["per_step"]) == (line_of(SOURCE, "cudaMalloc("), 1)
    assert report["memory"]["peak_bytes"] == 1 << 20


def test_a_leak_in_c_is_growth(program, tmp_path):
    report = record(tmp_path, program, "leak").json()
    (finding,) = findings_of(report, "memory-growth")
    assert (finding["line"], finding["growth_bytes"]) == (line_of(SOURCE, "cudaMalloc("), 1 << 20)
    (site,) = report["memory"]["breakdown"]["sites"]
    assert (site["bytes"], site["blocks"], site["function"]) == (14 << 20, 14, "use_device")
