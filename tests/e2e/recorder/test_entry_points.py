"""The driver's functions that the runtime hands out, on a mock driver and with no null device."""

import re

import pytest

from harness import (
    CUDA,
    PROGRAMS,
    ROOT,
    compile_c,
    execute,
    findings_of,
    line_of,
    linked_to,
    notices,
    real_cudart,
    record,
)
from mock_runtime import link_runtime, stubs_of

SOURCE = PROGRAMS / "recorder/entry_points.c"
PAGE = 2 << 20


@pytest.mark.parametrize("flags", [[], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]], ids=["", "ptds"])
@pytest.mark.parametrize("cuda", CUDA)
def test_each_version_and_flavour_is_seen_and_reaches_its_own_function(tmp_path, cuda, flags):
    sources = [stubs_of(real_cudart(cuda), tmp_path), PROGRAMS / "mocks/mock_driver.c"]
    name = tmp_path / f"libcudart.so.{cuda}"
    library = link_runtime(name, cuda, *sources, f"-DMOCK_IDENTITY={cuda}")
    program = compile_c(tmp_path / "program", SOURCE, *flags, *linked_to(library), cuda=cuda)
    recording = record(tmp_path, program, null_device=False)
    plain = execute(program).stdout
    assert recording.result.stdout == plain and "result 2, errno 18, missing 1" in plain

    report = recording.json()
    assert report["totals"]["device_allocs"] == 2 * 14, "the narrow cuMemAlloc is left alone"
    assert (report["memory"]["peak_bytes"], report["per_step"]["syncs"]) == (2 * PAGE, 3)
    (churn,) = findings_of(report, "allocator-churn")
    assert (churn["line"], churn["cuda_call"]) == (line_of(SOURCE, "/* maps */"), "cuMemMap")
    assert "1 CUDA call" in notices(report)["failed-calls"], "and so is a version to come"
    assert findings_of(report, "memory-growth") == []
    streams = {f["line"]: f["wait"]["stream"] for f in findings_of(report, "explicit-sync")}
    own, legacy, per_thread = (
        streams[line_of(SOURCE, f"/* {name} */")]
        for name in ("as it was built", "legacy", "per thread")
    )
    assert legacy == "default" != per_thread and own == (per_thread if flags else legacy)


def test_each_row_has_the_newest_signature_in_nvidias_header():
    header = (CUDA[13] / "include" / "cudaTypedefs.h").read_text()
    table = (ROOT / "preload" / "api" / "driver_calls.h").read_text()
    rows = re.findall(r"^(?:DRIVER|DIRECT)_CALL\((\w+), (\d+),", table, re.MULTILINE)
    assert len(rows) > 20
    for name, since in rows:
        found = re.findall(rf"\*PFN_{name}_v(\d+)\)\((.*)\);", header)
        signatures = {parameters for version, parameters in found if int(version) >= int(since)}
        assert since in dict(found), name
        longest = max(signatures, key=len)  # a later one may only add parameters
        assert all(longest.startswith(each) for each in signatures - {"void"}), name
