"""The wrappers of libc's blocking calls, with no Python and no null device."""

from harness import PROGRAMS, compile_c, execute, findings_of, line_of, record

SOURCE = PROGRAMS / "safety/blocking_calls.c"


def test_they_change_no_result_and_survive_jumps_and_cancellation(tmp_path):
    program = compile_c(tmp_path / "program", SOURCE, "-pthread")
    plain = execute(program, tmp_path / "file")
    recording = record(tmp_path, program, tmp_path / "file", null_device=False)
    assert recording.result.stdout == plain.stdout
    assert "layouts: 1 0\nmode: 641\ncancelled\n" in plain.stdout
    lines = [finding["line"] for finding in findings_of(recording.json(), "host-stall")]
    assert line_of(SOURCE, "planted") in lines
