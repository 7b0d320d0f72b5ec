"""The wrappers of libc's blocking calls, with no null device."""

import os

import pytest

from harness import PROGRAMS, compile_c, execute, findings_of, line_of, record

pytestmark = pytest.mark.timed_findings

SOURCE = PROGRAMS / "safety/blocking_calls.c"


def test_they_change_no_result_and_survive_jumps_and_cancellation(tmp_path):
    program = compile_c(tmp_path / "program", SOURCE, "-pthread")
    plain = execute(program, tmp_path / "file")
    recording = record(tmp_path, program, tmp_path / "file", null_device=False)
    assert recording.result.stdout == plain.stdout
    assert "layouts: 1 0\nmode: 641\ncancelled\n" in plain.stdout
    lines = [finding["line"] for finding in findings_of(recording.json(), "host-stall")]
    assert line_of(SOURCE, "planted") in lines


INTERRUPTED = """
import ctypes, os, sys, time
step = ctypes.CDLL(None).stalltrace_step
step()
ctypes.CDLL(sys.argv[1]).start_interrupting()
end = time.monotonic() + 1
while time.monotonic() < end:
    sum(map(lambda each: each, range(10000)))  # each call enters the evaluator afresh
    step()
os._exit(0)
"""


def test_a_handler_that_blocks_while_python_pushes_a_frame_is_left_alone(tmp_path):
    source = PROGRAMS / "safety/sleeping_handler.c"
    library = compile_c(tmp_path / "handler.so", source, "-shared", "-fPIC", "-pthread")
    python = os.environ["TEST_PYTHON_3_11"]
    recording = record(tmp_path, python, "-c", INTERRUPTED, library, null_device=False)
    report = recording.json()
    assert report["steps"] > 10 and report["host"]["blocked_ms"] == 0
