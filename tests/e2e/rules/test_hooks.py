"""Autograd hooks in real PyTorch: their table, their findings, and doing them no harm."""

import json
import re

import pytest

from harness import (
    PROGRAMS,
    SETUPS,
    alarms,
    execute,
    findings_of,
    line_of,
    named,
    notices,
    null_device_alone,
    results,
)

SCANS = PROGRAMS / "rules/scans.py"
HOOKED = PROGRAMS / "rules/hooked.py"
CPU, NULL = SETUPS["cpu"], SETUPS["null"]


def hooks_by_name(report):
    return {hook["function"].rpartition("<locals>.")[2]: hook for hook in report["hooks"]}


@pytest.fixture(scope="module", params=list(SETUPS))
def scans(request, tmp_path_factory):
    return SETUPS[request.param].record(tmp_path_factory.mktemp("scans"), SCANS)


def test_each_function_has_exactly_the_finding_that_its_comment_gives(scans):
    expected = [
        (number, verdict)
        for number, line in enumerate(SCANS.read_text().splitlines(), 1)
        for verdict in re.findall(r"# ((?:error|warning|note)/\w+)", line)
    ]
    report = scans.json()
    found = [
        (f["line"], f"{f['severity']}/{f['repeated_work']['evidence']}") for f in report["findings"]
    ]
    assert sorted(found) == expected and report["complete"]


def test_a_finding_names_the_culprit_its_hook_and_its_cost(scans):
    report = scans.json()
    (finding,) = [f for f in report["findings"] if f["function"] == "count_ready"]
    work, hook = finding["repeated_work"], hooks_by_name(report)["calls_a_scan"]
    assert (finding["per_step"], work["calls_per_backward"], work["items_per_call"]) == (40, 40, 40)
    assert work["line"] == line_of(SCANS, "return sum(p.grad is not None")
    assert (finding["category"], finding["hook"]["function"]) == ("BACKWARD", "calls_a_scan")
    assert 0 < work["host_ms"] <= hook["host_ms"]
    assert (work["share_of_step"] is None) == (report["device"] == "null")
    call_line = line_of(SCANS, "    count_ready()")
    assert f"hook calls_a_scan (tests/programs/rules/scans.py:{call_line})" in scans.text()
    assert "40 calls per backward, each visiting 40 parameters, " in scans.text()


def test_the_table_has_every_kind_of_hook(scans):
    hooks = hooks_by_name(scans.json())
    expected = {
        "on_tensor": ("tensor", 40),
        "before_node": ("node-pre", 20),
        "after_node": ("node-post", 20),
        "before_module": ("module-pre", 20),
        "after_module": ("module", 20),
        "decorated": ("post-accumulate", 40),
        "with_extra": ("post-accumulate", 40),
        named("Callable.method"): ("post-accumulate", 40),
        "on_a_few_parameters": ("post-accumulate", 8),
        "torch::autograd::CppFunctionSingleTensorPreHook": ("tensor", 20),
    }
    assert {
        name: (hooks[name]["kind"], hooks[name]["invocations"]) for name in expected
    } == expected
    assert hooks["other_tensors"]["host_allocs"] >= 40 * 300
    assert hooks["only_refers_to_them"]["host_allocs"] < 40


def test_ddp_is_counted_once_and_is_no_finding(setup, tmp_path):
    report = setup.record(tmp_path, HOOKED, "ddp", tmp_path / "store").json()
    rows = {h["function"]: (h["kind"], h["invocations"], h["collectives"]) for h in report["hooks"]}
    assert rows == {
        "c10d::Reducer::autograd_hook": ("ddp", 40, 40),
        "c10d::Reducer::finalize_backward": ("ddp", 1, 0),
    }
    assert alarms(report) == [] and report["verdict"] == "pass"
    assert report["per_step"]["collective_bytes"] == 20 * (16 + 4) * 4


@pytest.mark.parametrize("loop", ["fsdp2", "optimizer_in_backward"])
def test_well_written_hooks_are_no_finding(setup, tmp_path, loop):
    report = setup.record(tmp_path, HOOKED, loop, tmp_path / "store").json()
    assert max(hook["invocations"] for hook in report["hooks"]) >= 20
    assert alarms(report) == findings_of(report, "per-hook-work") == []
    assert report["verdict"] == "pass"


def test_fsdp1_walks_only_over_each_units_own_parameters(tmp_path):
    report = NULL.record(tmp_path, HOOKED, "fsdp1", tmp_path / "store").json()
    assert max(hook["invocations"] for hook in report["hooks"]) >= 20
    assert findings_of(report, "per-hook-work") == findings_of(report, "small-collectives") == []


@pytest.mark.parametrize(
    ("loop", "function", "calls"),
    [
        ("large_model", "sums_the_earlier_ones", 1200),
        ("clips_in_every_hook", "clip_grad_norm_", 40),
        ("backward_in_a_hook", "inner_scan", 40),
    ],
)
def test_one_bug_is_one_finding(tmp_path, loop, function, calls):
    report = CPU.record(tmp_path, HOOKED, loop).json()
    (finding,) = report["findings"]
    assert (finding["severity"], finding["per_step"], report["complete"]) == ("error", calls, True)
    assert finding["function"].endswith(function) and f"def {function}(" in finding["source"]


def test_a_sync_in_every_hook_is_an_error(tmp_path):
    report = NULL.record(tmp_path, HOOKED, "waits").json()
    found = {f["line"]: (f["severity"], f["reentrant"]) for f in report["findings"]}
    assert found == {
        line_of(HOOKED, "current_stream().synchronize()"): ("error", False),
        line_of(HOOKED, "# inside the checkpoint"): ("warning", True),
        line_of(HOOKED, "# outside it"): ("warning", False),
    }
    hooks = hooks_by_name(report)
    assert (hooks["waits_each_time"]["syncs"], hooks["waits_twice"]["syncs"]) == (40, 2)
    assert report["backward"] == {"passes": 1, "phases": 2}


def test_a_tiny_collective_in_every_hook_is_an_error(tmp_path):
    report = CPU.record(tmp_path, HOOKED, "collectives", tmp_path / "store").json()
    (finding,) = report["findings"]
    assert (finding["rule"], finding["severity"]) == ("small-collectives", "error")
    assert (finding["line"], finding["category"]) == (line_of(HOOKED, "# tiny"), "NET")
    assert (finding["per_step"], finding["min_bytes"], finding["max_bytes"]) == (40, 16, 64)
    counts = {name: hook["collectives"] for name, hook in hooks_by_name(report).items()}
    assert counts == dict(reduces_each=40, reduces_large=40, gathers_shards=40, reduces_buckets=5)


def test_a_hook_that_raises_raises_the_same(setup, tmp_path):
    recording = setup.record(tmp_path, HOOKED, "raises")
    env = {"LD_PRELOAD": null_device_alone() if setup.null_device else ""}
    assert recording.result.stdout == execute(setup.python, HOOKED, "raises", env=env).stdout
    caught, trace_function = results(recording)[0]
    assert (len(caught), caught[2][0], trace_function) == (13, ["from the hook", 90], "None")
    assert hooks_by_name(recording.json())["fails"]["invocations"] == 30


def finds_the_scan(report):
    return [f["function"] for f in alarms(report)] == [named("scans.<locals>.scan")]


@pytest.mark.parametrize("core", ["ctrace", "pytrace"])
def test_coverage_measures_the_same_and_the_scan_is_still_found(tmp_path, core):
    def measure(name, run):
        env = {"COVERAGE_CORE": core, "COVERAGE_FILE": tmp_path / name, "PYTHONPATH": CPU.extras}
        outcome = run(
            "-m", "coverage", "run", "--branch", "--include", HOOKED, HOOKED, "scans", env=env
        )
        listing = execute(CPU.python, "-m", "coverage", "json", "-q", "-o-", env=env).stdout
        return outcome, json.loads(listing)["files"]

    plain, expected = measure("plain", lambda *words, env: execute(CPU.python, *words, env=env))
    recording, measured = measure("both", lambda *words, env: CPU.record(tmp_path, *words, env=env))
    assert measured == expected and recording.result.stdout == plain.stdout
    assert "Trace function changed" not in recording.result.stderr
    assert finds_the_scan(recording.json())


def test_a_debugger_stops_in_a_traced_hook(tmp_path):
    """The 100th invocation is in step 3, which is traced."""
    statement = f"runpy.run_path({str(HOOKED)!r})"
    script = (
        f"import pdb, runpy, sys, torch._dynamo; sys.argv[1:] = ['scans']; pdb.run({statement!r})"
    )
    commands = f"tbreak {HOOKED}:{line_of(HOOKED, '# a breakpoint')}\nignore 1 99\ncontinue\n"
    commands += "p 'stopped', len(parameters)\ncontinue\n"
    recording = CPU.record(tmp_path, "-c", script, input=commands)
    assert "('stopped', 40)" in recording.result.stdout and "result " in recording.result.stdout
    assert finds_the_scan(recording.json())


def test_a_hook_that_cannot_be_traced_is_missing_coverage(tmp_path):
    recording = CPU.record(tmp_path, HOOKED, "takes_the_trace_function")
    assert "Could not look for repeated work" in notices(recording.json())["hook-not-traced"]
    assert recording.check() == 3
