"""scripts/checks/gate-accuracy: its patches are well formed, and it keeps score rightly."""

import ast
import runpy
from collections import Counter
from dataclasses import replace

import pytest

from gate_patches import BadPatch, check_out, read_patches
from harness import ROOT

PATCHES = read_patches()
script = runpy.run_path(str(ROOT / "scripts" / "checks" / "gate-accuracy"))

HEADER = "Subject: s\nProgram: gpt\nVerdict: pass\nReason: r\n"


def test_every_patch_applies_to_its_program_and_has_its_guilty_line(tmp_path):
    for patch in PATCHES:
        folder = f"{patch.program.entry.parent.relative_to(ROOT)}/"
        headings = [line for line in patch.diff.splitlines() if line.startswith("diff --git ")]
        assert all(f" a/{folder}" in h and f" b/{folder}" in h for h in headings), patch.name
        repository = tmp_path / patch.name
        check_out(patch.program, repository, patch)
        assert (repository / patch.program.entry.name).exists(), patch.name
        sources = {path: path.read_text() for path in repository.rglob("*.py")}
        for path, source in sources.items():
            ast.parse(source, path)
        if patch.guilty_line:
            assert any(patch.guilty_line in source for source in sources.values()), patch.name


@pytest.mark.parametrize("verdict", ["pass", "fail"])
def test_each_verdict_has_twenty_patches_and_half_are_blind(verdict):
    folders = Counter(patch.folder for patch in PATCHES if patch.verdict == verdict)
    assert folders.total() >= 20
    assert 2 * folders["informed"] <= folders.total()


@pytest.mark.parametrize(
    ("header", "fault"),
    [
        (HEADER.replace("Reason: r\n", ""), "lacks Reason"),
        (HEADER.replace("pass", "maybe"), "must be pass or fail"),
        (HEADER.replace("gpt", "bert"), "the program bert is none of"),
        (HEADER + "Verdict: fail\n", "repeated field"),
        (HEADER + "Line: x\n", "no guilty Line"),
    ],
)
def test_a_bad_header_is_refused(tmp_path, header, fault):
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "bad.patch").write_text(f"{header}\ndiff --git a/x b/x\n")
    with pytest.raises(BadPatch, match=f"bad.patch: .*{fault}"):
        read_patches(tmp_path)


def test_one_miss_in_twenty_meets_the_target_and_two_do_not():
    def outcomes(folder, verdict, misses):
        patch = replace(PATCHES[0], folder=folder, verdict=verdict)
        return [script["Outcome"](patch, index >= misses, False, []) for index in range(20)]

    under_target = script["groups_under_target"]
    assert under_target(outcomes("a", "pass", 1) + outcomes("b", "fail", 1)) == []
    assert under_target(outcomes("a", "pass", 2) + outcomes("a", "fail", 0)) == ["harmless"]
    assert under_target(outcomes("a", "fail", 2) + outcomes("b", "fail", 0)) == ["a"]


@pytest.mark.parametrize(
    ("outcome", "line", "leads"),
    [
        ("regressed", "loss.item()", True),
        ("regressed", "log(loss)", True),
        ("regressed", "step()", False),
        ("shown", "loss.item()", False),
    ],
)
def test_only_a_regressions_place_or_stack_leads_to_a_line(tmp_path, outcome, line, leads):
    (tmp_path / "train.py").write_text("print(loss.item())\nlog(loss)\nstep()\n")
    place = {"file": "train.py", "line": 1}
    stack = [{"file": None, "line": None}, {"file": "train.py", "line": 2}]
    change = place | {"outcome": outcome, "finding": 0}
    report = {"gate": {"changes": [change]}, "findings": [place | {"stack": stack}]}
    assert script["leads_to"](line, report, tmp_path) == leads
