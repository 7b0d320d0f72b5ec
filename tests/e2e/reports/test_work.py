"""The table of work, against PyTorch's own count of FLOPs and against sums done by hand."""

import re
import sys

import pytest

from browser import open_tab
from harness import PROGRAMS, TORCH, record, results, stalltrace

PROGRAM = PROGRAMS / "reports/flops.py"
TOKENS = 2 * 48
LONG = pytest.mark.long


@pytest.fixture(scope="module")
def transformer(tmp_path_factory):
    return record(tmp_path_factory.mktemp("work"), TORCH["newest"], PROGRAM, "transformer")


@pytest.fixture(scope="module")
def work(transformer):
    return transformer.json()["work"]


def test_a_transformers_flops_are_those_that_pytorch_counts(transformer, work):
    assert work["flops"] == pytest.approx(results(transformer)[0], rel=0.01)
    assert any("attention_backward" in row["operator"] for row in work["rows"])


@pytest.mark.parametrize(
    ("release", "arguments"),
    [
        ("newest", "resnet"),
        pytest.param("newest", "transformer autocast", marks=LONG),
        pytest.param("oldest", "transformer autocast", marks=LONG),
        pytest.param("oldest", "transformer", marks=LONG),
        pytest.param("oldest", "resnet autocast", marks=LONG),
    ],
)
def test_other_models_flops_are_those_that_pytorch_counts(tmp_path, release, arguments):
    recording = record(tmp_path, TORCH[release], PROGRAM, *arguments.split())
    assert recording.json()["work"]["flops"] == pytest.approx(results(recording)[0], rel=0.01)


def test_a_module_has_its_backward_work_and_not_that_of_modules_inside_it(work):
    modules = {row["file"] and row["module"]: row for row in work["modules"]}
    names = [row["module"] for row in work["modules"] if not row["file"]]
    assert sorted(names) == ["BACKWARD", "FORWARD", "OPTIMIZER"]
    if "Block" not in modules:
        pytest.skip("Python 3.10 does not name a method's class")
    # A product and its two gradients, for each layer.
    assert modules["Block"]["flops"] == 2 * 2 * 3 * (2 * TOKENS * 32 * 64)
    assert modules["Linear"]["flops"] == 3 * (2 * TOKENS * 32 * 64)
    rows = {(row["module"], row["operator"]): row for row in work["rows"]}
    assert rows["Block", "gelu"]["calls"] == 2
    assert rows["Block", "gelu"]["bytes"] == 2 * 2 * TOKENS * 64 * 4


def test_nothing_is_counted_twice_or_lost(transformer, work):
    for figure in "calls", "launches", "flops", "bytes":
        for rows in work["modules"], work["rows"]:
            assert sum(row[figure] for row in rows) == pytest.approx(
                work[figure], abs=len(rows) / 4
            )
    step = transformer.json()["per_step"]
    queued = step["launches"] + step["memsets"] + step["d2d_copies"]
    assert (work["launches"], work["other_launches"], work["steady"]) == (queued, 0, True)


def test_the_text_and_the_page_show_the_same_rows(transformer, work, tmp_path):
    text = transformer.text("--all").partition("by module and operator\n")[2].partition("\n\n")[0]
    names = [re.split(r"B  +", line)[-1] for line in text.splitlines()]
    assert len(names) == len(work["modules"]) + len(work["rows"]) + 1 and names[-1] == "all"
    stalltrace("report", transformer.directory, "--format=html", "-o", tmp_path / "work.html")
    with open_tab() as tab, tab.showing(tmp_path / "work.html") as page:
        page.locator("#work").get_by_role("button", name="Show all").click()
        assert page.locator("#work tbody td:first-child").all_inner_texts() == names[:-1]
        assert text.split()[-5:-3] == page.inner_text("#work p >> nth=0").split()[2:4]


def test_a_recording_without_operators_has_no_table(tmp_path):
    recording = record(tmp_path, sys.executable, PROGRAMS / "gate/gated.py")
    assert recording.json()["work"] is None and "by module" not in recording.text()
