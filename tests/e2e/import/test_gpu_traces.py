"""Profiles from real A100s: the public test data of Holistic Trace Analysis (HTA)."""

import json
import struct
import sys
from collections import Counter

import pytest

from harness import PROGRAMS, ROOT, alarms, execute, findings_of, notices, stalltrace
from profiles import import_files
from trace_reader import RECORD_EVENT, records

TRACES = ROOT.parent / "shared" / "gpu-traces"
pytestmark = [
    pytest.mark.timed_findings,
    pytest.mark.skipif(not TRACES.is_dir(), reason=f"there are no GPU traces in {TRACES}"),
]

COPY_H2D, SYNC_DEVICE, SYNC_EVENT = 1, 7, 8
ASYNC, PAGEABLE = 1, 2

# Steps, blocking uploads and downloads, pinned uploads, event syncs and device syncs, as a separate
# script counted them for that folder's README.
COUNTS = {
    "rank0-of-16": (5, 45, 30, 35, 0, 1),
    "alexnet": (0, 16, 0, 0, 0, 5),
    "event-sync": (1, 0, 1, 0, 1, 1),
    "ddp": (3, 0, 0, 0, 24, 1),
    "triton": (1, 0, 0, 0, 0, 1),
}


def path_of(name):
    return TRACES / f"{name}-a100.json.gz"


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return {name: import_files(tmp_path_factory.mktemp(name), path_of(name)) for name in COUNTS}


@pytest.fixture(scope="module")
def reports(recordings):
    return {name: recording.json() for name, recording in recordings.items()}


@pytest.mark.parametrize("name", COUNTS)
def test_counts_are_those_of_a_separate_script(name, recordings, reports):
    (path,) = recordings[name].directory.glob("*.trace")
    events = [
        struct.unpack_from("<8xHH", row[1]) for row in records(path) if row[0] == RECORD_EVENT
    ]
    kinds = Counter(kind for kind, _ in events)
    uploads = Counter(flags for kind, flags in events if kind == COPY_H2D)
    blocking = [
        sum(finding["count"] for finding in findings_of(reports[name], rule))
        for rule in ("sync-h2d-copy", "sync-d2h-copy")
    ]
    found = reports[name]["steps"], *blocking, uploads[ASYNC], kinds[SYNC_EVENT], kinds[SYNC_DEVICE]
    assert found == COUNTS[name]
    assert uploads[ASYNC | PAGEABLE] == blocking[0]


def test_ddp_is_clean_though_it_times_itself(reports):
    report = reports["ddp"]
    assert (report["verdict"], report["findings"]) == ("pass", [])
    rows = {(row["operation"], row["group_size"]): row["calls"] for row in report["collectives"]}
    assert rows == {("all-reduce", 2): 15 / 3, ("broadcast", 2): 6 / 3}
    assert report["categories"]["UNKNOWN"]["launches"] == 0


def test_the_costliest_wait_of_a_recommender_is_named(reports):
    report = reports["rank0-of-16"]
    assert report["per_step"]["syncs"] == 15
    # The GPU begins 160 ms behind. Steps of 216 ms must not be given that time too.
    (device,) = report["gpu_times"]["devices"]
    assert device["busy_ms"] + device["idle_ms"] == pytest.approx(216, rel=0.02)
    assert all(finding["steps_fired"] == 5 for finding in report["findings"])
    waits = [finding for finding in alarms(report) if finding["gpu_idle"]]
    worst = max(waits, key=lambda finding: finding["gpu_idle"]["up_to_ms"])
    assert (worst["rule"], worst["function"]) == ("sync-d2h-copy", "## sparse_data_dist ##")
    assert worst["category"] == "UNKNOWN"


def test_a_report_names_absent_ranks_and_calls_no_range_a_file(recordings, reports):
    assert "ranks 1-15, of 16" in notices(reports["rank0-of-16"])["missing-rank"]
    page = stalltrace("report", recordings["rank0-of-16"].directory, "--format=markdown").stdout
    assert "At `## sparse_data_dist ##` (`annotation`)" in page
    assert recordings["alexnet"].text().splitlines()[2].startswith("Inconclusive: ")


def test_time_at_graphs_that_lack_their_kernels_is_not_blamed_on_the_host(recordings, reports):
    (device,) = reports["rank0-of-16"]["gpu_times"]["devices"]
    figures = [device[name] for name in ("starved_ms", "held_up_ms", "held_up_at_graphs_ms")]
    assert figures == pytest.approx([2.9, 137, 123], rel=0.02)
    by_category = sum(row["starved_ms"] for row in device["categories"].values())
    assert by_category == pytest.approx(device["starved_ms"])
    text = recordings["rank0-of-16"].text()
    assert "GPU idle 2.9 ms per step (1%), waiting for the host" in text
    assert "Another 137 ms (64%) has no record" in text and "123 ms is at CUDA graphs" in text
    baseline = json.loads(recordings["rank0-of-16"].baseline().read_text())
    assert baseline["per_step"]["gpu_idle_ms"] == 2.9


def test_real_clocks_are_left_alone_and_set_up_is_not_idle_time(reports):
    for report in reports.values():
        assert report["gpu_times"]["complete"] and "gpu-clock" not in notices(report)
    # 30 s pass before its first kernel, and the first to the last take 12.9 s.
    assert reports["alexnet"]["gpu_times"]["devices"][0]["idle_ms"] == pytest.approx(12930, abs=5)


def test_the_profilers_own_sync_is_no_finding(reports):
    explicit = {
        name: [(each["cuda_call"], each["count"]) for each in findings_of(report, "explicit-sync")]
        for name, report in reports.items()
    }
    assert {name: found for name, found in explicit.items() if found} == {
        "alexnet": [("cudaDeviceSynchronize", 2)] * 2,
        "event-sync": [("cudaEventSynchronize", 1)],
    }


@pytest.mark.long
def test_idle_time_agrees_with_holistic_trace_analysis(reports):
    install = 'source scripts/lib/common.sh && hta_packages "$0"'
    env = {"PYTHONPATH": execute("bash", "-c", install, sys.executable).stdout.strip()}
    paths = [path_of(name) for name in COUNTS]
    output = execute(sys.executable, PROGRAMS / "import/hta_idle.py", *paths, env=env).stdout
    theirs = json.loads(output.splitlines()[-1])
    for name, report in reports.items():
        (ours,) = report["gpu_times"]["windows"]
        for figure, value in theirs[str(path_of(name))].items():
            print(f"{name}: {figure} is {ours[figure]}, and by HTA {value}")
            assert ours[figure] == pytest.approx(value, rel=0.01), (name, figure)
