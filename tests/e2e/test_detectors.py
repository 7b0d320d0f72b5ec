import re

from harness import PROGRAMS, record

PROGRAM = PROGRAMS / "detectors.py"


def test_each_line_has_exactly_the_findings_that_its_comment_lists(any_torch, tmp_path):
    expected = {
        (number, verdict)
        for number, line in enumerate(PROGRAM.read_text().splitlines(), 1)
        for verdict in re.findall(r"[a-z2-]+/(?:error|warning|note)/[A-Z]+", line)
    }
    report = record(tmp_path, any_torch, PROGRAM).json()
    found = [
        (f["line"], f"{f['rule']}/{f['severity']}/{f['category']}") for f in report["findings"]
    ]
    assert sorted(found) == sorted(expected)
    assert len({verdict.partition("/")[0] for _, verdict in expected}) == 5
    severities = [finding["severity"] for finding in report["findings"]]
    assert severities == sorted(severities, key=["error", "warning", "note"].index)
    assert report["warmup_steps"] == 5
