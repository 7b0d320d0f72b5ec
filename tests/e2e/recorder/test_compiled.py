"""What is counted, and where, in PyTorch jobs that compile or capture."""

import json

import pytest

from harness import (
    LOOPBACK,
    PROGRAMS,
    alarms,
    changes,
    line_of,
    notices,
    record,
    results,
)

LOOPS = PROGRAMS / "recorder/compiled.py"
COUNTS = ["syncs", "stalls", "h2d_copies", "d2h_copies", "d2d_copies", "launches", "memsets"]


@pytest.fixture
def run(torch, tmp_path):
    """A test's runs share their caches, which start empty."""

    def record_loop(*arguments, python=torch, values="zeros", script=LOOPS):
        env = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "cache", "TORCHINDUCTOR_COMPILE_THREADS": 1}
        env |= {"TRITON_CACHE_DIR": tmp_path / "triton", "STALLTRACE_VALUES": values} | LOOPBACK
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        return record(folder, python, script, *arguments, env=env)

    return record_loop


def counts(row):
    return {name: row[name] for name in COUNTS}


def by_category(report, count="launches"):
    return {name: row[count] for name, row in report["categories"].items() if row[count]}


def regressed_at(report):
    regressions = [c for c in report["gate"]["changes"] if c["outcome"] == "regressed"]
    return {(change["name"], change["line"]) for change in regressions}


def test_inductors_launches_are_those_in_its_wrappers_whatever_the_cache_or_mode(run):
    cold = run("inductor", "default")
    (wrappers,), report = results(cold), cold.json()
    assert sorted(kernel["name"] for kernel in report["kernels"]) == wrappers["kernels"]
    assert report["per_step"]["launches"] == len(wrappers["kernels"]) + wrappers["products"] > 8
    assert by_category(report).keys() == {"FORWARD", "BACKWARD", "OPTIMIZER"}
    assert (report["steps"], report["findings"], report["outside"]["stalls"]) == (14, [], 0)
    assert "cache" not in {kernel["file"].partition("/")[0] for kernel in report["kernels"]}

    assert (cold.directory / "names.json").stat().st_size < 1 << 20, "the compiler is not sampled"

    warm = run("inductor", "default")
    assert counts(warm.json()["per_step"]) == counts(report["per_step"])
    assert cold.gate(warm.baseline())["verdict"] == warm.gate(cold.baseline())["verdict"] == "pass"

    graphed = run("inductor", "reduce-overhead")
    report, replayed = graphed.json(), json.loads(graphed.baseline().read_text())["per_step"]
    compiled = by_category(cold.json())
    assert replayed["replayed_launches"] == compiled["FORWARD"] + compiled["BACKWARD"]
    assert sorted(kernel["name"] for kernel in report["kernels"]) == wrappers["kernels"]
    assert report["findings"] == []


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.long)])
def test_a_compiled_optimizer_ends_a_step(run, any_torch, backend):
    report = run("optimizers", backend, python=any_torch).json()
    assert (report["steps"], report["backward"]["passes"]) == (14, 2)


@pytest.mark.long
def test_so_does_one_that_falls_back_to_eager(run):
    assert run("past_the_limit", values="true").json()["steps"] == 14


def test_an_optimizer_with_no_frame_of_its_own_is_not_forward(run):
    report = run("inlined", "0").json()
    launches = by_category(report)
    assert report["steps"] == 14
    assert run("inlined", "1").json()["steps"] >= 10, "a few updates pass before it is sure"
    assert launches.keys() == {"FORWARD", "BACKWARD", "OPTIMIZER"} and launches["OPTIMIZER"] >= 4


def test_other_writes_to_parameters_end_no_step(run):
    report = run("other_writes").json()
    assert (report["steps"], report["backward"]["passes"]) == (14, 3)


@pytest.mark.long
def test_findings_in_inductors_code_are_at_their_lines_and_survive_a_stale_cache(run, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(LOOPS.read_text())
    cold = run("waits", "inductor", script=script)
    found = {(f["rule"], f["category"], f["file"], f["line"]) for f in cold.json()["findings"]}
    lines = [line_of(script, mark) for mark in ("# uploads", "# scales")]
    assert found == {("sync-h2d-copy", "FORWARD", "train.py", line) for line in lines}
    assert cold.gate(run("waits", "none", script=script).baseline())["verdict"] == "pass"

    script.write_text("\n" + LOOPS.read_text())
    stale = run("waits", "inductor", script=script)
    (finding,) = alarms(stale.json())
    assert finding["source"] == "def loss_of(x):" and "somewhere in" in finding["message"]
    assert (
        stale.gate(cold.baseline())["verdict"] == cold.gate(stale.baseline())["verdict"] == "pass"
    )


def test_another_backends_findings_are_at_the_users_function(run):
    compiled = run("waits", "aot_eager")
    (finding,) = alarms(compiled.json())
    assert (finding["source"], finding["per_step"]) == ("def loss_of(x):", 2)
    assert compiled.gate(run("waits", "none").baseline())["verdict"] == "pass"


def test_compiling_does_not_make_it_another_job(run):
    eager, compiled = run("wide", "none"), run("wide", "aot_eager")
    report = compiled.gate(eager.baseline())
    assert report["job"]["input_size"] != eager.json()["job"]["input_size"]
    assert (report["verdict"], report["gate"]["job_changed"]) == ("pass", False)


def test_a_baseline_that_places_waits_in_the_compiler_still_gates(run, tmp_path):
    """Version 1 has such places, and Dynamo's names for the parts of a function."""
    recording = run("waits_after_a_break")
    now = json.loads(recording.baseline().read_text())
    generated = "torch/fx/experimental/proxy_tensor.py:2028 in wrapped", "forward"
    resumed = now["sites"][0]["file"], "waits_after_a_break.<locals>.loss_of"
    places = [(*resumed, "d2h", "__bool__"), (*generated, "h2d", "OpOverload.__call__")]
    places += [
        (
            resumed[0],
            resumed[1].replace("loss", "torch_dynamo_resume_in_loss") + "_at_9",
            "d2h",
            "item",
        )
    ]
    rows = [
        {"file": file, "function": function, "rule": f"sync-{way}-copy", "operation": operation}
        | {"severity": "error" if way == "h2d" else "note", "count": 1}
        for file, function, way, operation in places
    ]
    old = {"stalltrace_baseline": 1, "run": now["run"], "per_step": {"syncs": 3}, "calls": {}}
    path = tmp_path / "old.json"
    for sites, verdict in (rows, "pass"), (rows[::2], "fail"):
        old["run"].pop("rules", None)
        path.write_text(json.dumps(old | {"sites": sites, "functions": []}))
        assert recording.gate(path)["verdict"] == verdict


def test_a_replayed_step_has_the_eager_steps_work_in_each_category(run):
    eager, graphed = (run("whole_step", how) for how in ("eager", "graphed"))
    for count in "launches", "memsets", "d2d_copies":
        assert by_category(graphed.json(), count) == by_category(eager.json(), count)
    assert {"FORWARD", "BACKWARD", "CLIP", "OPTIMIZER"} <= by_category(eager.json()).keys()
    lines = (json.loads(each.baseline().read_text())["lines"] for each in (eager, graphed))
    assert (
        len(
            {
                str([(r["code"], r.get("launches")) for r in rows if "launches" in r])
                for rows in lines
            }
        )
        == 1
    )


def test_memory_that_only_a_graph_uses_gates(run):
    small, large = run("whole_step", "graphed"), run("whole_step", "graphed", str(64 << 20))
    assert changes(large.gate(small.baseline())) == ["steady_peak_bytes"]


def test_capturing_is_a_finding_only_if_it_never_ends(run):
    assert run("captures", "4").json()["findings"] == []
    found = alarms(run("captures", "20").json())
    assert any("captured, anew" in finding["message"] for finding in found)
    assert {finding["line"] for finding in found} == {line_of(LOOPS, "# captures")}


def test_more_collectives_in_a_graph_fail_the_gate_at_their_capture(run):
    old, new = run("collectives", "1"), run("collectives", "10")
    report = new.gate(old.baseline())
    assert (report["per_step"]["collectives"], report["ranks"]) == (10, 2)
    assert report["per_step"]["collective_bytes"] == 10 << 20
    assert report["totals"]["collectives"] == 2 * (14 * 10 + 1)
    assert ("collectives", line_of(LOOPS, "# reduces")) in regressed_at(report)


def test_more_triton_launches_fail_the_gate_and_autotuning_does_not(run):
    none, old, new = (run("triton_loop", count) for count in ("0", "1", "50"))
    assert changes(old.gate(none.baseline())) == []
    report = new.gate(old.baseline())
    assert ("looped_launches", line_of(LOOPS, "# launches")) in regressed_at(report)
    assert [(kernel["name"], kernel["per_step"]) for kernel in report["kernels"]] == [("bump", 50)]

    # A recorder that did not count these launches made no such count either.
    baseline = json.loads(none.baseline().read_text())
    del baseline["per_step"]["replayed_launches"]
    path = new.directory.with_name("older.json")
    path.write_text(json.dumps(baseline))
    report = new.gate(path)
    assert report["verdict"] == "pass" and "older-baseline" in notices(report)
