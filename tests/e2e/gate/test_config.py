"""stalltrace.conf: budgets, tolerances, accepted findings and categories."""

import json
import sys

import pytest

from harness import PROGRAMS, changes, line_of, notices, record, stalltrace

GATED = PROGRAMS / "gate/gated.py"
WHOLE = """\
# What the loop may do.
budget LOGGING syncs 1 because the loss is logged, see #12
budget calls helper 3 per step
budget peak_bytes 0.5 MB

accept sync-h2d-copy in gated.py:clip because it is fixed upstream
tolerance memsets off

category LOGGING
LOGGING function log
"""


def gated(folder, *plan):
    command = [sys.executable, "-S", GATED, *plan]
    return record(folder, *command, options=["--count=helper"])


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return gated(tmp_path_factory.mktemp("busy"), "uploads=1", "reads=2", "calls=3", "work=9")


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    return gated(tmp_path_factory.mktemp("quiet"), "reads=2", "calls=3", "work=8").baseline()


ACCEPTED = "accept sync-h2d-copy in clip because of a test\n"


@pytest.mark.parametrize(
    "subject, most, name, function",
    [
        ("syncs", 3, "syncs", "log"),
        ("sync-d2h-copy", 2, "sync-d2h-copy", "log"),
        ("CLIP h2d_copies", 1, "h2d_copies in CLIP", "clip"),
        ("calls helper", 3, "calls of helper", None),
        ("peak_bytes", 1 << 20, "peak_bytes", "<module>"),
        ("device_allocs", 0, None, None),
        ("collective-mismatch", 0, None, None),
    ],
)
def test_a_budget_allows_its_limit_and_no_more(busy, subject, most, name, function):
    rules = ACCEPTED + "CLIP function clip\n"
    assert busy.gate(config=f"{rules}budget {subject} {most}")["verdict"] == "pass"
    if most:
        report = busy.gate(config=f"{rules}budget {subject} {most - 1} because of the plan")
        (change,) = [c for c in report["gate"]["changes"] if c["outcome"] == "regressed"]
        assert (change["name"], change["after"], change["function"]) == (name, most, function)
        assert (change["config"]["line"], change["config"]["reason"]) == (3, "of the plan")


@pytest.mark.parametrize("budget", ["calls other 1", "step_ms 5", "blocked_ms 1 s"])
def test_a_budget_for_what_was_not_recorded_is_inconclusive(busy, budget):
    report = busy.gate(config=f"{ACCEPTED}budget {budget}")
    assert (
        report["verdict"] == "inconclusive"
        and ":2 has a budget" in notices(report)["missing-count"]
    )


@pytest.mark.parametrize(
    "place, matches",
    [
        ("in clip", True),
        ("in gated.py", True),
        ("in ./tests/programs/gate/gated.py:clip", True),
        ("in programs/gate/*.py:cl*", True),
        ("cudaMemcpy in clip", True),
        ("item in clip", False),
        ("in lip", False),
        ("in ated.py", False),
        ("in gated.py:log", False),
        ("in other.py:clip", False),
    ],
)
def test_accept_names_a_place(busy, place, matches):
    report = busy.gate(config=f"accept sync-h2d-copy {place} because it is known")
    assert report["verdict"] == ("pass" if matches else "fail")
    assert ("unused-accept" in notices(report)) != matches
    reasons = [finding["accepted_because"] for finding in report["findings"]]
    assert reasons == [None, "it is known" if matches else None]


def test_an_accepted_site_is_forgiven_its_own_counts_and_no_others(busy, quiet, tmp_path):
    exact = "".join(f"tolerance {name} 0\n" for name in ("syncs", "h2d_copies", "memsets"))
    report = busy.gate(quiet, config=ACCEPTED + exact)
    assert changes(report, "accepted") == ["sync-h2d-copy"]
    assert changes(report) == ["memsets"]
    worse = gated(tmp_path, "uploads=2", "reads=2", "calls=3", "work=9", "apart=1")
    assert "sync-h2d-copy" in changes(worse.gate(busy.baseline(), config=ACCEPTED))


@pytest.mark.parametrize(
    "tolerance, verdict", [("off", "pass"), ("1", "pass"), ("12 %", "pass"), ("10%", "fail")]
)
def test_a_tolerance_is_an_amount_a_share_or_off(busy, quiet, tolerance, verdict):
    assert busy.gate(quiet, config=f"{ACCEPTED}tolerance memsets {tolerance}")["verdict"] == verdict


def test_a_tolerance_for_time_needs_times(busy):
    assert busy.gate(busy.baseline(), "tolerance step_ms 10%")["verdict"] == "inconclusive"


def judged(report):
    rows = [(c["outcome"], c["name"], c["line"]) for c in report["gate"]["changes"]]
    return rows, [finding["category"] for finding in report["findings"]], report["notices"]


@pytest.mark.parametrize(
    "saved",
    [
        WHOLE.replace("\n", "\r\n").encode("utf-8-sig"),
        WHOLE.encode("utf-16"),
        WHOLE.upper().replace("FUNCTION LOG", "FUNCTION log").encode(),
        WHOLE.lower().encode(),
        WHOLE.replace(" ", "\t").replace("\n", " \n\n\t").encode(),
    ],
    ids=["windows", "utf-16", "upper", "lower", "tabs"],
)
def test_it_reads_the_same_however_it_was_saved(busy, quiet, saved):
    expected = judged(busy.gate(quiet, config=WHOLE))
    assert expected[0][:2] == [
        ("regressed", "syncs in LOGGING", line_of(GATED, "# the read")),
        ("regressed", "peak_bytes", line_of(GATED, "byref(device)")),
    ]
    assert judged(busy.gate(quiet, config=saved)) == expected


@pytest.mark.parametrize(
    "line, message",
    [
        ("budgte syncs 1", "Did you mean budget?"),
        ("budget synks 1", "Did you mean syncs?"),
        ("budget sync-d2h-cpy 1", "Did you mean sync-d2h-copy?"),
        ("budget CLIPP syncs 1", "Did you mean CLIP?"),
        ("budget CLIP peak_bytes 1", "peak_bytes is not divided by category"),
        ("budget syncs", "expected a number"),
        ("budget launches 1,200", "'1,200' is not a number"),
        ("budget syncs -1", "'-1' is not a number"),
        ("budget syncs 1 MB", "a count takes no unit"),
        ("budget peak_bytes 1 GBs", "Did you mean GB?"),
        ("budget peak_bytes 70 G", "Did you mean GB?"),
        ("budget peak_bytes 70 gigabytes", "Did you mean G"),
        ("budget syncs 1 per backward", "only 'calls' are counted per backward"),
        ("budget calls f 1 per backwrd", "Did you mean backward?"),
        ("budget calls 1", "'calls' takes a function"),
        ("budget syncs 1 becuase x", "Did you mean because"),
        ("tolerance syncs of", "Did you mean off?"),
        ("tolerance", "expected a count"),
        ("accept", "expected a rule"),
        ("accept explict-sync in f because x", "Did you mean explicit-sync?"),
        ("accept explicit-sync in f", "needs a reason"),
        ("accept explicit-sync in f because", "needs a reason"),
        ("accept explicit-sync in because x", "'in' takes FILE:FUNCTION"),
        ("accept explicit-sync because x", "expected: accept RULE"),
        ("accept explicit-sync in a.py:12 because x", "line numbers move"),
        ("CLIP fucntion f", "Did you mean function?"),
        ("budget " + "x" * 5000, "longer than 4096 bytes"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_gets_its_file_line_and_the_nearest_word(busy, tmp_path, line, message):
    (tmp_path / "stalltrace.conf").write_text(f"budget syncs 9\n\n{line}\n")
    error = stalltrace("check", busy.directory, cwd=tmp_path, status=2).stderr
    assert error.startswith("stalltrace: stalltrace.conf:3: ") and message in error


def test_report_reads_the_config_of_the_working_directory(busy, tmp_path):
    (tmp_path / "stalltrace.conf").write_text(WHOLE)
    text = stalltrace("report", busy.directory, cwd=tmp_path).stdout
    assert text.startswith("FAIL  0 errors, 1 warning, 0 notes, 2 over budget, 1 accepted\n")
    assert "over the budget of 1 (stalltrace.conf:2, because the loss is logged, see #12)" in text
    assert "Accepted at stalltrace.conf:6, because it is fixed upstream" in text
    missing = stalltrace("check", busy.directory, "--config=none.conf", status=2).stderr
    assert "cannot read the config file none.conf" in missing
    assert (
        json.loads(stalltrace("report", busy.directory, "--format=json").stdout)["verdict"]
        == "fail"
    )
