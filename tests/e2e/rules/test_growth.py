"""host-growth, in loops whose rates are known from their code."""

import shutil

import pytest

from harness import PROGRAMS, SETUPS, ZEROS, Recording, changes, findings_of, line_of, results

pytestmark = pytest.mark.timed_findings

GROWTH = PROGRAMS / "rules/growth.py"
OUTPUT_BYTES = 8 * 32 * 4
LOSS_NODES = 7  # two layers with a transpose each, a tanh, a square and a mean
HOOK_KINDS = ["a tensor's hook", "a node's hook", "a node's pre-hook", "a forward hook"]
HOOK_KINDS += ["a forward pre-hook", "a backward hook", "an optimizer's hook"]

# For each loop, its findings: the comment on the line, the things per step, and their bytes.
GROWING = {
    "hooks_parameters:40": [("on each parameter", 4, None)],
    "hooks_parameters:14": [("on each parameter", 4, None)],
    "hooks_everything": [(kind, 1, None) for kind in HOOK_KINDS],
    "hooks_late:130": [("from step 110", 1, None)],
    "sums_losses": [("a running sum", LOSS_NODES + 1, None)],
    "keeps_losses:14": [("the loss", LOSS_NODES, None)],
    "keeps_outputs": [("a copy", 1, OUTPUT_BYTES)],
    "keeps_arrays": [("an array", 1, 300 * 8)],
}
SILENT = ["removes_hooks", "detaches", "keeps_the_latest", "clears_each_epoch:32"]
SILENT += ["fills_a_cache", "replays:40", "replaces_a_full_buffer"]
OTHERS = ["hooks_rarely:40", "keeps_a_statistic", "keeps_evaluations"]
OTHERS += ["clears_long_epochs:14", "clears_long_epochs:50", "keeps_large_arrays"]
# What differs between PyTorch's releases, or with a device.
ON_A_DEVICE = ["sums_losses", "keeps_losses:14", "keeps_outputs", "keeps_evaluations", "detaches"]


def record_loops(setup, folder, loops):
    everything = SETUPS[setup].record(folder, GROWTH, *loops, env=ZEROS)
    found = {}
    for loop, pid in results(everything):
        own = folder / loop.replace(":", "-") / "traces"
        shutil.copytree(everything.directory, own, ignore=shutil.ignore_patterns("*.trace"))
        shutil.copy(next(everything.directory.glob(f"*-{pid}-*.trace")), own)
        found[loop] = Recording(own, everything.result)
    return found


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    return record_loops("cpu", tmp_path_factory.mktemp("loops"), [*GROWING, *SILENT, *OTHERS])


def check_growth(report, expected):
    findings = findings_of(report, "host-growth")
    assert {(each["line"], each["per_step"], each["growth_bytes"]) for each in findings} == {
        (line_of(GROWTH, f"# {place}"), count, size) for place, count, size in expected
    }
    for each in findings:
        is_small_memory = each["subject"] in ("cpu-tensors", "numpy-arrays")
        assert each["severity"] == ("note" if is_small_memory else "warning")
        assert each["is_timed"] == is_small_memory


@pytest.mark.parametrize("loop", GROWING)
def test_what_piles_up_is_named_with_its_rate(loops, loop):
    check_growth(loops[loop].json(), GROWING[loop])


@pytest.mark.parametrize("loop", SILENT)
def test_what_is_let_go_is_no_finding(loops, loop):
    report = loops[loop].json()
    assert findings_of(report, "host-growth") == [] and "host-growth" not in report["rules_not_run"]


@pytest.mark.parametrize(
    ("loop", "place"),
    [("keeps_a_statistic", "# a running mean"), ("keeps_evaluations", "# with no backward pass")],
)
def test_a_graph_and_its_cpu_tensors_are_one_finding(loops, loop, place):
    (finding,) = findings_of(loops[loop].json(), "host-growth")
    assert finding["line"] == line_of(GROWTH, place) and "detach()" in finding["fix"]
    if loop == "keeps_evaluations":
        assert finding["growth_bytes"] == 2 * OUTPUT_BYTES  # of the tanh and the sigmoid


def test_rare_growth_is_a_note(loops):
    (finding,) = findings_of(loops["hooks_rarely:40"].json(), "host-growth")
    assert (finding["severity"], finding["line"]) == ("note", line_of(GROWTH, "# now and then"))
    assert finding["per_step"] == pytest.approx(1 / 4, rel=0.15)


def test_new_growth_fails_the_gate_and_old_growth_passes_at_any_length(loops):
    fixed, short, long = (
        loops[loop] for loop in ("removes_hooks", "hooks_parameters:14", "hooks_parameters:40")
    )
    assert "host-growth" in changes(short.gate(fixed.baseline()))
    for now, before in (fixed, short), (long, short), (short, long):
        assert changes(now.gate(before.baseline())) == []


def test_what_each_epoch_lets_go_of_passes_in_a_run_shorter_than_an_epoch(loops):
    short, long = loops["clears_long_epochs:14"], loops["clears_long_epochs:50"]
    assert len(findings_of(short.json(), "host-growth")) == 4
    assert findings_of(long.json(), "host-growth") == []
    assert changes(short.gate(long.baseline())) == changes(long.gate(short.baseline())) == []


def test_much_memory_is_a_warning_that_fails_only_a_budget(loops):
    growing = loops["keeps_large_arrays"]
    (finding,) = findings_of(growing.json(), "host-growth")
    assert finding["severity"] == "warning"
    assert changes(growing.gate(loops["detaches"].baseline())) == []
    assert changes(growing.gate(config="budget host-growth 0")) == ["host-growth"]


@pytest.mark.parametrize("setup", ["oldest", pytest.param("null", marks=pytest.mark.long)])
def test_on_a_device_a_cause_has_one_finding(setup, tmp_path):
    recorded = record_loops(setup, tmp_path, ON_A_DEVICE)
    reports = {loop: recording.json() for loop, recording in recorded.items()}
    for loop, report in reports.items():
        check_growth(report, GROWING.get(loop, []))
        assert bool(findings_of(report, "memory-growth")) == (loop == "keeps_evaluations")


def test_the_null_devices_own_tensors_do_not_hide_a_leak(tmp_path):
    report = SETUPS["null"].record(tmp_path, GROWTH, "keeps_outputs").json()
    assert report["values"] == "true"
    check_growth(report, GROWING["keeps_outputs"])
