"""Tensor counts and the peak against PyTorch's own statistics, and the two memory rules."""

import shutil

import pytest

from harness import (
    EXAMPLES,
    PROGRAMS,
    SETUPS,
    ZEROS,
    Recording,
    alarms,
    line_of,
    record,
    results,
    torch_release,
)

MEMORY = PROGRAMS / "rules/memory.py"
NULL = SETUPS["null"]

TRANSFORMER = (
    f"import json, runpy, sys, torch; sys.path.insert(0, '{EXAMPLES}')\n"
    f"runpy.run_path('{EXAMPLES}/clipping_fixed.py', run_name='__main__')\n"
    "print('result', json.dumps([torch.cuda.memory_stats(), torch.cuda.max_memory_allocated()]))"
)


NAMED = [
    ("keeps_outputs", "memory-growth", "warning", "# kept for ever"),
    ("keeps_outputs_of_any_size", "memory-growth", "warning", "# kept among others"),
    ("keeps_them_later", "memory-growth", "warning", "# kept from half way"),
    ("keeps_some", "memory-growth", "note", None),
    ("keeps_some_examined", "memory-growth", "note", "# kept now and then"),
    ("appends", "memory-growth", "warning", "# ever longer"),
    ("keeps_losses", "memory-growth", "note", "# a scalar"),
    ("empties_the_cache", "allocator-churn", "warning", "# each step"),
    ("empties_it_rarely", "allocator-churn", "note", "# now and then"),
    ("outgrows_the_cache", "allocator-churn", "warning", "# larger each time"),
    ("pins_anew", "allocator-churn", "warning", "# never reused"),
]
BOUNDED = ["keeps_the_latest", "flushes", "varies", "longer_batches", "reuses_its_caches"]


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    """For each loop, its own recording and PyTorch's peak."""
    folder = tmp_path_factory.mktemp("loops")
    everything = NULL.record(folder, MEMORY, "peaks_late", *BOUNDED, *[row[0] for row in NAMED])
    found = {}
    for loop, pid, peak in results(everything):
        only_its_own = shutil.ignore_patterns("*.trace")
        shutil.copytree(everything.directory, folder / loop, ignore=only_its_own)
        shutil.copy(next(everything.directory.glob(f"*-{pid}-*.trace")), folder / loop)
        found[loop] = Recording(folder / loop, everything.result), peak
    return found


def check_breakdown(memory):
    breakdown = memory["breakdown"]
    assert breakdown["bytes"] == memory["peak_bytes"] and breakdown["unattributed_bytes"] == 0
    assert sum(breakdown["categories"].values()) == breakdown["bytes"]
    assert sum(site["bytes"] for site in breakdown["sites"]) == breakdown["bytes"]
    assert breakdown["categories"]["UNKNOWN"] < 0.01 * breakdown["bytes"]
    # AdamW keeps two moments for each parameter.
    assert breakdown["categories"]["OPTIMIZER"] > 1.9 * breakdown["categories"]["PARAMETER"] > 0


def test_counts_and_the_peak_equal_pytorchs_own(any_torch, tmp_path):
    recording = record(tmp_path, any_torch, "-c", TRANSFORMER, "--amp", "--steps=14", warm=True)
    report, (stats, peak) = recording.json(), results(recording)[0]
    assert report["totals"]["tensor_allocs"] == stats["allocation.all.allocated"]
    assert report["totals"]["tensor_bytes"] == stats["allocated_bytes.all.allocated"]
    assert report["memory"]["peak_bytes"] == peak
    assert report["memory"]["reserved_bytes"] == stats["reserved_bytes.all.peak"]
    check_breakdown(report["memory"])
    by_category = sum(counts["tensor_bytes"] for counts in report["categories"].values())
    assert by_category == report["per_step"]["tensor_bytes"]
    assert "Peak device memory: " in recording.text() and alarms(report) == []


def test_the_async_backend_is_followed_too(any_torch, tmp_path):
    env = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    recording = record(tmp_path, any_torch, "-c", TRANSFORMER, "--amp", env=env | ZEROS)
    report, (_, peak) = recording.json(), results(recording)[0]
    assert report["memory"]["peak_bytes"] == peak
    assert report["totals"]["tensor_allocs"] == report["totals"]["device_allocs"] > 5000
    check_breakdown(report["memory"])
    assert alarms(report) == [] and report["verdict"] == "pass"


def test_a_peak_outside_examined_steps_is_exact_and_says_so(loops):
    recording, peak = loops["peaks_late"]
    memory = recording.json()["memory"]
    assert (memory["peak_bytes"], memory["peak_step"]) == (peak, 18)
    assert memory["breakdown"]["bytes"] < memory["peak_bytes"] - (1 << 27)
    assert "That step was not examined" in recording.text()
    assert recording.json()["findings"] == []


def test_host_allocations_with_no_safe_stack_are_not_given_to_the_next_category(tmp_path):
    script = (
        "import torch; model = torch.nn.Linear(8, 8)\n"
        "optimizer = torch.optim.SGD(model.parameters())\n"
        "for _ in range(12):\n"
        "    model(torch.ones(8)).sum().backward(); [bytes(999) for _ in range(20000)]\n"
        "    optimizer.step()"
    )
    categories = SETUPS["cpu"].record(tmp_path, "-c", script).json()["categories"]
    assert categories["UNKNOWN"]["host_allocs"] == pytest.approx(20000, abs=1000)
    assert categories["OPTIMIZER"]["host_allocs"] < 1000


def test_cpu_tensors_equal_the_profilers(tmp_path):
    script = (
        "import json, torch; model = torch.nn.Linear(8, 8)\n"
        "optimizer = torch.optim.AdamW(model.parameters())\n"
        "def step():\n"
        "    optimizer.zero_grad(); model(torch.ones(4, 8)).sum().backward(); optimizer.step()\n"
        "for _ in range(12): step()\n"
        "with torch.profiler.profile(profile_memory=True) as profile: step()\n"
        "sizes = [event.nbytes() for event in profile.profiler.kineto_results.events()]\n"
        "print('result', json.dumps([size for size in sizes if size > 0]))"
    )
    recording = SETUPS["cpu"].record(tmp_path, "-c", script)
    report, (sizes,) = recording.json(), results(recording)
    counts = report["per_step"]
    assert (counts["cpu_tensor_allocs"], counts["cpu_tensor_bytes"]) == (len(sizes), sum(sizes))
    assert report["categories"]["FORWARD"]["cpu_tensor_bytes"] == 4 * 8 * 4
    assert (counts["tensor_allocs"], report["memory"]) == (0, None)


@pytest.mark.parametrize(("loop", "rule", "severity", "place"), NAMED)
def test_growth_and_churn_are_named(loops, loop, rule, severity, place):
    report = loops[loop][0].json()
    finding, *others = report["findings"]
    if loop == "appends" and torch_release(NULL.python) < (2, 16):
        others = [other for other in others if other["severity"] != "note"]  # its cache grows too
    assert (finding["rule"], finding["severity"], others) == (rule, severity, [])
    assert finding["line"] == (line_of(MEMORY, place) if place else 0)
    if rule == "memory-growth" and severity == "warning":
        assert finding["growth_bytes"] == 32 * 256 * 4


@pytest.mark.parametrize("loop", BOUNDED)
def test_bounded_memory_is_no_finding(loops, loop):
    report = loops[loop][0].json()
    assert report["findings"] == [] and report["verdict"] == "pass"
