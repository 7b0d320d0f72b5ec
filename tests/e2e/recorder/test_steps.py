import pytest

from harness import LOOPBACK, PROGRAMS, TORCH, alarms, notices, record

LOOPS = PROGRAMS / "recorder/loops.py"


def explicit_syncs(report):
    (finding,) = alarms(report)
    assert (finding["rule"], finding["steps_fired"]) == ("explicit-sync", report["steady_steps"])
    return finding["per_step"]


@pytest.mark.parametrize(
    ("loop", "syncs", "merged"),
    [
        ("accumulation", 3, 0),
        ("several_optimizers", 1, 0),
        ("wrapped_optimizer", 1, 0),
        ("closure", 1, 0),
        ("optimizer_in_backward", 1, 0),
        ("reentrant_checkpoint", 1, 0),
        ("skipped_update", 1, 1),
        ("no_backward", 1, 0),
        ("failed_backward", 1, 0),
        ("api", 2, 0),
    ],
)
def test_steps_are_found(torch, tmp_path, loop, syncs, merged):
    report = record(tmp_path, torch, LOOPS, loop).json()
    assert (report["steps"], report["merged_steps"], report["notices"]) == (14, merged, [])
    assert explicit_syncs(report) == syncs
    assert report["categories"]["FORWARD"]["tensor_allocs"] > 0


@pytest.mark.parametrize("name", ["answer", "loops.py:CachingServer.answer", "one request"])
def test_step_at_names_a_function_or_a_range(torch, tmp_path, name):
    report = record(tmp_path, torch, LOOPS, "inference", options=["--step-at", name]).json()
    assert (report["steps"], report["step_source"], explicit_syncs(report)) == (14, "named", 1)


def test_step_at_that_matches_nothing_is_inconclusive(tmp_path):
    options = ["--step-at", "other.py:answer"]
    recording = record(tmp_path, TORCH["oldest"], LOOPS, "inference", options=options)
    assert "matched no Python function" in notices(recording.json())["step-at"]
    assert recording.check() == 3


def test_ddps_sampled_timers_are_no_finding(any_torch, tmp_path):
    report = record(tmp_path, any_torch, LOOPS, "ddp", env=LOOPBACK).json()
    stacks = [frame["function"] for finding in report["findings"] for frame in finding["stack"]]
    assert not any(function.startswith("c10d::Logger::") for function in stacks)
    assert report["totals"]["syncs"] >= 14 * report["per_step"]["syncs"] + 8 * 9
    assert explicit_syncs(report) == 1
    assert report["categories"]["NET"]["d2h_copies"] == 1


def test_captured_calls_are_counted_at_each_replay_and_only_then(torch, tmp_path):
    report = record(tmp_path, torch, LOOPS, "graph").json()
    assert report["per_step"]["launches"] == 50
    assert 0 <= report["totals"]["launches"] - 50 * report["steps"] < 50
