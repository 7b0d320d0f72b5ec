"""The job does not depend on the trace's file system, which slow_disk.c slows."""

import json
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import PROGRAMS, STALLTRACE, ZEROS, compile_c, execute, notices
from long_runs import preload, start

WRITER = "stalltrace"  # the name of its thread


@dataclass
class Disk:
    library: Path
    folder: Path

    def __post_init__(self):
        self.out, self.hold, self.log = (self.folder / name for name in ("out", "hold", "log"))
        self.log.touch()
        self.jobs = []

    def start(self, *command, **env):
        own = {"DISK_HOLD": self.hold, "DISK_LOG": self.log}
        own["LD_PRELOAD"] = f"{preload()}:{self.library}"
        self.jobs.append(start(*command, out=self.out, env=own | env))
        return self.jobs[-1]

    def start_interactive(self, **env):
        return self.start(sys.executable, PROGRAMS / "safety/run_input_lines.py", **env)

    def calls(self):
        """The calls made on the slow disk, as pairs of a thread's name and a call's."""
        return [tuple(line.split()) for line in self.log.read_text().splitlines()]

    def threads(self):
        return {thread for thread, _ in self.calls()}

    def wait_until_held(self):
        eventually(lambda: (WRITER, "held") in self.calls())

    def check(self):
        return json.loads(
            execute(STALLTRACE, "check", self.out, "--format=json", status=None).stdout
        )

    def wait_for_total(self, read, total):
        eventually(lambda: any(self.out.glob("*.trace")) and read(self.check()) == total)


def eventually(holds):
    for _ in range(3000):
        if holds():
            return
        time.sleep(0.02)
    pytest.fail("it never came true")


def tell(job, line):
    print(line, file=job.stdin, flush=True)
    assert job.stdout.readline() == "\n"


def take_every_descriptor(job, own):
    tell(job, f"own = os.open('{own}', os.O_CREAT | os.O_RDWR)")
    tell(job, "for number in range(own + 1, 500): os.dup2(own, number)")


def steps_of(report):
    return report["steps"]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    output = tmp_path_factory.mktemp("slow_disk") / "slow_disk.so"
    return compile_c(output, "-shared", "-fPIC", PROGRAMS / "safety/slow_disk.c")


@pytest.fixture
def disk(library, tmp_path):
    disk = Disk(library, tmp_path)
    yield disk
    disk.hold.unlink(missing_ok=True)
    for job in disk.jobs:
        job.kill()
        job.wait()


@pytest.mark.parametrize("how", [{}, {"DISK_SPINS": 1}], ids=["sleeps", "spins"])
def test_steps_and_collectives_neither_call_a_slow_disk_nor_wait_for_it(long_run, disk, how):
    job = disk.start(long_run, "steps=2500", "syncs=8", "ranks=2", DISK_DELAY_MS=50, **how)
    assert job.communicate() == ("done\ndone\n", "")
    assert disk.threads() == {WRITER}
    # If the ranks had waited for the disk, each step and collective would have its own write.
    assert 0 < disk.calls().count((WRITER, "pwrite64")) < 1000
    report = disk.check()
    assert (report["verdict"], report["complete"], report["steps"]) == ("pass", True, 2500)
    assert (report["totals"]["syncs"], report["totals"]["collectives"]) == (40000, 5000)
    assert report["counts_only"]["processes"] == 2


def test_pytorch_finishes_its_steps_while_a_write_is_held(torch, disk):
    disk.hold.touch()
    job = disk.start(
        torch, PROGRAMS / "recorder/small_steps.py", 30, CUDA_VISIBLE_DEVICES=0, **ZEROS
    )
    assert [int(job.stdout.readline()) for _ in range(30)] == list(range(1, 31))
    disk.wait_until_held()
    disk.hold.unlink()
    assert (job.communicate()[0], job.returncode, disk.threads()) == ("", 0, {WRITER})
    report = disk.check()
    assert (report["verdict"], report["complete"], report["steps"]) == ("pass", True, 30)


@pytest.mark.parametrize("is_killed", [False, True], ids=["released", "killed"])
@pytest.mark.parametrize("step", [10, 2900], ids=["with stacks", "in the tail"])
def test_a_disk_that_hangs_in_mid_run(long_run, disk, step, is_killed):
    job = disk.start(long_run, "steps=6000", "syncs=10", f"hold={step}", "tell=6000")
    job.stdout.readline()
    disk.wait_for_total(steps_of, step)
    disk.hold.touch()
    print(file=job.stdin, flush=True)
    assert job.stdout.readline() == "step 6000\n"
    disk.wait_until_held()
    if is_killed:
        job.kill()
    else:
        disk.hold.unlink()
    assert job.communicate()[1] == "" and disk.threads() == {WRITER}
    report = disk.check()
    verdict, steps = ("inconclusive", step) if is_killed else ("pass", 6000)
    assert (report["verdict"], report["steps"]) == (verdict, steps)
    assert report["totals"]["syncs"] == 10 * steps


def test_a_disk_that_recovers_has_each_step_at_once_again(disk):
    job = disk.start_interactive()
    disk.hold.touch()
    tell(job, "steps(100)")
    disk.wait_until_held()
    disk.hold.unlink()
    for total in (101, 102):
        tell(job, "steps(1)")
        disk.wait_for_total(steps_of, total)
    job.communicate("steps(3); os.kill(os.getpid(), 9)\n")
    assert disk.check()["steps"] == 105


@pytest.mark.parametrize("syncs", [5, 50000], ids=["with stacks", "in the tail"])
def test_the_last_records_of_a_job_that_hangs_are_written(long_run, disk, syncs):
    disk.start(long_run, "endless=1", f"syncs={syncs}", "hold=1")
    disk.wait_for_total(lambda report: report["totals"]["syncs"], syncs)


def test_a_backlog_has_a_limit_and_what_is_lost_is_no_pass(long_run, disk):
    disk.hold.touch()
    command = [long_run, "steps=40000", "syncs=100", "hold=40000", "status=5"]
    job = disk.start(*command, STALLTRACE_MAX_SIZE="1G")
    job.stdout.readline()
    status = Path(f"/proc/{job.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 64 << 10  # of 140 MB of records
    disk.hold.unlink()
    output, errors = job.communicate("\n")
    assert (job.returncode, output, errors.count("\n")) == (5, "done\n", 1)
    assert "fell 32 MB behind. Recording stops here" in errors
    report = disk.check()
    assert report["verdict"] == "inconclusive" and 5000 < report["steps"] < 40000
    assert "the file system fell 32 MB behind" in notices(report)["lost-counts"]


def test_a_disk_that_never_answers_lets_the_job_end(disk):
    endings = {
        "raise SystemExit(5)": "did not answer in 10 seconds",
        "os._exit(5)": "",
        "os.execvp('sh', ['sh', '-c', 'exit 5'])": "",
    }
    jobs = [disk.start_interactive() for _ in endings]
    for job in jobs:
        tell(job, "steps(5)")
    eventually(lambda: len(list(disk.out.glob("*.trace"))) == len(jobs))
    disk.hold.touch()
    for job, ending in zip(jobs, endings, strict=True):
        print("steps(5);", ending, file=job.stdin, flush=True)
    for job, warning in zip(jobs, endings.values(), strict=True):
        assert warning in job.communicate(timeout=100)[1] and job.returncode == 5
    assert disk.check()["verdict"] == "inconclusive" and disk.threads() == {WRITER}


@pytest.mark.parametrize("kernel", [{}, {"DISK_KERNEL": "old"}], ids=["new", "old"])
def test_a_job_may_take_every_descriptor_in_the_middle_of_a_write(disk, kernel):
    own = disk.folder / "own"
    job = disk.start_interactive(**kernel)
    tell(job, "steps(5)")
    disk.wait_for_total(steps_of, 5)
    disk.hold.touch()
    tell(job, "steps(5)")
    disk.wait_until_held()
    take_every_descriptor(job, own)
    disk.hold.unlink()
    disk.wait_for_total(steps_of, 10)
    print("os.close(1); input()", file=job.stdin, flush=True)
    assert job.stdout.read() == "" and job.poll() is None  # the writer has no copy of the pipe
    assert own.read_bytes() == b""


def test_where_descriptors_must_be_shared_the_trace_is_opened_again(disk):
    own = disk.folder / "own"
    job = disk.start_interactive(DISK_KERNEL="confined")
    tell(job, "steps(5)")
    disk.wait_for_total(steps_of, 5)
    assert Path(f"/proc/{job.pid}/fd/200").resolve().suffix == ".trace"
    take_every_descriptor(job, own)
    job.communicate("steps(5)\n")
    report = disk.check()
    assert (report["complete"], report["steps"], own.read_bytes()) == (True, 10, b"")


def test_a_job_that_can_have_no_thread_writes_for_itself(long_run, disk):
    # No thread's stack of this size can be mapped.
    script = 'ulimit -s 100000000 && ulimit -v 8000000 && exec "$@"'
    job = disk.start("sh", "-c", script, "sh", long_run, "steps=30")
    assert job.communicate() == ("done\n", "") and disk.threads() == {"long_run"}
    report = disk.check()
    assert (report["complete"], report["steps"]) == (True, 30)
