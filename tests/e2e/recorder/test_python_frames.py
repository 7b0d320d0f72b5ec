"""One recorder binary against each CPython. The interpreter's own frames are the oracle."""

import json
import os

import pytest

from harness import PROGRAMS, TORCH, compile_c, linked_to, notices, real_cudart, record


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    output = tmp_path_factory.mktemp("callback") / "libcallback.so"
    return compile_c(
        output, "-shared", "-fPIC", PROGRAMS / "recorder/callback.c", *linked_to(real_cudart(13))
    )


@pytest.fixture(scope="module")
def recorded(python, library, tmp_path_factory):
    command = [python, PROGRAMS / "recorder/frames.py", library]
    recording = record(
        tmp_path_factory.mktemp("frames"), *command, options=["--step-at=train_step"]
    )
    return json.loads(recording.result.stdout), recording.json()


def test_stacks_equal_the_interpreters_own(recorded):
    expected, report = recorded
    ours = {
        f"{finding['function']}:{finding['line']}": [
            [frame["function"], frame["line"]]
            for frame in finding["stack"]
            if frame["kind"] == "python"
        ]
        for finding in report["findings"]
    }
    assert ours == expected and len(ours) == 13
    assert (report["steps"], report["per_step"]["syncs"], report["notices"]) == (20, 14, [])


def test_native_frames_lie_between_the_right_python_frames(recorded):
    (finding,) = [f for f in recorded[1]["findings"] if f["function"] == "in_callback"]
    order = ["cudaDeviceSynchronize", "wait_for_device", "in_callback", "call_back", "train_step"]
    assert [frame["function"] for frame in finding["stack"] if frame["function"] in order] == order


def test_a_stack_past_the_limit_keeps_its_inner_frames(python, library, tmp_path):
    script = (
        f"import ctypes, sys; sys.setrecursionlimit(9999); native = ctypes.CDLL('{library}')\n"
        "def deep(n): return list(map(deep, [n - 1])) if n else native.wait_for_device()\n"
        "deep(400)"
    )
    (finding,) = record(tmp_path, python, "-c", script).json()["findings"]
    assert (finding["function"], finding["line"]) == ("deep", 2)
    assert sum(frame["kind"] == "python" for frame in finding["stack"]) == 256


def test_an_unknown_python_is_missing_coverage(tmp_path):
    source = tmp_path / "future.c"
    source.write_text("const unsigned long Py_Version = 0x036300f0;\n")
    sources = [source, PROGRAMS / "recorder/loop.c", "-rdynamic"]
    program = compile_c(tmp_path / "future", *sources, *linked_to(real_cudart(13)))
    report = record(tmp_path, program).json()
    assert "Python 3.99 is not supported" in notices(report)["unknown-python"]
    assert not report["complete"] and report["per_step"]["syncs"] == 3


def test_odd_file_names_stay_text(library, tmp_path):
    script = tmp_path / os.fsdecode(b'a\x1b[31m\n"\xff.py')
    script.write_text(f"import ctypes; ctypes.CDLL('{library}').wait_for_device()  # \x1b[2J\n")
    recording = record(tmp_path, TORCH["newest"], script, cwd=tmp_path)
    assert recording.json()["findings"][0]["file"] == 'a\x1b[31m\n"\\xff.py'
    assert 'a\\x1b[31m\\x0a"\\xff.py:1' in recording.text()
    assert "# \\x1b[2J" in recording.text() and "\x1b" not in recording.text()
