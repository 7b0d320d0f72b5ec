"""The account of the training thread's time, and the rules host-stall and gc-pause.

The program times each of its own waits, so load moves both figures alike.
"""

import functools

import pytest

from harness import PROGRAMS, SETUPS, changes, findings_of, line_of, results

pytestmark = pytest.mark.timed_findings

PROGRAM = PROGRAMS / "rules/host_time.py"
RULES = ("host-stall", "gc-pause", "input-stall")
PARTS = ("input", "gc", "compile", "gpu", "ranks", "blocked", "running")
PLANTED = {
    "sleep": "sleeps",
    "hook": "sleeps",
    "socket": "a socket",
    "lock": "a lock",
    "child": "another process",
}


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    @functools.cache
    def recorded(case, setup="null", steps=14, **env):
        return SETUPS[setup].record(tmp_path_factory.mktemp(case), PROGRAM, case, steps, env=env)

    return recorded


def line(name):
    return line_of(PROGRAM, f"  # {name}")


def host_findings(report):
    return [finding for finding in report["findings"] if finding["rule"] in RULES]


@pytest.mark.parametrize(
    ("case", "setup"),
    [
        ("planted", "null"),
        ("planted", "cpu"),
        long("planted", "oldest"),
        long("planted_50", "cpu"),
        long("planted_500", "null"),
    ],
)
def test_each_planted_delay_is_found_at_its_line(run, case, setup):
    recording = run(case, setup)
    report, (told,) = recording.json(), results(recording)
    found = {finding["line"]: finding for finding in host_findings(report)}
    assert found.keys() >= {line(name) for name in PLANTED}
    for name, words in PLANTED.items():
        finding = found[line(name)]
        assert finding["rule"] == "host-stall" and words in finding["message"]
        # No wait is shorter than was asked for, nor longer than its caller saw.
        assert told["least"][name] <= finding["host"]["ms"] <= told[name]
    assert found[line("hook")]["category"] == "BACKWARD"
    assert {name for name in PLANTED if found[line(name)]["is_timed"]} == {"lock", "child"}


@pytest.mark.parametrize("setup", ["null", "cpu"])
def test_the_parts_add_up_to_the_programs_own_step(run, setup):
    recording = run("planted", setup)
    host, (told,) = recording.json()["host"], results(recording)
    assert sum(host[f"{part}_ms"] for part in PARTS) == pytest.approx(host["step_ms"], rel=0.001)
    assert host["step_ms"] + (host["stand_in_ms"] or 0) == pytest.approx(told["step"], rel=0.05)
    assert bool(host["stand_in_ms"]) == (setup == "null")
    assert host["blocked_ms"] >= sum(told["least"].values())


@pytest.mark.parametrize("setup", ["null", "cpu"])
def test_a_well_written_loop_is_silent(run, setup):
    assert host_findings(run("quiet", setup).json()) == []


def test_a_call_in_every_step_gates_however_short(run):
    quiet, waste = run("quiet"), run("short_calls")
    worse = waste.gate(quiet.baseline())
    failed = [change for change in worse["gate"]["changes"] if change["outcome"] == "regressed"]
    assert {(change["rule"], change["line"]) for change in failed} == {
        ("host-stall", line("fsync")),
        ("gc-pause", line("collect")),
    }
    assert quiet.gate(waste.baseline())["verdict"] == "pass"
    assert run("short_calls", steps=20).gate(waste.baseline())["verdict"] == "pass"


def test_a_sleep_that_misses_a_step_by_chance_never_flips_the_gate(run):
    always, mostly = (run("polling", PYTHON_SKIPPED_STEP=step) for step in (-1, 6))
    assert always.gate(mostly.baseline())["verdict"] == "pass"
    assert mostly.gate(always.baseline())["verdict"] == "pass"
    assert mostly.gate(run("quiet").baseline())["verdict"] == "pass"
    assert changes(always.gate(run("quiet").baseline())) == ["host-stall"]


def test_a_throttled_logger_passes_where_steps_are_slow_enough_to_set_it_off_in_each(run):
    fast, slow = (run("throttled", PYTHON_STEPS_PER_LOG=steps) for steps in (9, 1))
    assert slow.gate(fast.baseline())["verdict"] == "pass"
    assert changes(slow.gate(run("quiet").baseline())) == ["host-stall"]


def test_a_timed_stall_fails_only_a_budget(run):
    recording = run("slow_checkpoint")
    (finding,) = host_findings(recording.json())
    assert (finding["line"], finding["is_timed"]) == (line("storage"), True)
    assert "checkpoint" in finding["message"]
    assert recording.gate(run("quiet").baseline())["verdict"] == "pass"
    assert recording.gate(config="budget host-stall 0")["verdict"] == "fail"


def test_a_thread_that_hogs_the_gil_is_one_finding(run):
    findings = host_findings(run("busy_thread", "cpu").json())
    (finding,) = [each for each in findings if "GIL" in each["message"]]
    assert finding["is_timed"] and finding["host"]["ms"] > 3


def test_a_sleep_between_queries_is_a_wait_for_the_gpu(run):
    report = run("query_loop").json()
    assert host_findings(report) == [] and findings_of(report, "explicit-sync")
    assert report["host"]["gpu_ms"] >= 2


@pytest.mark.parametrize("setup", ["cpu", long("null")])
def test_automatic_collections_are_one_timed_finding(run, setup):
    recording = run("collections", setup)
    (finding,), (told,) = host_findings(recording.json()), results(recording)
    assert (finding["rule"], finding["line"]) == ("gc-pause", line("allocation"))
    assert finding["host"]["ms"] == pytest.approx(told["full"], rel=0.1) and finding["is_timed"]
    fixed = run("no_collections", setup)
    assert host_findings(fixed.json()) == [] and fixed.json()["host"]["gc_ms"] == 0
    assert recording.gate(fixed.baseline())["verdict"] == "pass"
