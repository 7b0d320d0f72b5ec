"""Counts that depend on how far the GPU lags must not change the gate's verdict."""

import json
import re
import sys

import pytest

from harness import (
    PACKAGES,
    PROGRAMS,
    ROOT,
    SETUPS,
    compile_c,
    execute,
    findings_of,
    line_of,
    linked_to,
    notices,
    real_cudart,
    record,
    stalltrace,
)
from mock_runtime import mock_runtime

POLLING = PROGRAMS / "recorder/polling.c"
LATE = "STALLTRACE_NULL_LATE_EVENTS"
NOT_READY, LAYERS = 600, 6


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("polling") / "polling"
    return compile_c(output, POLLING, *linked_to(real_cudart(13)))


@pytest.fixture
def poll(program, tmp_path_factory):
    def run(*ways, seed=""):
        return record(tmp_path_factory.mktemp("run"), program, *ways, env={LATE: seed})

    return run


def gate(before, now, *options):
    baseline = before.directory.with_name("baseline.json")
    stalltrace("baseline", before.directory, "-o", baseline)
    arguments = [now.directory, "--baseline", baseline, "--format=json", *options]
    result = stalltrace("check", *arguments, status=None)
    changes = json.loads(result.stdout)["gate"]["changes"]
    return result.returncode, {(change["rule"], change["outcome"]) for change in changes}


@pytest.mark.parametrize("seed", ["", "off", 1, 2])
def test_a_sync_completes_its_event_and_all_before_it(poll, seed):
    assert poll("order", seed=seed).result.stdout == (
        f"earlier 0, awaited 0, later {NOT_READY}, stream {NOT_READY}, last error 0, drained 0"
    )


def test_the_seed_decides_how_late(poll):
    first, again, *others = (poll("throttle", seed=s).result.stdout for s in (1, 1, 2, 3, 4))
    assert first == again and len({first, *others}) > 2


def test_back_pressure_is_a_note_that_comes_and_goes_freely(poll):
    prompt, late = poll("throttle"), poll("throttle", seed=1)
    report = late.json()
    (finding,) = report["findings"]
    assert (finding["rule"], finding["severity"]) == ("explicit-sync", "note")
    assert finding["line"] == line_of(POLLING, "/* throttle */")
    assert "how far the GPU is behind" in finding["message"]
    assert report["totals"]["polled_syncs"] == report["totals"]["syncs"] > 0
    assert prompt.json()["findings"] == [] and "failed-calls" not in notices(report)
    assert gate(prompt, late) == gate(late, prompt) == (0, {("polled_syncs", "shown")})


def test_only_its_own_budget_gates_a_polled_sync(poll, tmp_path):
    late = poll("throttle", seed=1)
    for measure, status in ("syncs", 0), ("polled_syncs", 1):
        (tmp_path / "config").write_text(f"budget {measure} 0\n")
        stalltrace("check", late.directory, "--config", tmp_path / "config", status=status)


@pytest.mark.parametrize("seed", ["", 1])
@pytest.mark.parametrize("way", ["always", "stale", "other", "regardless"])
def test_any_other_sync_gates_whatever_was_asked_before_it(poll, way, seed):
    run = poll(way, seed=seed)
    (finding,) = [f for f in run.json()["findings"] if f["severity"] == "warning"]
    assert (finding["line"], finding["per_step"]) == (line_of(POLLING, "unconditional"), LAYERS)
    status, changes = gate(poll(), run)
    assert status == 1 and {("explicit-sync", "regressed"), ("stalls", "regressed")} <= changes


def test_a_sync_after_either_answer_looks_the_same(poll):
    assert gate(poll("regardless", seed=1), poll("regardless")) == (0, set())


def test_a_polled_sync_that_stops_does_not_lengthen_warm_up(poll):
    report = poll("throttle", "settles", seed=1).json()
    assert report["totals"]["polled_syncs"] > 0 and report["steady_steps"] == 12


@pytest.mark.parametrize("way", ["stream", "spin"])
def test_a_wait_that_asks_first_counts_alike_however_late_the_gpu_is(poll, way):
    prompt, late = poll(way), poll(way, seed=1)
    (finding,) = prompt.json()["findings"]
    assert (finding["line"], finding["per_step"]) == (line_of(POLLING, f"/* {way} */"), LAYERS)
    assert finding["severity"] == "warning" and gate(prompt, late) == (0, set())


@pytest.mark.parametrize("cuda", [12, 13])
def test_queries_reach_a_runtime_that_is_not_the_null_device(tmp_path, cuda):
    library = mock_runtime(tmp_path, cuda)
    program = compile_c(tmp_path / "polling", POLLING, *linked_to(library), cuda=cuda)
    recording = record(tmp_path, program, "throttle", null_device=False)
    report = recording.json()
    assert recording.result.stdout == execute(program, "throttle").stdout
    assert set(recording.result.stdout.split()) == {f"{NOT_READY}/18"}  # and the runtime's errno
    assert (report["per_step"]["polled_syncs"], report["verdict"]) == (LAYERS, "pass")


def test_a_cache_that_waits_for_the_gpu_is_a_note_and_a_leak_is_not(tmp_path):
    report = SETUPS["null"].record(tmp_path, PROGRAMS / "gate/late_caches.py").json()
    findings = findings_of(report, "allocator-churn")
    assert {
        f["cuda_call"]: (f["severity"], "how far the GPU is behind" in f["message"])
        for f in findings
    } == {"cudaMalloc": ("warning", False), "cudaHostAlloc": ("note", True)}


def test_the_flake_check_finds_no_false_alarm():
    script = [sys.executable, ROOT / "scripts" / "checks" / "flake-check", SETUPS["null"].python]
    options = ["--packages", PACKAGES, "--jobs", "zero3", "--runs=1"]
    table = execute(*script, *options, env={"PYTHONPATH": SETUPS["null"].extras}).stdout
    polled = re.search(r"^zero3 +1 +1 +0 +0 +(\d+) to", table, re.MULTILINE)
    assert polled and int(polled[1]) > 0, table
