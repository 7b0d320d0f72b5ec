"""NCCL outside the global scope, with no null device: on a mock, and on the real library."""

import re
import sys

import pytest

from harness import NCCL, PROGRAMS, ROOT, compile_c, execute, linked_to, record

SOURCE = PROGRAMS / "mocks/nccl_calls.c"


def build(output, *arguments):
    return compile_c(output, "-shared", "-fPIC", "-isystem", NCCL / "include", SOURCE, *arguments)


@pytest.mark.parametrize(("is_real", "counts"), [(False, (2, 240)), (True, (0, 0))])
def test_calls_are_forwarded_and_those_that_succeed_are_counted(tmp_path, is_real, counts):
    library = NCCL / "lib" / "libnccl.so.2"
    if not is_real:
        library = build(tmp_path / library.name, "-DLIBRARY", f"-Wl,-soname,{library.name}")
    plugin = build(tmp_path / "plugin.so", *linked_to(library))
    script = f"import ctypes; plugin = ctypes.CDLL('{plugin}'); [plugin.step() for _ in range(12)]"
    recording = record(tmp_path, sys.executable, "-c", script, null_device=False)
    assert recording.result.stdout == execute(sys.executable, "-c", script).stdout != ""
    network = recording.json()["categories"]["NET"]
    assert (network["collectives"], network["collective_bytes"]) == counts
    assert {row["group_size"] for row in recording.json()["collectives"]} <= {4}


def test_a_call_reaches_the_disk_though_the_job_makes_no_other(tmp_path):
    library = build(tmp_path / "libnccl.so.2", "-DLIBRARY", "-Wl,-soname,libnccl.so.2")
    plugin = build(tmp_path / "plugin.so", *linked_to(library))
    script = (
        f"import ctypes, os, time; ctypes.CDLL('{plugin}').step()\n"
        "ctypes.CDLL(None).ncclBcast(None, ctypes.c_size_t(77), 0, 0, None, None)\n"
        "time.sleep(3); os.kill(os.getpid(), 9)"
    )
    recording = record(tmp_path, sys.executable, "-c", script, null_device=False, status=-9)
    assert [last["bytes"] for last in recording.json()["last_collectives"]] == [77]


def test_the_table_agrees_with_nccls_header():
    header = (NCCL / "include" / "nccl.h").read_text()
    table = (ROOT / "preload/api/nccl_calls.h").read_text()
    rows = re.findall(r"(nccl\w+), \w+, (\d), (\d)", table)
    rows += [(name + "Config", *places) for name, *places in rows if f"F, {name}," in table]
    assert len(rows) == 19
    for name, position, communicator in rows:
        parameters = re.search(rf"ncclResult_t +{name}\(([^)]*)\)", header)[1].split(",")
        count, datatype = parameters[int(position) : int(position) + 2]
        assert count.endswith("count") and "ncclDataType_t" in datatype and len(parameters) <= 9
        assert "ncclComm_t" in parameters[int(communicator)]
