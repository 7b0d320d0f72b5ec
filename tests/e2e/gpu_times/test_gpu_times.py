"""GPU times in reports and the gate. tests/unit/test_gpu_prices.c checks the prices themselves."""

import json

import pytest

import simulated_gpu
from harness import ROOT, Recording, stalltrace
from timed_trace import timed_job


@pytest.fixture
def job(tmp_path):
    return timed_job(tmp_path / "job", 2)


def test_the_json_report_has_the_loops_known_times(job):
    report = job.json()
    times, (finding,) = report["gpu_times"], report["findings"]
    (device,) = times["devices"]
    assert (times["source"], times["watched_steps"], times["complete"]) == ("cupti", 4, True)
    assert device.pop("categories")["NET"] == {"busy_ms": 1, "starved_ms": 2}
    assert device == {
        "device": 0,
        "busy_ms": 8,
        "idle_ms": 2,
        "idle_share": 0.2,
        "starved_ms": 2,
        "starved_share": 0.2,
        "held_up_ms": 0,
        "held_up_at_graphs_ms": 0,
        "communication_ms": 1,
        "work": 3,
        "unseen_work": 1,
    }
    assert [(row["step"], row["idle_ms"]) for row in times["steps"]] == [
        (n, 2) for n in range(6, 10)
    ]
    assert [(row["span_ms"], row["idle_ms"]) for row in times["windows"]] == [(40, 8)]
    price = {"up_to_ms": 2, "alone_ms": 2, "share": 0.2, "per_step": True, "rank": 0}
    assert (finding["gpu_idle"], finding["severity"]) == (price, "warning")
    assert (report["verdict"], report["per_step"]["launches"]) == ("pass", 0)


@pytest.mark.parametrize("format", ["text", "markdown", "junit", "sarif", "github"])
def test_every_format_gives_a_findings_price(job, format):
    text = stalltrace("check", job.directory, f"--format={format}").stdout
    assert "a fix gains up to 2 ms per step (20%)" in text.replace("\\", "").replace("%25", "%")


def test_a_job_of_ranks_says_whose_figures_it_shows(tmp_path):
    job = timed_job(tmp_path / "job", 2, 8, 0)
    text = job.text()
    assert (
        "GPU idle 8 ms per step (50%), waiting for the host; busy 8 ms, of which 1 ms with" in text
    )
    assert "The mean of 4 watched steps, on rank 1, the most idle of 3." in text
    assert "a fix gains up to 6 ms per step (38%) on rank 1\n" in text
    assert [row["idle_ms"] for row in job.json()["gpu_times"]["ranks"]] == [2, 8, 0]


def test_more_idle_time_is_shown_and_never_fails_the_gate(tmp_path, job):
    slower = timed_job(tmp_path / "slower", 20)
    diff = json.loads(stalltrace("diff", job.directory, slower.directory, "--format=json").stdout)
    for report in diff, slower.gate(job.baseline()):
        (change,) = [each for each in report["gate"]["changes"] if each["name"] == "gpu_idle_ms"]
        assert (change["before"], change["after"], change["outcome"]) == (2, 20, "shown")
        assert report["verdict"] == "pass"


def test_a_recording_gets_the_times_that_cupti_gave(tmp_path):
    times = simulated_gpu.build(tmp_path / "gpu", 13).record(tmp_path, 30).json()["gpu_times"]
    assert sorted({row["step"] for row in times["steps"]}) == [6, 7, 8, 9, 17, 18, 19, 20]
    assert [(each["device"], each["work"], each["unseen_work"]) for each in times["devices"]] == [
        (0, 10, 2),
        (1, 1, 1),
    ]
    assert times["devices"][0]["busy_ms"] == pytest.approx(0.683, rel=0.02)


def test_a_long_wait_on_a_real_gpu_that_has_work_queued_costs_little(tmp_path):
    profile = ROOT.parent / "shared" / "gpu-traces" / "rank0-of-16-a100.json.gz"
    if not profile.exists():
        pytest.skip(f"there is no {profile}")
    stalltrace("import", profile, "-o", tmp_path / "out")
    report = Recording(tmp_path / "out", None).json()
    longest = max(report["findings"], key=lambda finding: finding["blocked_ms"])
    assert longest["blocked_ms"] > 140 and 0 < longest["gpu_idle"]["up_to_ms"] < 3
    # Its ProfilerStep ranges last from 210 to 216 ms, and it begins with an earlier step's work.
    lengths = [row["busy_ms"] + row["idle_ms"] for row in report["gpu_times"]["steps"]]
    assert lengths == pytest.approx([215] * 5, abs=5)
