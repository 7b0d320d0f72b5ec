"""The rank that the others wait for: in real jobs, and in traces of a modelled cluster."""

import random
import socket

import pytest

from harness import PROGRAMS, SETUPS, changes, findings_of, line_of
from paced_trace import PAUSE_LINE, paced_job
from profiles import imported, loop
from timed_trace import MS

pytestmark = pytest.mark.timed_findings

PROGRAM = PROGRAMS / "rules/stragglers.py"
CPU, NULL = SETUPS["cpu"], SETUPS["null"]
DELAY_MS = 60


def run(setup, folder, case, ranks=2):
    folder = folder / case
    folder.mkdir()
    return setup.record(folder, PROGRAM, case, folder / "store", ranks)


def stragglers(recording):
    return findings_of(recording.json(), "straggler")


def test_a_late_rank_is_one_finding_and_its_sleep_still_gates(setup, tmp_path):
    late, fixed = run(setup, tmp_path, "sleeps"), run(setup, tmp_path, "on_time")
    report = late.json()
    (finding,) = findings_of(report, "straggler")
    assert (finding["line"], finding["rank_list"]) == (line_of(PROGRAM, "# the sleep"), "1")
    assert finding["host"]["ms"] >= DELAY_MS
    assert finding["message"].startswith("1 other rank waits ")
    assert f"for rank 1, on {socket.gethostname()}. Meanwhile it sleeps" in finding["message"]
    assert findings_of(report, "host-stall") == stragglers(fixed) == []

    worse = late.gate(fixed.baseline())
    assert changes(worse) == ["host-stall"]
    assert worse["findings"][worse["gate"]["changes"][0]["finding"]]["rule"] == "straggler"
    assert fixed.gate(late.baseline())["verdict"] == late.gate(late.baseline())["verdict"] == "pass"


@pytest.mark.long
@pytest.mark.parametrize(
    ("case", "ranks", "late", "line", "action"),
    [
        ("before_all_reduce", 2, "1", "# the sleep", "it sleeps"),
        ("before_barrier", 2, "1", "# the sleep", "it sleeps"),
        ("half_sleep", 4, "2-3", "# the sleep", "each sleeps"),
        ("saves", 3, "0", "# the storage", "it saves a checkpoint"),
        ("reads_slowly", 2, "1", "# the loop", "it waits for its input"),
        ("computes", 2, "1", "# the computation", "it is running"),
    ],
)
def test_what_the_late_rank_did_is_named(setup, tmp_path, case, ranks, late, line, action):
    report = run(setup, tmp_path, case, ranks).json()
    (finding,) = findings_of(report, "straggler")
    assert (finding["rank_list"], finding["line"]) == (late, line_of(PROGRAM, line))
    assert f"Meanwhile {action}" in finding["message"]
    assert [each for each in report["findings"] if each["line"] == finding["line"]] == [finding]


@pytest.mark.long
@pytest.mark.parametrize(
    ("case", "ranks"), [("all_sleep", 2), ("take_turns", 2), ("apart", 4), ("pipeline", 2)]
)
def test_no_one_rank_is_late(setup, tmp_path, case, ranks):
    assert stragglers(run(setup, tmp_path, case, ranks)) == []


@pytest.mark.parametrize(("case", "are_apart"), [("apart", True), ("together", False)])
def test_collections_in_different_steps_are_told_from_those_in_the_same(tmp_path, case, are_apart):
    report = run(CPU, tmp_path, f"collect_{case}").json()
    (finding,) = findings_of(report, "gc-pause")
    assert ("ranks pause in different steps" in finding["message"]) == are_apart
    assert (finding["rank_list"], findings_of(report, "straggler")) == ("0-1", [])


def on_ranks(late, ms, every=1, usual=0):
    return lambda rank, step: ms if rank in late and step % every == every - 1 else usual


@pytest.mark.parametrize("waits_in_launches", [False, True], ids=["in syncs", "in launches"])
def test_peers_on_gpus_wait_for_a_few_ranks_of_one_host(tmp_path, waits_in_launches):
    pauses = on_ranks({9, 10, 11}, 200)
    job = paced_job(tmp_path / "job", 32, pauses, waits_in_launches=waits_in_launches)
    (finding,) = job.json()["findings"]
    assert (finding["rule"], finding["line"]) == ("straggler", PAUSE_LINE)
    assert (finding["rank_list"], finding["host"]["ms"]) == ("9-11", 200)
    assert finding["message"] == (
        "29 other ranks wait 200 ms per step for ranks 9-11, on node1. Meanwhile each sleeps here."
    )


@pytest.mark.parametrize(
    ("steps", "every", "times"), [(42, 10, 4), (1002, 50, 20), (1002, 10, 100)]
)
def test_rank_0_is_late_on_a_schedule_however_long_the_run(tmp_path, steps, every, times):
    job = paced_job(tmp_path / "job", 4, on_ranks({0}, 50, every), steps=steps)
    (finding,) = job.json()["findings"]
    assert f"3 other ranks wait 50 ms in {times} of {steps - 2} steps" in finding["message"]
    assert finding["host"]["each_ms"] == finding["host"]["longest_ms"] == pytest.approx(50)


def test_a_slow_host_has_no_line_unless_its_work_differs_by_design(tmp_path):
    slow = on_ranks(range(8, 16), 90, usual=10)
    (finding,) = paced_job(tmp_path / "alike", 16, launch_ms=slow).json()["findings"]
    assert (finding["rank_list"], finding["host"]["ms"], finding["line"]) == ("8-15", 80, 0)
    assert "on node1. Meanwhile each is running" in finding["message"]
    unlike = paced_job(tmp_path / "unlike", 16, launch_ms=slow, launches=lambda rank: 2 + rank // 8)
    assert stragglers(unlike) == []


def test_a_rank_that_stays_ahead_of_its_gpu_holds_up_nobody(tmp_path):
    pauses = on_ranks({1}, 100)
    behind = paced_job(tmp_path / "before", 4, pauses, gpu_ms=300)
    ahead = paced_job(tmp_path / "after", 4, pauses, gpu_ms=300, pauses_after_work=True)
    slow = paced_job(tmp_path / "slow", 4, launch_ms=on_ranks({1}, 100, usual=10), gpu_ms=300)
    assert (len(stragglers(behind)), stragglers(ahead), stragglers(slow)) == (1, [], [])


def test_ranks_that_are_late_at_random_are_no_stragglers(tmp_path):
    def launch_ms(rank, step):
        return 5 + int(random.Random(1000 * rank + step).expovariate(1 / 15))

    assert stragglers(paced_job(tmp_path / "job", 256, launch_ms=launch_ms, gpu_ms=1)) == []


def test_the_config_still_sees_the_stall_that_a_straggler_stands_for(tmp_path):
    job = paced_job(tmp_path / "job", 2, on_ranks({1}, 200))
    assert job.gate()["verdict"] == "pass"
    assert changes(job.gate(config="budget host-stall 0\n")) == ["host-stall"]
    accepted = job.gate(
        config="budget host-stall 0\naccept host-stall in train.py because it must\n"
    )
    assert changes(accepted) == []


def test_a_delay_that_all_ranks_share_stays_a_finding_of_each(tmp_path):
    job = paced_job(tmp_path / "job", 4, on_ranks({2}, 300, usual=100))
    found = {
        each["rule"]: (each["rank_list"], each["host"]["ms"]) for each in job.json()["findings"]
    }
    assert found == {"straggler": ("2", 200), "host-stall": ("0-3", 300)}


def profile_of(rank, input_ms, running_ms):
    """A rank of two, whose steps take 100 ms. It waits out the rest at a read."""

    def body(profile):
        with profile.range("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
            profile.tick(input_ms * MS)
        profile.tick(running_ms * MS)
        profile.collective("all_reduce", 1000, [0, 1])
        profile.read(ns=(100 - input_ms - running_ms) * MS)

    return loop(body, 10, distributedInfo={"backend": "nccl", "rank": rank, "world_size": 2})


def test_profiles_are_compared_only_by_their_input(tmp_path):
    reading = imported(tmp_path / "input", profile_of(0, 1, 5), profile_of(1, 81, 5))
    (finding,) = stragglers(reading)
    assert (finding["rank_list"], finding["host"]["ms"]) == ("1", pytest.approx(80))
    assert "Meanwhile it waits for its input" in finding["message"]
    running = imported(tmp_path / "running", profile_of(0, 1, 5), profile_of(1, 1, 85))
    assert stragglers(running) == []
