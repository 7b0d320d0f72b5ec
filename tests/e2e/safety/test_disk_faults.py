"""Whatever happens to the trace, the job gets one warning, and keeps its output and its status."""

import json
import os
import resource
import shutil
import subprocess

import pytest

from harness import PROGRAMS, STALLTRACE, Recording, compile_c, execute, notices
from long_runs import preload, start

JOB = ["steps=3000", "syncs=10", "status=5"]


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """The variables that bring a fault of tests/programs/safety/disk_faults.c about."""
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    compile_c(library, "-shared", "-fPIC", PROGRAMS / "safety/disk_faults.c")
    return lambda fault: {"LD_PRELOAD": f"{library}:{preload()}", "FAULT": fault}


def check_one_warning(job, cause):
    output, errors = job.communicate("\n")
    assert (job.returncode, output) == (5, "done\n")
    assert errors.count("\n") == 1 and f"{cause}. Recording stops here" in errors


def test_a_full_disk(long_run, faulty, tmp_path):
    job = start(long_run, *JOB, out=tmp_path, env=faulty("full"))
    check_one_warning(job, "No space left on device")
    report = Recording(tmp_path, None).gate()
    assert (report["verdict"], report["complete"]) == ("inconclusive", False)
    assert report["steps"] > 20


@pytest.mark.parametrize(
    ("options", "cause"),
    [("size=64k", "No space left on device"), ("ro", "Read-only file system")],
)
def test_a_real_file_system_that_is_full_or_read_only(long_run, tmp_path, options, cause):
    script = f'mount -t tmpfs -o {options} none "$0" && LD_PRELOAD=$1 && shift && exec "$@"'
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    if not shutil.which("unshare") or execute(*inside, "", "true", status=None).returncode:
        pytest.skip("a mount namespace is not permitted here")
    job = start(*inside, preload(), long_run, *JOB, out=tmp_path, env={"LD_PRELOAD": ""})
    check_one_warning(job, cause)


def test_a_folder_that_refuses_files(long_run, faulty, tmp_path):
    job = start(long_run, *JOB, out=tmp_path, env=faulty("read-only"))
    check_one_warning(job, "Permission denied")


@pytest.mark.parametrize("step", [10, 2900], ids=["with stacks", "in the tail"])
@pytest.mark.parametrize("cause", ["it was deleted", "something else truncated it"])
def test_a_trace_that_is_taken_away(long_run, tmp_path, step, cause):
    job = start(long_run, *JOB, f"hold={step}", out=tmp_path / "out")
    job.stdout.readline()
    (trace,) = tmp_path.glob("out/*.trace")
    if "deleted" in cause:
        shutil.rmtree(trace.parent)
    else:
        os.truncate(trace, 1000)
    check_one_warning(job, cause)
    assert [path.stat().st_size for path in tmp_path.glob("out/*")] in ([], [1000])


def test_a_file_system_with_no_mappings_and_no_renaming_costs_nothing(long_run, faulty, tmp_path):
    env = faulty("plain")
    assert start(long_run, *JOB, out=tmp_path, env=env).communicate() == ("done\n", "")
    assert [path.suffix for path in tmp_path.iterdir()] == [".trace"]
    env["LD_PRELOAD"] = env["LD_PRELOAD"].partition(":")[0]
    report = json.loads(execute(STALLTRACE, "report", tmp_path, "--format=json", env=env).stdout)
    assert (report["complete"], report["steps"]) == (True, 3000)


@pytest.mark.parametrize(("write", "traces"), [(1, 0), (2, 1)])
def test_a_kill_inside_the_first_writes_leaves_no_trace_that_does_not_open(
    long_run, faulty, tmp_path, write, traces
):
    job = start(long_run, out=tmp_path, env=faulty(f"kill {write}"))
    job.communicate()
    assert (job.returncode, len(list(tmp_path.glob("*.trace")))) == (-9, traces)
    if traces:
        report = Recording(tmp_path, None).gate()
        assert report["verdict"] == "inconclusive" and not report["complete"]
        assert "unreadable-trace" not in notices(report)


@pytest.mark.parametrize("through_run", [False, True])
@pytest.mark.parametrize("stderr", ["closed", "a broken pipe", "a file at its limit"])
def test_a_warning_that_cannot_be_given_does_no_harm(long_run, tmp_path, stderr, through_run):
    def prepare():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        if stderr == "closed":
            os.close(2)
        elif stderr == "a broken pipe":
            reader, writer = os.pipe()
            os.dup2(writer, 2)
            os.close(reader)
        else:
            os.dup2(os.open(tmp_path / "log", os.O_WRONLY | os.O_APPEND), 2)

    (tmp_path / "log").write_bytes(bytes(8192))
    launcher = [STALLTRACE, "run", "--null-device"] if through_run else []
    options = {"env": {"LD_PRELOAD": ""} if through_run else {}, "stderr": subprocess.DEVNULL}
    job = start(*launcher, long_run, *JOB, out=tmp_path, preexec_fn=prepare, **options)
    assert (job.communicate()[0], job.returncode) == ("done\n", 5)
    assert Recording(tmp_path, None).json()["steps"] > 3
