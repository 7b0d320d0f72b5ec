"""recompile and graph-break, against what the job's own backend counted."""

import json
import os
import re

import pytest

from harness import (
    PACKAGES,
    PROGRAMS,
    SETUPS,
    TORCH,
    ZEROS,
    alarms,
    changes,
    findings_of,
    notices,
    record,
    results,
)

PROGRAM = PROGRAMS / "rules/compiled.py"
RULES = ["recompile", "graph-break"]
CANARY = "hunter2"
# These branch on values, which the others are faster without.
NEED_VALUES = {"float_rate", "second_optimizer", "tensor_rate", "in_library"}


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def marked_lines(case):
    lines = enumerate(PROGRAM.read_text().splitlines(), 1)
    return [number for number, line in lines if case in line.partition("  # ")[2].split()]


def of_compiling(report):
    return [finding for finding in report["findings"] if finding["rule"] in RULES]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Records each case once, and gives its recording and report."""
    made = {}

    def run(case, version="newest", steps=12):
        if (case, version, steps) not in made:
            env = {"CANARY": CANARY, "PYTHONPATH": PACKAGES / "transformers/site-packages"}
            env |= {} if case in NEED_VALUES else ZEROS
            directory = tmp_path_factory.mktemp(case)
            recording = record(directory, TORCH[version], PROGRAM, case, steps, env=env)
            made[case, version, steps] = recording, recording.json()
        return made[case, version, steps]

    return run


@pytest.mark.parametrize(
    ("case", "version", "words", "hits_limit"),
    [
        ("float_rate", "newest", "Adam.step .* the learning rate is a Python float", True),
        ("rare_counter", "newest", "self.calls is a Python int", False),
        ("counter", "oldest", "self.calls is a Python int", True),
        ("static_shapes", "newest", r"dimension 1 of args\[0\] changes", False),
        ("secrets", "newest", "the value of name changes", True),
        long("float_rate", "oldest", "the learning rate is a Python float", True),
        long("stepped_rate", "newest", "the learning rate is a Python float", False),
        long("second_optimizer", "newest", "the learning rate is a Python float", True),
        long("new_function", "newest", "activation is of a new class each time", True),
        long("growing_list", "newest", "the length of history changes", True),
        long("many_blocks", "newest", "dimension 1 of x changes", True),
        long("reset", "newest", "no earlier version", False),
    ],
)
def test_a_recompile_is_one_finding_with_its_cause_and_line(run, case, version, words, hits_limit):
    recording, report = run(case, version)
    (finding,) = of_compiling(report)
    assert (finding["rule"], finding["severity"]) == ("recompile", "warning")
    assert [finding["line"]] == marked_lines(case) and re.search(words, finding["message"])
    assert finding["compiled"]["compiles"] == results(recording)[0]["graphs"]
    assert finding["compiled"]["hit_limit"] == hits_limit
    assert report["findings"] == [finding], "an eager optimizer's waits have the same cause"
    assert ("recompile_limit" in recording.result.stderr) == hits_limit
    assert report["verdict"] == "pass"


@pytest.mark.parametrize(
    ("case", "version", "words", "per_step"),
    [
        ("logged", "newest", "logs or prints.* as 6 pieces", 3),
        ("logged", "oldest", "logs or prints.* as 6 pieces", 3),
        ("branch", "newest", "branches on a tensor's value", 1),
        ("in_loop", "newest", "logs or prints.* runs eagerly", 1),
        ("in_try", "newest", "from here on.* logs or prints.* runs eagerly", 1),
        ("accumulation", "newest", "runs a backward pass.* runs eagerly", 1),
        long("called_in_try", "newest", "this line.* logs or prints.* runs eagerly", 1),
        long("branch", "oldest", "branches on a tensor's value", 1),
        long("in_loop", "oldest", "logs or prints.* runs eagerly", 1),
        long("in_try", "oldest", "from here on.* logs or prints.* runs eagerly", 1),
        long("several", "newest", "reads the clock|reads a tensor's value", 1),
    ],
)
def test_a_break_has_its_line_reason_and_pieces(run, case, version, words, per_step):
    recording, report = run(case, version)
    findings = of_compiling(report)
    assert sorted(finding["line"] for finding in findings) == marked_lines(case)
    for finding in findings:
        assert (finding["rule"], finding["severity"]) == ("graph-break", "warning")
        assert re.search(words, finding["message"]) and finding["per_step"] == per_step
        assert 12 * finding["compiled"]["pieces_per_step"] == results(recording)[0]["runs"]


@pytest.mark.parametrize(
    ("case", "version"),
    [
        *[(case, "newest") for case in ("tensor_rate", "well_written", "two_dimensions")],
        *[(case, "newest") for case in ("only_in_warm_up", "disabled", "ddp", "sharded_model")],
        *[long(case, "newest") for case in ("changed_once", "whole_step", "sharded_blocks")],
        *[long(case, "oldest") for case in ("well_written", "whole_step", "disabled")],
        *[long(case, "oldest") for case in ("ddp", "sharded_blocks", "sharded_model")],
    ],
)
def test_a_near_miss_has_no_finding_and_12_steps_are_enough(run, case, version):
    recording, report = run(case, version)
    assert results(recording)[0]["graphs"] > 0
    assert (of_compiling(report), report["rules_not_run"], report["verdict"]) == ([], [], "pass")


def test_a_few_fixed_shapes_are_a_note_that_does_not_gate(run):
    recording, report = run("few_shapes")
    assert [(f["rule"], f["severity"]) for f in report["findings"]] == [("recompile", "note")]
    assert json.loads(recording.baseline().read_text())["sites"] == []


def test_a_break_in_a_library_is_placed_there_beside_the_users_line(run):
    (finding,) = of_compiling(run("in_library")[1])
    assert (finding["severity"], finding["file"]) == ("warning", "torch/testing/_comparison.py")
    assert [finding["user_frame"]["line"]] == marked_lines("in_library")


@pytest.mark.long
def test_a_break_in_evaluation_is_a_note(run):
    (finding,) = of_compiling(run("only_in_evaluation")[1])
    assert (finding["severity"], finding["compiled"]["pieces_per_step"]) == ("note", 2)


@pytest.mark.long
def test_a_compiled_gpt2_has_no_warning(run):
    report = run("transformer")[1]
    assert (alarms(report), findings_of(report, "recompile"), report["verdict"]) == ([], [], "pass")


@pytest.mark.parametrize(
    ("bug", "fixed", "rule"),
    [("float_rate", "tensor_rate", "recompile"), ("logged", "unbroken", "graph-break")],
)
def test_the_gate_fails_the_bug_at_its_line_and_passes_the_fix(run, bug, fixed, rule):
    with_bug, with_fix = run(bug)[0], run(fixed)[0]
    worse, better = with_bug.gate(with_fix.baseline()), with_fix.gate(with_bug.baseline())
    assert (worse["verdict"], better["verdict"]) == ("fail", "pass")
    assert [c["line"] for c in worse["gate"]["changes"] if c["name"] == rule] == marked_lines(bug)
    assert rule in changes(better, "improved")
    assert with_bug.gate(with_bug.baseline())["verdict"] == "pass"


def test_steps_that_compile_are_left_out_but_count_for_a_gate(run):
    recording, report = run("two_dimensions")
    assert (report["warmup_steps"], report["compiling_steps"], report["steady_steps"]) == (2, 3, 7)
    assert "7 steady, 3 left out for compiling" in recording.text()
    assert recording.gate(recording.baseline())["verdict"] == "pass"
    assert run("secrets")[1]["steady_steps"] == 10  # most of its steps compile


def test_a_guards_value_is_not_recorded(run):
    recording, _ = run("secrets")
    assert CANARY in recording.result.stderr  # Dynamo's own warning has it
    assert [p for p in recording.directory.iterdir() if CANARY.encode() in p.read_bytes()] == []


@pytest.mark.parametrize("case", ["other_records", "other_counter"])
def test_an_unknown_dynamo_is_stated_and_its_baseline_only_shows_findings(run, case):
    recording, report = run(case)
    assert (report["rules_not_run"], report["verdict"]) == (RULES, "pass")
    assert "unknown-dynamo" in notices(report) and of_compiling(report) == []
    assert changes(run("logged")[0].gate(recording.baseline()), "shown") == ["graph-break"]
    assert "replayed_launches" in json.loads(recording.baseline().read_text())["per_step"]


def test_the_cpu_build_gives_the_same_finding(tmp_path):
    env = {"DEVICE": "cpu", "PATH": os.devnull}  # with no compiler to be found
    (finding,) = SETUPS["cpu"].record(tmp_path, PROGRAM, "logged", env=env).json()["findings"]
    assert ([finding["line"]], finding["per_step"]) == (marked_lines("logged"), 3)
