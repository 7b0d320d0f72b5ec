"""Reports of jobs that are still running, or were killed."""

import json
import random
import shutil
import struct
import time

import pytest

from harness import PROGRAMS, STALLTRACE, ZEROS, Recording, execute, line_of, notices
from long_runs import FOREVER, start

CUT_SHORT = {"unfinished-trace", "truncated-trace"}


def quick_report(directory):
    return json.loads(execute(STALLTRACE, "report", directory, "--format=json").stdout)


def test_a_report_of_a_running_job_leaves_the_final_one_whole(long_run, tmp_path):
    program = shutil.copy(long_run, tmp_path)
    live = Recording(tmp_path / "traces", None)
    command = [STALLTRACE, "run", "--null-device", "-o", live.directory, program]
    job = start(*command, "steps=60", "hold=20", "rise=21", out="", env={"LD_PRELOAD": ""})
    job.stdout.readline()
    report = live.gate()
    assert (report["verdict"], report["steps"], report["complete"]) == ("inconclusive", 20, False)
    assert "still running" in notices(report)["unfinished-trace"]
    assert report["findings"][0]["function"] == "sync_by_way_of"
    assert not (live.directory / "names.json").exists()

    job.communicate("\n")
    shutil.copy(shutil.which("true"), program)
    report = live.gate()
    assert (report["verdict"], report["steps"], report["notices"]) == ("pass", 60, [])
    late = line_of(PROGRAMS / "recorder/long_run.c", "the late sync")
    assert late in [finding["line"] for finding in report["findings"]]


@pytest.mark.parametrize(("size", "step"), [("8M", 20), ("1M", 10000)])
def test_a_trace_may_change_while_it_is_read(long_run, tmp_path, size, step):
    env = {"STALLTRACE_MAX_SIZE": size}
    with start(long_run, FOREVER, "noisy=3", f"tell={step}", out=tmp_path, env=env) as job:
        try:
            job.stdout.readline()
            reports = [quick_report(tmp_path) for _ in range(3)]
        finally:
            job.kill()
    for report in reports:
        assert report["steps"] >= step and report["verdict"] == "inconclusive"
        assert len(notices(report).keys() & CUT_SHORT) == 1
        assert notices(report).keys() <= CUT_SHORT | {"counts-only", "lost-counts"}
        assert [finding["function"] for finding in report["findings"]] == ["sync_by_way_of"]


def check_killed(directory, finished):
    """Returns the report, or None if the kill came before there was a trace."""
    if not list(directory.glob("*.trace")):
        assert finished == 0
        return None
    report = quick_report(directory)
    assert finished <= report["steps"] <= finished + 1
    assert not report["complete"] and len(notices(report).keys() & CUT_SHORT) == 1
    for path in directory.glob("*.trace"):
        path.unlink()
    return report


def test_each_of_200_kills_leaves_every_finished_step(long_run, tmp_path):
    chance, progress, in_tail = random.Random(7), tmp_path / "progress", 0
    for kill in range(200):
        step = [0, 0, chance.randrange(50), chance.randrange(500), chance.randrange(600, 900)]
        progress.write_bytes(bytes(8))
        command = [long_run, FOREVER, "syncs=30", "noisy=3", f"tell={step[kill % 5]}"]
        with start(*command, out=tmp_path, env={"PROGRESS": progress}) as job:
            job.stdout.readline()
            time.sleep(10 ** chance.uniform(-5, -2.5))  # to kill at a random moment
            job.kill()
        (finished,) = struct.unpack("q", progress.read_bytes())
        report = check_killed(tmp_path, finished)
        if report and finished:
            assert 30 * finished <= report["totals"]["syncs"] <= 30 * (finished + 1)
            in_tail += report["counts_only"] is not None
    assert in_tail >= 20


@pytest.mark.long
@pytest.mark.parametrize("step", [1, 7, 40, 200, 500])
def test_a_killed_pytorch_job_keeps_every_finished_step(torch, tmp_path, step):
    env = ZEROS | {"STALLTRACE_DETAIL": "all", "CUDA_VISIBLE_DEVICES": "0"}
    with start(torch, PROGRAMS / "recorder/small_steps.py", 10**9, out=tmp_path, env=env) as job:
        while int(job.stdout.readline()) < step:
            pass
        time.sleep(random.Random(step).uniform(0, 0.01))
        job.kill()
        finished = [step, *map(int, job.stdout.read().split())][-1]
    assert check_killed(tmp_path, finished)
