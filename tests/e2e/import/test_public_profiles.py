"""Public profiles in other formats, from other GPUs: of Kineto, TraceLens and HTA."""

import sys

import pytest

from harness import ROOT, execute, findings_of, notices
from profiles import import_files

SHARED = ROOT.parent / "shared"
TRACES, CASES = SHARED / "measured/traces", SHARED / "cases/files"
pytestmark = [
    pytest.mark.timed_findings,
    pytest.mark.skipif(
        not (TRACES.is_dir() and CASES.is_dir()), reason=f"there are no profiles in {SHARED}"
    ),
]


def launches(report):
    return {name: row["launches"] for name, row in report["categories"].items() if row["launches"]}


@pytest.mark.long
def test_every_count_equals_that_of_a_separate_script():
    paths = sorted(SHARED.rglob("*.json.gz"))
    table = execute(sys.executable, ROOT / "scripts/checks/check-import", *paths).stdout
    assert table.count("| the same |") == len(paths) > 0


def test_resnet_of_2021(tmp_path):
    report = import_files(tmp_path, TRACES / "resnet50-v100-0-workers.json.gz").json()
    assert (report["steps"], report["steady_steps"], report["backward"]["passes"]) == (6, 6, 1)
    assert launches(report) == {"FORWARD": 279, "BACKWARD": 539, "OPTIMIZER": 644}
    found = [(f["rule"], f["category"], f["file"], f["line"]) for f in report["findings"]]
    assert sorted(found) == [
        ("input-stall", "DATA", "resnet50_profiler_api.py", 42),
        ("per-tensor-launches", "OPTIMIZER", "torch/optim/_functional.py", 173),
        ("slow-precision", "FORWARD", "resnet50_profiler_api.py", 46),  # volta_scudnn kernels
        ("sync-h2d-copy", "DATA", "resnet50_profiler_api.py", 44),
    ]
    (stall,) = findings_of(report, "input-stall")
    assert (stall["subject"], round(stall["host"]["ms"])) == ("no-workers", 69)


def test_four_workers_end_that_stall(tmp_path):
    report = import_files(tmp_path, TRACES / "resnet50-v100-4-workers.json.gz").json()
    assert findings_of(report, "input-stall") == [] and round(report["host"]["input_ms"], 1) == 1.4


def test_resnet_on_rocm(tmp_path):
    report = import_files(tmp_path, TRACES / "resnet-mi300x.json.gz").gate()
    assert (report["verdict"], report["steady_steps"]) == ("pass", 3)
    # The profile has 705 batched_transpose kernels.
    assert [f["subject"] for f in report["findings"]] == ["layout-changes"]
    assert launches(report) == {"FORWARD": 214, "BACKWARD": 527, "OPTIMIZER": 1, "NET": 4}


def test_a_function_mode_hides_no_operation(tmp_path):
    recording = import_files(tmp_path, TRACES / "timesformer-h100.json.gz")
    copies = [f for f in recording.json()["findings"] if f["rule"].endswith("-copy")]
    found = [(f["function"], f["operation"]) for f in copies]
    assert found == [("_ensure_tensor_on_device", "to")] * 2
    assert "__torch_function__" not in recording.text()


def test_item_blocks_in_a_profile_without_sync_calls(tmp_path):
    report = import_files(tmp_path, CASES / "no-sync-calls").json()
    assert "no-sync-calls" in notices(report)
    assert {f["rule"] for f in report["findings"]} == {"sync-d2h-copy", "unaligned-shape"}
    assert "item" in {f["operation"] for f in report["findings"]}


def test_a_compiled_forward_pass_is_forward(tmp_path):
    report = import_files(tmp_path, CASES / "compiled-v100.json.gz").json()
    assert launches(report)["FORWARD"] == 857 and "UNKNOWN" not in launches(report)
