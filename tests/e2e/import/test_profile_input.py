"""A profile's waits for a DataLoader and for the GPU."""

import pytest

from harness import findings_of
from profiles import imported, loop

pytestmark = pytest.mark.timed_findings

MS = 10**6
LOADER = "torch/utils/data/dataloader.py(700): __next__"


def fed(folder, waits_ms, iterator="_MultiProcessing", gpu_ms=20, has_backlog=False):
    """Each step waits for a batch, and reads a result from the GPU after that or before."""
    waits = iter(waits_ms)

    def body(profile):
        profile.launch("aten::add")
        if not has_backlog:
            profile.read(ns=gpu_ms * MS)
        with (
            profile.python("train.py(7): main"),
            profile.python("/lib/site-packages/" + LOADER, "train.py:12"),
            profile.range(f"enumerate(DataLoader)#{iterator}DataLoaderIter.__next__"),
        ):
            profile.tick(next(waits) * MS)
        if has_backlog:
            profile.read(ns=gpu_ms * MS)

    report = imported(folder, loop(body, len(waits_ms))).json()
    assert "input-stall" not in report["rules_not_run"]
    return report, findings_of(report, "input-stall")


def test_a_loader_with_no_workers_is_found_at_the_line_that_asks(tmp_path):
    report, (finding,) = fed(tmp_path, [30] * 4, "_SingleProcess")
    assert (finding["subject"], finding["severity"]) == ("no-workers", "warning")
    assert (finding["file"], finding["line"]) == ("train.py", 12)
    times = finding["host"]["ms"], report["host"]["input_ms"], report["host"]["gpu_ms"]
    assert times == pytest.approx((30, 30, 20), rel=0.01)


def test_a_backlog_that_hides_the_wait_makes_it_a_note(tmp_path):
    _, (finding,) = fed(tmp_path, [10] * 4, "_SingleProcess", gpu_ms=50, has_backlog=True)
    assert finding["severity"] == "note"


@pytest.mark.parametrize(
    ("waits_ms", "subjects"),
    [
        ([0, 0, 0, 80] * 4, ["too-few-workers"]),
        (([0] * 19 + [200]) * 3, ["late-batches"]),
        ([4, 0, 0, 1] * 2, []),
    ],
)
def test_workers_on_a_gpu_are_judged_by_the_mean(tmp_path, waits_ms, subjects):
    assert [finding["subject"] for finding in fed(tmp_path, waits_ms)[1]] == subjects


def test_a_quick_loader_that_is_held_up_twice_is_no_finding(tmp_path):
    assert fed(tmp_path, [0, 9, 0, 0, 0, 1, 12, 0], "_SingleProcess")[1] == []
