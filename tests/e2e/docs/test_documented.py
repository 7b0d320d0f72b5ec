"""Each rule's entry in docs/findings.md: its bug gives its report, and its fix gives none."""

import os
import re

import pytest

from harness import PROGRAMS, ROOT, SETUPS, alarms, findings_of, torch_release

PAGE = (ROOT / "docs" / "findings.md").read_text()
ENTRIES = {
    rule: (change, report)
    for rule, change, report in re.findall(
        r"^## ([a-z0-9-]+)\n.*?```diff\n(.*?)```\n\n```\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL
    )
}


def run(folder, change, sign):
    folder.mkdir()
    script = folder / "train.py"
    script.write_text(
        "".join(f"{line[1:]}\n" for line in change.splitlines() if line[:1] in " " + sign)
    )
    os.utime(script, (0, 0))  # or it would seem to have been edited since the warm start
    ranks = 4 if "this_host" in change else 2 if re.search("dist|parallel", change) else 1
    command = [PROGRAMS / "docs/documented.py", script, ranks]
    options = ["--gpus-per-host=2"] if ranks == 4 else []
    return SETUPS["null"].record(folder, *command, options=options, status=None)


def comparable(text):
    """PyTorch's lines move with each release, and so do its cache's segments. Python 3.10 does not
    name classes, and from 3.12 a comprehension has no frame."""
    if torch_release(SETUPS["null"].python) < (2, 16):
        text = re.sub(r"(allocator-churn  \w+).*", r"\1", text)
    text = text.replace("<listcomp>", "<module>")
    text = re.sub(r"(torch/\S+):\d+ in (\w+\.)?", r"\1 in ", text)
    return re.sub(r"[\d.]+ ms|/\S+/(?=train.py)", "", text)


def test_every_rule_has_an_entry():
    sources = "".join(path.read_text() for path in (ROOT / "analyzer" / "detect").glob("*.c"))
    assert set(ENTRIES) == set(re.findall(r'const struct detector \w+ = {[^"]*"(.*?)"', sources))


@pytest.mark.parametrize("rule", ENTRIES)
def test_the_bug_gives_the_report_and_the_fix_none(tmp_path, rule):
    change, report = ENTRIES[rule]
    assert report.split()[1] == rule
    assert comparable(report) in comparable(run(tmp_path / "bug", change, "-").text())
    fixed = run(tmp_path / "fixed", change, "+").json()
    assert (alarms(fixed), findings_of(fixed, rule), fixed["verdict"]) == ([], [], "pass")
