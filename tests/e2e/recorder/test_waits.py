"""Each way to wait for the GPU, on real PyTorch, against tests/programs/recorder/waits.py."""

import functools
import json
import re

import pytest

from harness import PROGRAMS, ROOT, TORCH, alarms, changes, findings_of, notices, record

PROGRAM = PROGRAMS / "recorder/waits.py"
OLD_BASELINE = ROOT / "tests" / "traces" / "waits-baseline-v1.json"
EXPANDABLE = "expandable_segments:True"
# The way, and then its rule, kind of wait, syncs a step and words of its message.
WAITS = [
    ("pageable_download", "pageable-async-copy", "pageable-download", 3, "blocks after all"),
    ("spin", "explicit-sync", "query-loop", 1, "asks again and again"),
    ("spin_on_stream", "explicit-sync", "query-loop", 1, "asks again and again"),
    ("spin_on_many", "explicit-sync", "query-loop", 1, "asks again and again"),
    ("spin_on_too_many_to_keep", "explicit-sync", "query-loop", 1, "asks again and again"),
    ("spin_after_a_check", "explicit-sync", "query-loop", 1, "asks again and again"),
    ("spin_beside_a_busy_cache", "explicit-sync", "query-loop", 1, "asks again and again"),
    ("spin_on_work", "explicit-sync", "query-loop", 1, "until a collective has finished"),
    ("ask_then_wait", "explicit-sync", "event", 1, "waits for an event"),
    ("wait_if_busy", "explicit-sync", "stream", 1, "waits for a stream"),
    ("empty_cache", "allocator-churn", "free", 1, "gives memory back"),
    ("barrier", "explicit-sync", "stream", 1, "A barrier"),
    ("wait_with_timeout", "explicit-sync", "query-loop", 1, "until a collective has finished"),
]
NEAR_MISSES = [
    "pinned_download",
    "ask_and_go_on",
    "callbacks_that_check",
    "busy_caches",
    "collective",
]


def line_of(comment):
    lines = PROGRAM.read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"  # {comment}")]
    return number


def gating_syncs(report):
    return report["per_step"]["syncs"] - report["per_step"]["polled_syncs"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    @functools.cache
    def recorded(*ways, build="newest", **env):
        return record(tmp_path_factory.mktemp("run"), TORCH[build], PROGRAM, *ways, env=env)

    return recorded


@pytest.mark.parametrize("build", ["newest", pytest.param("oldest", marks=pytest.mark.long)])
@pytest.mark.parametrize(
    ("way", "rule", "kind", "syncs", "words"), WAITS, ids=[w[0] for w in WAITS]
)
def test_a_new_wait_is_named_and_fails_the_gate(run, build, way, rule, kind, syncs, words):
    report = run(way, build=build).gate(run(build=build).baseline())
    (finding,) = report["findings"]
    assert (finding["rule"], finding["severity"]) == (rule, "warning")
    assert (finding["line"], finding["wait"]["kind"]) == (line_of(way), kind)
    assert words in finding["message"] and finding["wait"]["after_work"]
    assert gating_syncs(report) == report["per_step"]["stalls"] == syncs
    assert {rule, "stalls"} <= set(changes(report))
    is_collective = way in ("barrier", "wait_with_timeout", "spin_on_work")
    assert report["categories"]["NET"]["syncs"] == is_collective


def test_a_blocking_wait_is_a_stall_that_its_setting_stands_for(run):
    report = run("blocking_wait").gate(run(build="newest").baseline())
    (finding,) = report["findings"]
    assert (finding["rule"], finding["per_step"]) == ("costly-setting", 1)
    assert f"waits.py:{line_of('blocking_wait')}" in finding["message"]
    assert report["per_step"]["stalls"] == report["categories"]["NET"]["syncs"] == 1
    assert "costly-setting" in changes(report)


@pytest.mark.parametrize("late", ["", "1"])
def test_near_misses_are_no_waits(run, any_torch, late):
    build = next(name for name, python in TORCH.items() if python == any_torch)
    report = run(*NEAR_MISSES, "small_upload", build=build, STALLTRACE_NULL_LATE_EVENTS=late).json()
    assert report["per_step"]["syncs"] == 0 and alarms(report) == []
    assert [finding for finding in report["findings"] if finding["wait"]] == []


def test_a_cache_that_now_and_then_finds_its_block_in_use_is_no_churn(run):
    report = run("rarely_busy_cache").json()
    assert report["totals"]["pinned_allocs"] == run().json()["totals"]["pinned_allocs"] + 4
    assert findings_of(report, "allocator-churn") == []


@pytest.mark.parametrize("way", ["late_timer", "timer_after_slow_loading"])
def test_a_timer_can_be_read_later_with_no_sync(run, way):
    assert run(way).json()["per_step"]["syncs"] == 0


def test_waiting_for_an_older_event_of_the_same_line_only_limits_the_lead(run):
    report = run("back_pressure").json()
    assert report["totals"]["polled_syncs"] > 0 and gating_syncs(report) == 0
    assert alarms(report) == []


def test_a_wait_has_its_thread_and_its_stream(run):
    recording = run("spin", "spin_on_stream", "thread_on_own_stream")
    waits = {f["line"]: f["wait"] for f in recording.json()["findings"]}
    default, side, thread = (
        waits[line_of(name)] for name in ("spin", "spin_on_stream", "the thread's download")
    )
    assert default["stream"] == "default" and re.fullmatch("0x[0-9a-f]+", side["stream"])
    assert thread["stream"] == side["stream"]
    assert [wait["thread"] for wait in (default, side, thread)] == ["main", "main", "other"]


def test_a_loop_counts_even_when_its_first_query_finds_the_gpu_done(run):
    findings = run("spin_that_is_often_done").json()["findings"]
    (loop,) = [f for f in findings if f["line"] == line_of("spin_that_is_often_done")]
    assert (loop["per_step"], loop["steps_fired"]) == (1, 14)


def test_a_second_read_is_a_sync_and_no_stall(run):
    report = run("two_reads").json()
    after_work = {f["line"]: f["wait"]["after_work"] for f in report["findings"]}
    assert after_work == {line_of("first read"): True, line_of("second read"): False}
    assert (report["per_step"]["syncs"], report["per_step"]["stalls"]) == (2, 1)


def test_a_rare_empty_cache_is_a_note_that_fails_the_gate(run):
    report = run("rare_empty_cache").gate(run().baseline())
    (finding,) = report["findings"]
    assert (finding["severity"], finding["line"]) == ("note", line_of("rare_empty_cache"))
    assert "allocator-churn" in changes(report)


def test_a_rare_empty_cache_passes_against_a_run_that_had_only_one(run):
    short, long = (run(f"--steps={steps}", "rare_empty_cache") for steps in (12, 30))
    assert long.gate(short.baseline())["verdict"] == "pass"


def test_expandable_segments_are_seen_and_their_sync_is_part_of_the_churn(run):
    report = run("empty_cache", PYTORCH_CUDA_ALLOC_CONF=EXPANDABLE).json()
    (finding,) = report["findings"]
    assert (finding["rule"], finding["line"]) == ("allocator-churn", line_of("empty_cache"))
    assert (finding["cuda_call"], finding["wait"]["kind"]) == ("cuMemUnmap", "free")
    assert "expandable" not in finding["fix"]
    assert report["per_step"]["device_allocs"] > 0 and gating_syncs(report) == 1


def test_a_thread_on_its_own_stream_holds_up_nobody(run):
    report = run("thread_on_own_stream").gate(run().baseline())
    assert alarms(report) == [] and all(f["wait"]["background"] for f in report["findings"])
    assert report["per_step"]["syncs"] == 0 and report["per_step"]["background_syncs"] >= 1
    assert not {"syncs", "sync-d2h-copy", "explicit-sync"} & set(changes(report))


def test_a_thread_on_the_training_stream_is_no_background(run):
    report = run("thread_on_training_stream").gate(run().baseline())
    assert {"stalls", "sync-d2h-copy"} <= set(changes(report))
    assert report["per_step"]["background_syncs"] == 0


def test_only_pageable_memory_gets_the_advice_to_pin_it(run):
    findings = {f["line"]: f for f in run("pageable_upload", "pinned_upload").json()["findings"]}
    pageable, pinned = (findings[line_of(f"{sort}_upload")] for sort in ("pageable", "pinned"))
    assert "pageable" in pageable["message"] and "pin it" in pageable["fix"]
    assert "pinned" in pinned["message"] and "pin" not in pinned["fix"]


def test_an_object_collective_is_one_finding(run):
    report = run("objects").json()
    (finding,) = report["findings"]
    assert (finding["severity"], finding["line"]) == ("warning", line_of("objects"))
    assert "pickled" in finding["message"] and "gloo" in finding["fix"]
    assert finding["per_step"] == report["per_step"]["syncs"] > 2


def test_the_same_wait_by_another_operation_passes_and_one_more_does_not(run):
    baseline = run("read_by_item").baseline()
    assert run("read_by_float").gate(baseline)["verdict"] == "pass"
    assert "sync-d2h-copy" in changes(run("read_by_item", "read_by_float").gate(baseline))


def test_a_graver_wait_in_the_place_of_a_light_one_fails(run):
    assert "explicit-sync" in changes(run("wait_heavily").gate(run("wait_lightly").baseline()))


def test_a_baseline_of_the_first_release_only_shows_the_waits_that_it_could_not_see(run, tmp_path):
    ways = ["pageable_download", "wait_if_busy", "spin", "barrier", "objects"]
    # Only syncs are compared, since other counts change with PyTorch.
    baseline = json.loads(OLD_BASELINE.read_text())
    baseline["per_step"] = {"syncs": baseline["per_step"]["syncs"]}
    path = tmp_path / "baseline.json"
    path.write_text(json.dumps(baseline))
    report = run(*ways).gate(path)
    assert report["verdict"] == "pass" and "older-baseline" in notices(report)
    assert report["gate"]["update_command"].startswith("stalltrace baseline")
    assert {"pageable-async-copy", "explicit-sync", "syncs"} <= set(changes(report, "shown"))
    assert set(changes(run(*ways, "two_reads").gate(path))) == {"sync-d2h-copy"}
    assert "explicit-sync" in changes(run(*ways, "collective_then_sync").gate(path))
