"""input-stall: each reason that a line waits for its batches, and what looks like one."""

import statistics

import pytest

from harness import PROGRAMS, SETUPS, alarms, changes, findings_of, line_of, named, results

pytestmark = pytest.mark.timed_findings

PROGRAM = PROGRAMS / "rules" / "feeding.py"
LONG = pytest.mark.long
EVERY_BUILD = ["cpu", "null", pytest.param("oldest", marks=LONG)]
CPU_FIRST = ["cpu", pytest.param("null", marks=LONG)]


@pytest.fixture
def run(tmp_path_factory):
    def run_case(case, build="cpu", warm=None, **options):
        arguments = [f"{name}={value!r}" for name, value in options.items()]
        folder = tmp_path_factory.mktemp(case)
        return SETUPS[build].record(folder, PROGRAM, case, *arguments, warm=warm)

    return run_case


def stall_at(report, text):
    (finding,) = findings_of(report, "input-stall")
    assert (finding["severity"], finding["line"]) == ("warning", line_of(PROGRAM, text))
    assert findings_of(report, "host-stall") == []
    return finding


def is_silent(report):
    return findings_of(report, "input-stall") + findings_of(report, "host-stall") == []


def own_wait_ms(recording, report):
    """By the job's own clock."""
    return 1000 * statistics.mean(results(recording)[0][-report["steady_steps"] :])


@pytest.mark.parametrize("build", EVERY_BUILD)
def test_a_loader_with_no_workers_is_named_with_its_slow_item(run, build):
    bug = run("loader", build, delay=0.02)
    report = bug.json()
    finding = stall_at(report, "# asks the loader")
    item = f"feeding.py:{line_of(PROGRAM, '# the slow item')}), which sleeps"
    assert finding["subject"] == "no-workers" and "num_workers=4" in finding["fix"]
    assert "IterableDataset" not in finding["fix"]
    assert "__getitem__" in finding["message"] and item in finding["message"]
    assert finding["host"]["ms"] == pytest.approx(own_wait_ms(bug, report), rel=0.1)
    assert finding["host"]["ms"] == pytest.approx(report["host"]["input_ms"], rel=0.02)

    fixed = run("loader", build, delay=0.02, workers=4)
    gated = fixed.gate(bug.baseline())
    assert (gated["verdict"], is_silent(gated)) == ("pass", True)
    assert len(list(fixed.directory.glob("*.trace"))) == 1
    assert bug.gate(fixed.baseline())["verdict"] == "pass"  # only a clock shows it


@pytest.mark.parametrize("build", CPU_FIRST)
def test_one_worker_is_too_few(run, build):
    finding = stall_at(run("loader", build, delay=0.05, workers=1).json(), "# asks the loader")
    assert finding["subject"] == "too-few-workers" and "1 worker " in finding["message"]
    assert "Rows" in finding["fix"]


def test_two_workers_that_deliver_in_turns_are_too_few(run):
    finding = stall_at(run("loader", delay=0.06, workers=2).json(), "# asks the loader")
    assert finding["subject"] == "too-few-workers"


def test_a_stream_must_be_split_before_it_gets_workers(run):
    (finding,) = findings_of(run("stream").json(), "input-stall")
    assert finding["subject"] == "no-workers" and "get_worker_info()" in finding["fix"]


def test_a_line_that_both_asks_and_trains_waits_for_input(run):
    assert stall_at(run("one_line").json(), "# asks and trains")["subject"] == "slow-iterator"


@LONG
def test_more_workers_than_cpus_come_with_a_warning(run, tmp_path):
    one_cpu = "import os, runpy; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    command = one_cpu + f"runpy.run_path({str(PROGRAM)!r}, run_name='__main__')"
    report = SETUPS["cpu"].record(tmp_path, "-c", command, "loader", "delay=0.01").json()
    assert "only 1 CPU," in stall_at(report, "# asks the loader")["fix"]


def test_a_slow_collate_is_named(run):
    (finding,) = findings_of(run("collate").json(), "input-stall")
    assert finding["subject"] == "no-workers" and "spin (" in finding["message"]
    assert "slow_collate" in [frame["function"] for frame in finding["stack"]]


@pytest.mark.parametrize(
    "case", ["loader", "generator", "prefetcher", pytest.param("two_loaders", marks=LONG)]
)
def test_quick_input_is_no_finding(run, case):
    report = run(case).json()
    assert is_silent(report) and alarms(report) == []


@pytest.mark.parametrize("delay", [0.005, pytest.param(0.5, marks=LONG)])
def test_a_slow_generator_is_named_with_its_line(run, delay):
    recording = run("generator", delay=delay)
    report = recording.json()
    finding = stall_at(report, "# asks the generator")
    assert finding["subject"] == "slow-iterator" and named("read_rows") in finding["message"]
    assert f":{line_of(PROGRAM, '# the slow read')})" in finding["message"]
    assert 1000 * delay <= finding["host"]["ms"] <= 1.1 * own_wait_ms(recording, report)


def test_a_prefetcher_that_lags_is_named(run):
    finding = stall_at(run("prefetcher", delay=0.06).json(), "# asks the prefetcher")
    assert "producer" in finding["fix"]


@pytest.mark.parametrize("build", CPU_FIRST)
def test_workers_that_start_again_gate_and_the_runs_length_does_not(run, build):
    kept = run("loader", build, workers=1, epochs=2, persistent_workers=True)
    one, two = (run("loader", build, workers=1, epochs=epochs) for epochs in (1, 2))
    assert is_silent(kept.json()) and is_silent(one.json())
    worse = two.gate(kept.baseline())
    finding = stall_at(worse, "# asks the loader")
    assert finding["subject"] == "workers-restart" and "2 times" in finding["message"]
    assert "persistent_workers=True" in finding["fix"] and changes(worse) == ["input-stall"]
    assert changes(kept.gate(two.baseline()), "improved") == ["input-stall"]
    assert two.gate(one.baseline())["verdict"] == one.gate(two.baseline())["verdict"] == "pass"


@LONG
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_starts_are_counted_and_timed_under_every_method(run, method):
    recording = run("loader", warm=False, workers=1, epochs=2, multiprocessing_context=method)
    report = recording.json()
    finding = stall_at(report, "# asks the loader")
    assert finding["subject"] == "workers-restart" and "2 times" in finding["message"]
    assert finding["host"]["ms"] == pytest.approx(own_wait_ms(recording, report), rel=0.1)
    assert len(list(recording.directory.glob("*.trace"))) == 1


@LONG
def test_a_new_loader_in_each_epoch_gains_nothing_from_persistent_workers(run):
    report = run("new_loaders", workers=1, persistent_workers=True).json()
    assert "make the DataLoader once" in stall_at(report, "# asks a new loader")["fix"]


@LONG
def test_starting_and_stopping_workers_outside_a_batch_is_input(run):
    finding = stall_at(run("first_batches").json(), "# asks for a first batch")
    assert finding["subject"] == "workers-restart"


@LONG
def test_an_evaluations_loader_gates_alike_however_often_it_runs(run):
    once, often = run("evaluation", every=9), run("evaluation", every=4)
    kept = run("evaluation", every=4, persistent_workers=True)
    assert is_silent(once.json()) and is_silent(kept.json())
    assert "3 times" in stall_at(often.json(), "# asks the evaluation's loader")["message"]
    assert "input-stall" not in changes(often.gate(once.baseline()))
    assert changes(often.gate(kept.baseline())) == ["input-stall"]


def test_an_exception_ends_the_wait(run):
    report = run("failures").json()
    (pause,) = findings_of(report, "host-stall")
    assert pause["line"] == line_of(PROGRAM, "# no input") and pause["host"]["ms"] >= 10
    assert findings_of(report, "input-stall") == []
