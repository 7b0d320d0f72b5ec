"""What a job does to its own process comes out the same with the recorder, and is recorded right.

The runtime is a mock, so nothing but the recorder stands between the job and its libraries.
"""

import re
import sys

import pytest

import trace_reader
from harness import (
    PACKAGES,
    PROGRAMS,
    RECORDER,
    Recording,
    compile_c,
    execute,
    linked_to,
    notices,
)
from mock_runtime import mock_runtime
from mock_torch import mock_torch

SOURCES = sorted(PROGRAMS.glob("safety/stress/*.c"))
SYNC_DEVICE = 7


def syncs_printed(result):
    """The number of syncs that each process says it made, by process id, unless that is 0."""
    printed = re.findall(r"^syncs (\d+) ([1-9]\d*)$", result.stderr, re.M)
    return {int(pid): int(count) for pid, count in printed}


def syncs_recorded(directory):
    counts = {}
    for path in directory.glob("*.trace"):
        events = trace_reader.events(path)
        counts[int(path.name.split("-")[-2])] = sum(event.kind == SYNC_DEVICE for event in events)
    return counts


def both_ways(directory, *command, env=None, status=0, counted=True, is_first=True):
    """Runs it with and without the recorder, and compares."""
    env = env or {}
    plain = execute(*command, env=env, status=status)
    preload = ":".join([str(RECORDER), str(env.get("LD_PRELOAD", ""))][:: 1 if is_first else -1])
    recorder = {"LD_PRELOAD": preload, "STALLTRACE_OUT": directory, "STALLTRACE_DETAIL": "all"}
    result = execute(*command, env=env | recorder, status=status)
    assert result.stdout == plain.stdout
    assert re.sub(r"\d+", "", result.stderr) == re.sub(r"\d+", "", plain.stderr)
    assert not counted or syncs_recorded(directory) == syncs_printed(result) != {}
    return Recording(directory, result)


def frames(finding):
    return [frame["function"] for frame in finding["stack"]]


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    return mock_runtime(tmp_path_factory.mktemp("runtime"), 13)


@pytest.fixture(scope="module")
def program(runtime):
    arguments = [*SOURCES, "-pthread", "-rdynamic", "-ldl", *linked_to(runtime)]
    return compile_c(runtime.with_name("stress"), *arguments)


@pytest.fixture(scope="module")
def plugin(runtime):
    arguments = ["-shared", "-fPIC", PROGRAMS / "recorder/callback.c", *linked_to(runtime)]
    return compile_c(runtime.with_name("callback.so"), *arguments)


@pytest.mark.parametrize(
    "name",
    [
        "descriptors",
        "forks",
        "unloads",
        "many_threads",
        "signals",
        "cancel",
        "jumps",
        "loader_errors",
        "subprocesses",
        "namespaces",
        "main_thread_exits",
        "waits_for_a_signal",
        "closes_a_pipe",
        "fails_to_exec_after_exit",
    ],
)
def test_the_job_is_unchanged_and_its_recording_complete(program, plugin, tmp_path, name):
    report = both_ways(tmp_path, program, name, plugin).json()
    assert report["complete"], report["notices"]


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_forks_beside_another_allocator(program, plugin, tmp_path, allocator, is_first):
    both_ways(tmp_path, program, "forks", plugin, env={"LD_PRELOAD": allocator}, is_first=is_first)


def test_1500_threads_are_counted_in_flat_memory(program, tmp_path):
    report = both_ways(tmp_path, program, "churn").json()
    assert (report["per_step"]["syncs"], report["per_step"]["host_allocs"]) == (100, 100 * 100)


@pytest.mark.parametrize("name", ["own_stacks", "raised_stack_limit", "recursion"])
def test_no_stack_is_taken_where_it_might_not_fit(program, tmp_path, name):
    # With no randomisation, where that is allowed, other stacks lie close below the main one.
    close = (
        ["setarch", "-R"] if execute("setarch", "-R", "true", status=None).returncode == 0 else []
    )
    report = both_ways(tmp_path, *close, program, name).json()
    assert "48 KB" in notices(report)["no-native-stacks"]


def test_exit_in_a_signal_handler_never_waits_for_the_recorder(program, tmp_path):
    recording = both_ways(tmp_path, program, "exits_in_handlers", counted=False)
    assert recording.result.stdout.split() == [str(10 << 8)] * 20
    assert len(syncs_recorded(tmp_path)) == 20


def test_exit_gives_up_on_a_lock_that_another_thread_keeps(program, tmp_path):
    assert both_ways(tmp_path, program, "exit_past_a_stuck_thread").json()["steps"] == 1


def test_every_kind_of_exec_keeps_the_trace_and_ends_it(program, tmp_path):
    recording = both_ways(tmp_path, program, "execs")
    assert list(syncs_printed(recording.result).values()) == [2] * 8
    assert recording.result.stdout.count("a b given") == 4
    assert recording.json()["complete"]


def test_an_exec_that_fails_does_not_end_the_trace(program, tmp_path):
    report = both_ways(tmp_path, program, "killed_after_a_failed_exec", status=-9).json()
    assert "killed" in notices(report)["unfinished-trace"]


def test_a_warning_that_nobody_reads_raises_no_signal(program):
    env = {"LD_PRELOAD": RECORDER, "STALLTRACE_OUT": "/dev/null/traces"}
    assert "Not a directory" in execute(program, "recursion", env=env).stderr
    execute(program, "nobody_reads_errors", env=env, status=0)


@pytest.fixture(scope="module")
def in_python(runtime):
    library = mock_torch(runtime.parent)
    env = {"LD_PRELOAD": runtime, "PYTHONPATH": PACKAGES / "neighbours" / "site-packages"}

    def run(directory, python, name, *arguments, **options):
        script = PROGRAMS / "safety/stress.py"
        return both_ways(directory, python, script, name, library, *arguments, env=env, **options)

    return run


def test_deep_recursion_in_a_traced_hook_reaches_the_same_depth(in_python, python, tmp_path):
    report = in_python(tmp_path, python, "recursion").json()
    assert report["per_step"]["syncs"] == 3


def test_daemon_threads_outlive_the_interpreter(in_python, python, tmp_path):
    report = in_python(tmp_path, python, "shutdown", counted=False).json()
    assert report["steps"] == 2 and "unfinished-trace" not in notices(report)


def test_python_has_no_thread_to_warn_of_when_it_forks(in_python, python, tmp_path):
    recording = in_python(tmp_path, python, "forks_alone")
    assert recording.result.stdout == "[]\n" and recording.json()["steps"] == 20


@pytest.mark.parametrize("name", ["lists_libraries", "execs_while_listing"])
def test_a_thread_that_has_the_loaders_lock_may_wait_for_the_gil(in_python, tmp_path, name):
    report = in_python(tmp_path, sys.executable, name).json()
    assert (report["steps"], report["per_step"]["syncs"]) == (12, 2)
    assert "no-native-stacks" not in notices(report)


def test_a_library_may_be_unloaded_past_the_recorder(in_python, runtime, plugin, tmp_path):
    source = ["-shared", "-fPIC", "-DPADDING=4000000", PROGRAMS / "recorder/callback.c"]
    large = compile_c(tmp_path / "large.so", *source, *linked_to(runtime))
    recording = in_python(tmp_path / "out", sys.executable, "unloads_unseen", large, plugin)
    assert recording.json()["totals"]["syncs"] == 2


def test_a_greenlets_stack_ends_where_it_began(in_python, tmp_path):
    report = in_python(tmp_path, sys.executable, "greenlets").json()
    assert report["per_step"]["syncs"] == 50
    # The only frame outside the body is greenlet's own entry point.
    assert {frames(finding)[-2] for finding in report["findings"]} == {"greenlets.<locals>.body"}


def test_greenlets_that_switch_in_hooks_leave_no_hook_open(in_python, tmp_path):
    report = in_python(tmp_path, sys.executable, "greenlets_in_hooks").json()
    (finding,) = report["findings"]
    assert (finding["per_step"], finding["severity"]) == (20, "warning")
    assert not finding.get("hook")
