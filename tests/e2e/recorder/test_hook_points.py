"""Hook tracing and --count on every CPython, and hook points that cannot be patched."""

import sys

import pytest

from harness import PROGRAMS, compile_c, execute, notices, record, results
from mock_torch import mock_torch

SCRIPT = PROGRAMS / "recorder/mock_hooks.py"
COUNTED = ["scan", "mock_hooks.py:generator", "Worker.recurse", "other.py:scan"]


def missing(report):
    return " ".join(n["message"] for n in report["notices"] if n["kind"] == "missing-hook-point")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return mock_torch(tmp_path_factory.mktemp("mock"))


@pytest.fixture(scope="module")
def recorded(python, library, tmp_path_factory):
    options = [f"--count={name}" for name in COUNTED]
    folder = tmp_path_factory.mktemp("hooks")
    recording = record(folder, python, SCRIPT, library, null_device=False, options=options)
    return recording.json(), results(recording)[0]


def test_scans_are_found_and_another_tracer_misses_nothing(python, recorded):
    report, (_, traced_lines) = recorded
    found = {f["function"]: tuple(f["repeated_work"].values())[:3] for f in report["findings"]}
    expected = {
        "scan": ("parameters", 24, 24),
        "scan_in_generator": ("parameters", 24, 24),
        "scan_of_holders": ("parameters", 24, 24),
        "loop": ("loop", 24, pytest.approx(24, abs=1)),
    }
    if execute(python, "-c", "import sys; print(sys.abiflags)").stdout == "t\n":  # no GIL
        del expected["scan_of_holders"]
    assert found == expected
    assert traced_lines == 24 * 24


def test_counts_equal_the_programs_own(recorded):
    report, (calls, _) = recorded
    rows = [(row["per_step"], row["per_backward"], row["total"]) for row in report["counted"]]
    assert [row["function"] for row in report["counted"]] == COUNTED
    assert rows == [
        (24, 24, calls["scan"]),
        (1, 0, calls["generator"]),
        (3, 0, calls["Worker.recurse"]),
        (0, 0, 0),
    ]
    assert "other.py:scan" in notices(report)["never-called"]


def test_a_count_that_may_have_missed_calls_is_missing_coverage(python, tmp_path):
    script = (
        "import ctypes, sys\n"
        "if not hasattr(sys, 'monitoring'): sys.setprofile(lambda *_: None)\n"
        "def work(): pass\n"
        "for _ in range(12): work(); ctypes.CDLL(None).stalltrace_step()\n"
        "print(hasattr(sys, 'monitoring'))"
    )
    env = {"STALLTRACE_COUNT": " work ,,work\r\n"}
    recording = record(tmp_path, python, "-c", script, null_device=False, env=env)
    report, can_count = recording.json(), recording.result.stdout == "True\n"
    assert [row["per_step"] for row in report["counted"]] == [1 if can_count else None]
    assert ("count" in notices(report), recording.check()) == (not can_count, 0 if can_count else 3)


def test_a_count_without_python_is_missing_coverage(c_loop, tmp_path):
    recording = record(tmp_path, c_loop, options=["--count=step"])
    assert "no supported Python" in notices(recording.json())["count"]
    assert "not known  step" in recording.text()


@pytest.mark.parametrize("flags", [["-Wl,-z,now", "-fno-plt"], ["-Wl,-z,lazy,-z,norelro"]])
def test_any_way_of_linking_is_patched(tmp_path, flags):
    library = mock_torch(tmp_path, *flags)
    lazily = f"import ctypes, runpy, sys; ctypes.CDLL(None).dlopen(b'{library}', 1)\n"
    lazily += f"runpy.run_path('{SCRIPT}')"
    report = record(tmp_path, sys.executable, "-c", lazily, library, null_device=False).json()
    assert [hook["invocations"] for hook in report["hooks"]] == [24] * 5
    assert "post-accumulate" not in missing(report) and "tensor hooks" in missing(report)


def test_a_renamed_class_is_missing_coverage(tmp_path):
    library = mock_torch(tmp_path, "-DHOOK_CLASS=Renamed")
    recording = record(tmp_path, sys.executable, SCRIPT, library, null_device=False)
    assert results(recording)[0][0]["scan"] == 12 * 24
    assert "post-accumulate hooks" in missing(recording.json())
    assert (recording.json()["hooks"], recording.check()) == ([], 3)


def test_memory_that_stays_read_only_is_missing_coverage(library, tmp_path):
    source = tmp_path / "refuse.c"
    source.write_text("int mprotect(void *start, unsigned long size, int how) { return -1; }\n")
    env = {"LD_PRELOAD": compile_c(tmp_path / "refuse.so", "-shared", "-fPIC", source)}
    recording = record(tmp_path, sys.executable, SCRIPT, library, null_device=False, env=env)
    assert results(recording)[0][0]["scan"] == 12 * 24
    assert "Python hooks, or its memory may not be written" in missing(recording.json())
    assert recording.check() == 3
