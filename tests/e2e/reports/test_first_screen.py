"""What a report opens with, when there are many findings."""

import re
from collections import Counter

import pytest

from browser import open_tab
from harness import PROGRAMS, TORCH, alarms, record, stalltrace

HEADING = re.compile(r"^(?:error|warning|note)  ([\w-]+)  ", re.MULTILINE)


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    program = PROGRAMS / "rules/near_misses.py"
    return record(tmp_path_factory.mktemp("many"), TORCH["newest"], program)


def test_six_findings_lead_with_line_and_fix_and_the_page_agrees(many, tmp_path):
    report, text = many.json(), many.text("--all")
    leading, others = alarms(report)[:6], alarms(report)[6:]
    screen, _, rest = text.partition("Each finding is explained after the tables.\n")
    assert len(others) > 10 and len(screen.splitlines()) <= 32
    for finding, shown in zip(leading, HEADING.split(screen)[2::2], strict=True):
        assert f"{finding['file']}:{finding['line']} " in shown and finding["fix"] in shown
    counts = Counter(finding["rule"] for finding in others)
    also = "Also: " + ", ".join(f"{count} {rule}" for rule, count in counts.items()) + "."
    assert also in screen
    after_tables = rest.partition("\nPeak device memory")[2]
    assert HEADING.findall(after_tables) == [finding["rule"] for finding in report["findings"]]

    stalltrace("report", many.directory, "--format=html", "-o", tmp_path / "many.html")
    with open_tab() as tab, tab.showing(tmp_path / "many.html") as page:
        rules = page.locator("article .row b").all_inner_texts()
        assert rules == HEADING.findall(screen) and also in page.inner_text("#findings")
