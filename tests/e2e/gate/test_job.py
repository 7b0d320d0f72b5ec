"""The job's parameters, input size and precision, and what the gate makes of a change to them."""

import functools
import re

import pytest

from harness import PROGRAMS, ROOT, TORCH, changes, line_of, notices, record, results, stalltrace

PROGRAM = PROGRAMS / "gate/jobs.py"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    @functools.cache
    def recorded(plan="", build="newest"):
        return record(tmp_path_factory.mktemp("run"), TORCH[build], PROGRAM, *plan.split())

    return recorded


@pytest.mark.parametrize("build", ["newest", "oldest"])
def test_the_job_is_the_programs_own(run, build):
    recording = run("passes=2 autocast=1", build)
    assert recording.json()["job"] == {
        "parameters": results(recording)[0],
        "parameter_tensors": 6,
        "input_size": 2 * 8 * 12,
        "backward_passes": 2,
        "precision": "bfloat16 with float32 parameters",
    }


@pytest.mark.parametrize("plan", ["dropout=0.5", "recompute=1", "seed=1", "aside=1"])
def test_what_is_no_change_of_job(run, plan):
    assert run(plan).json()["job"] == run().json()["job"]


def test_token_ids_are_the_input_and_a_recurrent_layers_state_is_not(run):
    assert run("recurrent=1").json()["job"]["input_size"] == 8 * 12


def test_an_evaluation_that_keeps_its_graph_fails_on_memory(run):
    baseline = run("layers=8 evaluate=no_grad").baseline()
    assert changes(run("layers=8 evaluate=with_grad").gate(baseline)) == ["steady_peak_bytes"]


def test_symbolic_sizes_are_read_in_silence(run):
    recording = run("compile=1")
    assert recording.json()["job"] == run().json()["job"]
    assert "aoti" not in recording.result.stderr and "symbolic" not in recording.result.stderr


@pytest.mark.parametrize(
    "plan, words",
    [
        ("layers=3", "parameter_tensors from 6 to 8"),
        ("width=32", "(parameters from 1536 to 4096)"),
        ("rows=4096", "(input_size from 96 to 49152)"),
        ("passes=2 rows=4", "(backward_passes from 1 to 2)"),
        ("dtype=bfloat16", "(precision from float32 to bfloat16)"),
    ],
)
def test_another_job_is_stated_and_its_launches_only_shown(run, plan, words):
    report = run(f"{plan} launches=99").gate(run().baseline())
    assert (report["verdict"], report["gate"]["job_changed"]) == ("pass", True)
    assert words in notices(report)["job-changed"] and "launches" in changes(report, "shown")


@pytest.mark.parametrize(
    "plan, line", [("launches=99", "launches"), ("leak=1", "leak"), ("layers=3 sync=1", "sync")]
)
def test_waste_fails_at_its_line(run, plan, line):
    first = run(plan).gate(run().baseline())["gate"]["changes"][0]
    assert (first["outcome"], first["line"]) == ("regressed", line_of(PROGRAM, f"# the {line}"))


def test_a_tolerance_holds_for_another_job_too(run):
    report = run("layers=3 launches=99").gate(run().baseline(), "tolerance launches 10%")
    assert changes(report) == ["launches"]


def test_batches_of_random_sizes_are_one_job_whichever_is_the_largest(run):
    one, other = run("ragged=1"), run("ragged=1 seed=1")
    for report in one.gate(other.baseline()), other.gate(one.baseline()):
        assert (report["verdict"], report["gate"]["job_changed"]) == ("pass", False)


def test_a_checkpoint_may_hold_more(run):
    assert run("save=100000").gate(run("save=1").baseline())["verdict"] == "pass"


def test_the_docs_list_the_counts_as_the_table_has_them():
    listed = re.findall(r"^(\w+) +(.*)\n +(.*)$", stalltrace("counts").stdout, re.MULTILINE)
    page = (ROOT / "docs" / "gate.md").read_text().partition("### The counts")[2]
    page = page.partition("\n## ")[0]
    assert len(listed) > 25 and listed == re.findall(r"^\| `(\w+)` \| (.*) \| (.*) \|$", page, re.M)
