"""scripts/checks/gallery: one real entry against the page, and what makes the script fail."""

import runpy

import pytest

from framework_entries import STACKS, packages_of
from harness import PACKAGES, ROOT, TORCH, Recording, execute

pytestmark = pytest.mark.timed_findings

SCRIPT = ROOT / "scripts" / "checks" / "gallery"
gallery = runpy.run_path(str(SCRIPT))

STACK = [{"kind": "native", "file": "libc10.so"}, {"kind": "python", "file": "a/b.py"}]
READ = {"rule": "sync-d2h-copy", "category": "CLIP", "file": "a/b.py", "line": 7, "stack": STACK}
READ["advice"] = None
ADVISED = READ | {"advice": {"name": "a", "setting": "x"}}
KEY = "sync-d2h-copy CLIP a/b.py:7"


def test_the_trainers_findings_are_what_a_run_finds(tmp_path):
    """Its tuned run compiles, so that is left to a long test in test_frameworks.py."""
    stack, path = STACKS["hf_trainer"], packages_of("hf_trainer")
    report = gallery["record"](stack, TORCH["newest"], path, tmp_path / "default")
    section = gallery["describe"](stack, path, report, report).section
    assert f"{section}\n## " in (ROOT / "docs" / "gallery.md").read_text()


@pytest.mark.long
@pytest.mark.parametrize("stack", ["hf_trainer_compiled", "fsdp2_compiled"])
def test_a_compiled_entry_is_what_a_run_finds_and_passes_the_gate(tmp_path, stack):
    env = {"STALLTRACE_CACHE": PACKAGES}
    execute(SCRIPT, "--check", stack, "-o", tmp_path, env=env, timeout=1000)
    report = Recording(tmp_path / stack / "traces", None).gate()
    assert (report["verdict"], report["values"], report["rules_not_run"]) == ("pass", "true", [])
    assert {"FORWARD", "BACKWARD"} <= {kernel["category"] for kernel in report["kernels"]}


@pytest.mark.parametrize(
    ("verdicts", "default", "tuned", "fault"),
    [
        ({}, [READ], [READ], "a finding has no verdict"),
        ({KEY: {}}, [], [], "a verdict has no finding"),
        ({KEY: {}}, [ADVISED], [ADVISED], "its setting does not remove"),
        ({KEY: {"setting": "x"}}, [READ], [READ], "its setting does not remove"),
        ({KEY: {}}, [READ], [], "advises no setting"),
        ({}, [], [READ], "tuning adds"),
    ],
)
def test_verdicts_must_match_the_runs(verdicts, default, tuned, fault):
    stack = gallery["Stack"]("name", "Title", [], verdicts=verdicts)
    with pytest.raises(gallery["Mismatch"], match=f"{fault}: {KEY}"):
        gallery["check_verdicts"](stack, {"findings": default}, {"findings": tuned})


def test_syncs_must_match_pytorchs_count():
    report = {"warmup_steps": 2, "findings": [READ | {"per_step": 2}]}
    gallery["compare_with_oracle"](report, [{"/e/site-packages/a/b.py:7": 2}] * 9)
    with pytest.raises(gallery["Mismatch"], match="PyTorch {'a/b.py': 3}"):
        gallery["compare_with_oracle"](report, [{"/e/site-packages/a/b.py:7": 3}] * 9)


def test_a_sync_in_a_few_steps_must_match_too():
    report = {"warmup_steps": 2, "findings": [READ | {"per_step": 0.222222}]}
    read, once = {"/e/site-packages/a/b.py:7": 1}, {"/e/site-packages/a/c.py:1": 1}
    gallery["compare_with_oracle"](report, [{}, {}, read, once, read, *[{}] * 7])
    with pytest.raises(gallery["Mismatch"], match="PyTorch {'a/b.py': 0.333}"):
        gallery["compare_with_oracle"](report, [{}, {}, read, read, read, *[{}] * 7])


def test_a_page_that_is_out_of_date_fails():
    page = (ROOT / "docs" / "gallery.md").read_text()
    row = next(line for line in page.splitlines() if line.startswith("| [FSDP2]"))
    with pytest.raises(gallery["Mismatch"], match="out of date"):
        gallery["check_page"](gallery["Entry"](row, "## FSDP2\n\nSomething is found.\n"))
    with pytest.raises(gallery["Mismatch"], match="lacks the row"):
        gallery["check_page"](gallery["Entry"](f"{row} 1 |", "## FSDP2\n"))
