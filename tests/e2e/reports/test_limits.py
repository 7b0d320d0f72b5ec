"""Input past a limit of docs/limits.md is refused, with its cause."""

import json
import os
import re
import shutil
import struct
import subprocess

import pytest

from harness import ROOT, SANITIZED, STALLTRACE, execute, notices, stalltrace

FIXTURE = ROOT / "tests" / "traces" / "v1-1"
BASELINE = FIXTURE / "baseline.json"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "traces")


def report_of(folder):
    return json.loads(stalltrace("report", folder, "--format=json").stdout)


def test_a_pipe_is_read_if_it_has_a_writer_and_a_device_only_up_to_the_limit(folder, tmp_path):
    flags = ["--config", "--rules", "--baseline"]
    os.mkfifo(pipe := tmp_path / "pipe")
    commands = [[SANITIZED, "check", folder, flag, pipe] for flag in flags]
    for process in [subprocess.Popen(each, stderr=subprocess.PIPE) for each in commands]:
        assert b"is a pipe that nothing writes to" in process.communicate(timeout=300)[1]
        assert process.returncode == 2
    for flag in flags:
        assert (
            "/dev/zero is larger" in stalltrace("check", folder, flag, "/dev/zero", status=2).stderr
        )
    stalltrace("check", folder, "--baseline", "/dev/stdin", input=BASELINE.read_text())
    stalltrace("report", folder, "--config", "/dev/stdin", input="")


def test_a_pipe_a_device_or_a_huge_file_among_the_traces_is_left_out(folder):
    huge, pipe, zero = (folder / f"host-{pid}-0123456789abcdef.trace" for pid in "123")
    os.mkfifo(pipe)
    zero.symlink_to("/dev/zero")
    sparse(huge, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE"))
    report = report_of(folder)
    assert report["steps"] == 12
    assert [each["message"] for each in report["notices"] if each["kind"] != "rules-not-run"] == [
        f"{huge.name} is larger than this machine's memory. It is left out.",
        f"{pipe.name} is not a regular file. It is left out.",
        f"{zero.name} is not a regular file. It is left out.",
    ]
    huge.unlink()


def test_a_trace_past_a_limit_is_reported_up_to_there(folder):
    trace, gap, end = folder / "host-0.trace", b"\x05\0\x09\x01\x09", b"\x04\0\x0a\0"
    trace.write_bytes(trace.read_bytes().removesuffix(end) + gap * 257 + end)
    report = report_of(folder)
    assert "passes the limit of 256 gaps" in notices(report)["damaged-trace"]
    assert (report["steps"], report["complete"]) == (12, False)


def sparse(path, size=(64 << 20) + 1):
    path.touch()
    os.truncate(path, size)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "is not a regular file"),
        (sparse, "is larger than 64 MB"),
        (lambda path: path.write_text("[" * 100_000), "is damaged: maximum parsing depth"),
    ],
    ids=["pipe", "size", "depth"],
)
def test_a_names_file_that_is_refused_is_given_as_why_names_are_missing(folder, make, cause):
    (folder / "names.json").unlink()
    make(folder / "names.json")
    report = report_of(folder)
    assert any(f"names.json {cause}" in notice["message"] for notice in report["notices"])
    assert "missing-names" in notices(report) and report["per_step"]["syncs"] == 2


def test_one_notice_stands_for_the_libraries_after_the_32nd(folder):
    def record(kind, body, fixed_size=0):
        return struct.pack("<HBB", 4 + len(body), kind, fixed_size) + body

    trace = folder / "host-0.trace"
    whole = trace.read_bytes()
    first = 16 + struct.unpack_from("<H", whole, 16)[0]
    libraries = [
        record(2, b"%s/%d.so\0" % (bytes(folder), number))
        + record(3, struct.pack("<QI", 1, number), 12)
        for number in range(1, 51)
    ]
    trace.write_bytes(whole[:first] + b"".join(libraries))
    missing = [each for each in report_of(folder)["notices"] if each["kind"] == "missing-names"]
    assert len(missing) == 33 and missing[-1]["message"].startswith("At least one more library")


def test_an_address_has_at_most_33_frames(folder):
    names = json.loads((folder / "names.json").read_text())
    for addresses in names["modules"].values():
        for frames in addresses.values():
            frames[:] = [[f"inlined{depth}", "", 0] for depth in range(1, 41)]
    (folder / "names.json").write_text(json.dumps(names))
    stacks = stalltrace("export", folder, "--format=folded").stdout
    assert "inlined33" in stacks and "inlined34" not in stacks


def baseline_with(path, rows, package, syncs):
    """Every site is in a file of its own, in a function of the same name."""
    baseline = json.loads(BASELINE.read_text())
    places = [{"file": f"{package}/{row}.py", "function": "forward"} for row in range(rows)]
    baseline["sites"] = [baseline["sites"][0] | place for place in places]
    baseline["functions"] = [place | {"syncs": syncs} for place in places]
    baseline["per_step"]["syncs"] = rows * syncs
    path.write_text(json.dumps(baseline))
    return path


def test_the_largest_baselines_are_compared_and_larger_or_deeper_ones_refused(tmp_path):
    old = baseline_with(tmp_path / "old.json", 5000, "before", 1)
    new = baseline_with(tmp_path / "new.json", 5000, "renamed", 2)
    verdict = execute(STALLTRACE, "diff", old, new, status=None).stdout
    assert verdict.startswith("PASS") and re.search(r"not gated +syncs", verdict)
    baseline_with(new, 5001, "before", 1)
    assert "at most 5000 rows" in stalltrace("diff", BASELINE, new, status=2).stderr
    new.write_text("[" * 100_000)
    assert "maximum parsing depth" in stalltrace("diff", BASELINE, new, status=2).stderr


def test_a_config_has_at_most_1000_budgets(folder, tmp_path):
    (config := tmp_path / "many.conf").write_text("budget syncs 9\n" * 1001)
    refusal = stalltrace("check", folder, "--config", config, status=2).stderr
    assert "many.conf:1001: there can be at most 1000 statements" in refusal
