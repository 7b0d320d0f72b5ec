"""The gate on real PyTorch, against tests/programs/gate/pull_requests.py."""

import pytest

from harness import PROGRAMS, TORCH, record

PROGRAM = PROGRAMS / "gate/pull_requests.py"
REGRESSIONS = [
    "final_evaluation",
    "early_norms",
    "unpinned",
    "unpinned_and_blocking",
    "whole_buffer",
    "average_in_a_loop",
    "check_in_place_of_log",
]


def judged(folder, name):
    old, new = (
        record(folder / side, TORCH["newest"], PROGRAM, name, side) for side in ("old", "new")
    )
    return new.gate(old.baseline())


@pytest.mark.parametrize("name", REGRESSIONS)
def test_a_regression_fails_at_its_line(tmp_path, name):
    first = judged(tmp_path, name)["gate"]["changes"][0]
    comment = PROGRAM.read_text().splitlines()[first["line"] - 1].partition("  # ")[2]
    assert first["outcome"] == "regressed" and name in comment.split(", ")


@pytest.mark.parametrize("name", ["into_method", "second_read_first", "late_read"])
def test_a_harmless_change_passes(tmp_path, name):
    assert judged(tmp_path, name)["verdict"] == "pass"
