"""What the recorder assumes of each Python, and what is kept where a version is unknown."""

import os
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, STALLTRACE, execute, notices, record, results
from mock_torch import mock_torch
from test_hook_points import missing
from test_python_frames import library  # noqa: F401 (a fixture)

PRELOAD = ROOT / "preload"


@pytest.fixture(scope="module")
def constants():
    """The recorder's named integers, which are private to its source files."""
    sources = "".join(path.read_text() for path in PRELOAD.rglob("*.[ch]"))
    definition = r"^(?:    |#define )([A-Z_]+) (?:= )?(\(?\d[\w <|]*\)?),?(?: +/\*.*)?$"
    return {name: text.replace("UL", "") for name, text in re.findall(definition, sources, re.M)}


def test_offsets_and_constants_equal_the_interpreters_headers(python, constants, tmp_path):
    headers = execute(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))")
    headers = Path(headers.stdout.strip())
    if not (headers / "Python.h").exists():
        pytest.skip(f"{python} is installed without its headers")
    includes = ["-I", PRELOAD, "-isystem", headers, "-isystem", headers / "internal" / "mimalloc"]
    sources = [PROGRAMS / "recorder/python_offsets.c", PRELOAD / "python" / "python_layout.c"]
    execute("cc", *includes, *sources, "-o", tmp_path / "offsets")
    rows = [line.split(": ") for line in execute(tmp_path / "offsets").stdout.splitlines()]
    theirs = [(name, int(values.split()[0])) for name, values in rows]
    ours = [(name, eval(values.partition(" ")[2] or constants[name])) for name, values in rows]
    assert ours == theirs and len(ours) > 40


def test_every_field_of_the_layout_is_checked():
    header = re.sub(r"/\*.*?\*/", "", (PRELOAD / "python" / "python_layout.h").read_text())
    fields = set(re.findall(r"\w+", " ".join(re.findall(r"uint\d+_t (.*);", header))))
    checked = re.findall(r"layout->(\w+)", (PROGRAMS / "recorder/python_offsets.c").read_text())
    assert fields - set(checked) == {"minor"}


@pytest.fixture(scope="module")
def unknown_python():
    return os.environ.get("TEST_PYTHON_3_9") or pytest.skip("no Python 3.9")


def test_an_unknown_python_keeps_counts_and_native_stacks(unknown_python, library, tmp_path):  # noqa: F811
    script = (
        f"import ctypes; native = ctypes.CDLL('{library}')\n"
        "for _ in range(12): native.wait_for_device(); ctypes.CDLL(None).stalltrace_step()"
    )
    report = record(tmp_path, unknown_python, "-c", script).json()
    (finding,) = report["findings"]
    assert (finding["rule"], finding["per_step"], report["steps"]) == ("explicit-sync", 1, 12)
    assert "wait_for_device" in [frame["function"] for frame in finding["stack"]]
    assert "python" not in [frame["kind"] for frame in finding["stack"]]
    assert "Python 3.9 is not supported" in notices(report)["unknown-python"]


def test_an_unknown_python_hides_a_scan_and_does_not_pass(unknown_python, tmp_path):
    command = [unknown_python, PROGRAMS / "recorder/mock_hooks.py", mock_torch(tmp_path)]
    recording = record(tmp_path, *command, null_device=False, options=["--count=scan"])
    report = recording.json()
    assert results(recording)[0][0]["scan"] == 12 * 24
    assert {"unknown-python", "count"} <= notices(report).keys()
    assert "Python hooks" not in missing(report)  # which would blame PyTorch
    assert (report["steps"], report["findings"], recording.check()) == (12, [], 3)


def test_doctor_names_an_unknown_python(unknown_python):
    output = execute(STALLTRACE, "doctor", unknown_python, status=1).stdout
    assert "PROBLEM  Python 3.9 is not supported" in output and "ok       Python" not in output
