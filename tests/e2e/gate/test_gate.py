"""baseline, check and diff, on a loop whose counts the command line sets."""

import json
import shutil
import sys

import pytest

from harness import PROGRAMS, ROOT, changes, line_of, notices, record, stalltrace

GATED = PROGRAMS / "gate/gated.py"


@pytest.fixture
def run(tmp_path):
    def recorded(plan="", *options, program=GATED, **keywords):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        command = [sys.executable, "-S", program, *plan.split()]
        return record(folder, *command, options=options, **{"status": None} | keywords)

    return recorded


EXACT = (ROOT / "docs" / "config.md").read_text().partition("### Exact counts")[2].split("```")[1]


@pytest.mark.parametrize(
    "before, after, regressed",
    [
        ("uploads=1", "uploads=2", ["syncs", "h2d_copies"]),
        ("reads=1", "reads=1 more_reads=1", ["syncs", "d2h_copies"]),
        ("work=1000", "work=1001", ["memsets"]),
        ("pageable=1", "pageable=1 copies=1", ["d2d_copies"]),
        ("copies=3,5,4", "copies=6,8,7", ["d2d_copies"]),
        ("megabytes=100", "megabytes=104", ["peak_bytes"]),
    ],
)
def test_a_small_rise_fails_only_with_exact_counts(run, before, after, regressed):
    old, new = run(before), run(after)
    assert new.gate(old.baseline())["verdict"] == "pass"
    assert sorted(changes(new.gate(old.baseline(), EXACT))) == sorted(regressed)
    assert set(changes(old.gate(new.baseline(), EXACT), "improved")) >= set(regressed)


@pytest.mark.parametrize(
    "before, after",
    [
        ("uploads=1 reads=1/10", "uploads=1 reads=1/10"),
        ("reads=1/10 steps=29", "reads=1/10 steps=200"),
        ("reads=1/10 steps=200", "reads=1/10 steps=12"),
        ("reads=1/10 steps=12", "reads=1/10 steps=31"),
        ("reads=1/2 work=1,2 steps=13", "reads=1/2 work=1,2 steps=14"),
        ("reads=1/2 work=1,2 steps=14", "reads=1/2 work=1,2 steps=13"),
        ("reads=3,5,4,4,6 steps=12 apart=1", "reads=3,5,4,4,6 steps=33 apart=1"),
        ("reads=1/4 more_reads=1/5 steps=12", "reads=1/4 more_reads=1/5 steps=61"),
        ("", "reads=1/20"),
        ("reads=1/5 more_reads=1/20", "reads=1/5 more_reads=1/20"),
        ("reads=1/3 more_reads=1/10 steps=100", "reads=1/3 more_reads=1/10 steps=14"),
        ("reads=1", "reads=1,0,0 more_reads=0,1,1"),
        ("work=20", "work=20,20,20,20,25"),
        ("copies=500/40", "copies=500/40 steps=200"),
        ("megabytes=100", "megabytes=101"),
    ],
)
def test_near_misses_pass_with_exact_counts_too(run, before, after):
    report = run(after).gate(run(before).baseline(), EXACT)
    assert (report["verdict"], report["gate"]["compared"]) == ("pass", True)
    assert changes(report, "improved") == [] and report["gate"]["update_command"] is None


@pytest.mark.parametrize(
    "before, after, name", [("", "copies=50/3", "d2d_copies"), ("reads=1", "reads=1,1,50", "syncs")]
)
def test_much_more_work_in_a_few_steps_fails_by_the_mean(run, before, after, name):
    assert changes(run(after).gate(run(before).baseline(), EXACT))[0] == f"mean {name}"


def test_a_fix_comes_with_the_command_that_keeps_it(run):
    baseline = run("uploads=1").baseline()
    fixed = run("fills=1")
    text = stalltrace("check", fixed.directory, "--baseline", baseline).stdout
    assert text.startswith("PASS  0 regressions and 2 improvements")
    assert "better  sync-h2d-copy is gone" in text
    command = text.partition("To lock the improvements in: ")[2].split()
    assert command == ["stalltrace", "baseline", str(fixed.directory), "-o", str(baseline)]
    stalltrace(*command[1:])
    check = ["check", run("uploads=1").directory, "--baseline", baseline]
    stalltrace(*check, status=1)
    assert "over the baseline" in stalltrace(*check, "-o", baseline, status=2).stderr


def test_a_count_that_rose_is_laid_at_its_line(run):
    (change,) = run("copies=2").gate(run().baseline())["gate"]["changes"]
    assert (change["before"], change["after"]) == (0, 2)
    assert (change["function"], change["line"]) == ("forward", line_of(GATED, "# the copy"))
    assert change["summary"] == (
        "d2d_copies rose from 0 to 2 per step: +2 in forward (tests/programs/gate/gated.py)."
    )


def test_a_baseline_outlives_comments_a_move_and_another_working_directory(run, tmp_path):
    plan = "uploads=1 reads=1/5 copies=1"
    first, second = tmp_path / "one" / "src", tmp_path / "other" / "src"
    first.mkdir(parents=True)
    second.mkdir(parents=True)
    shutil.copy(GATED, first)
    (second / "gated.py").write_text(
        GATED.read_text().replace("\n    for", "\n    # why\n\n    for")
    )
    baseline = run(plan, program=first / "gated.py", cwd=first.parent).baseline()
    moved = run(plan, program=second / "gated.py", cwd=second.parent)
    assert moved.baseline().read_text() == baseline.read_text()
    assert str(tmp_path) not in baseline.read_text() and len(baseline.read_text()) < 3000
    for recording in moved, run(plan, program="gated.py", cwd=second):
        assert recording.gate(baseline)["gate"]["changes"] == []


@pytest.mark.parametrize(
    "plan, options, env, notice",
    [
        ("steps=11", [], {}, "too-few-steps"),
        ("steps=11 uploads=2", [], {}, "too-few-steps"),
        ("kill=1", [], {}, "unfinished-trace"),
        ("status=4", [], {}, "job-failed"),
        ("", ["--gpu=h100"], {}, "other-setup"),
        ("", ["--gpus-per-host=1"], {}, "other-setup"),
        ("", [], {"RANK": 0, "WORLD_SIZE": 2}, "other-setup"),
    ],
)
def test_what_cannot_be_judged_is_never_a_pass_or_an_improvement(run, plan, options, env, notice):
    report = run(plan, *options, env=env).gate(run("uploads=1").baseline())
    assert report["verdict"] == "inconclusive" and notice in notices(report)
    assert changes(report, "improved") == [] and report["gate"]["update_command"] is None


@pytest.mark.parametrize("fact, value", [("ranks", "2"), ("device", "gpu"), ("values", "true")])
def test_another_device_or_world_size_is_not_compared(run, fact, value):
    baseline = run().baseline()
    content = json.loads(baseline.read_text())
    content["run"][fact] = value
    baseline.write_text(json.dumps(content))
    report = run("uploads=1").gate(baseline)
    assert (report["verdict"], report["gate"]["changes"]) == ("inconclusive", [])
    assert f"has {value}." in notices(report)["other-setup"]


def test_counted_calls_gate_and_must_be_recorded(run):
    baseline = run("calls=2", "--count=helper").baseline()
    assert changes(run("calls=3", "--count=helper").gate(baseline), "regressed") == [
        "calls of helper"
    ]
    report = run("calls=3").gate(baseline)
    assert report["verdict"] == "inconclusive"
    assert "--count helper" in notices(report)["missing-count"]
    renamed = run("", "--count=helper")
    assert renamed.gate(baseline)["verdict"] == "inconclusive"
    assert renamed.gate(config="budget calls helper 1")["verdict"] == "inconclusive"
    assert renamed.gate(config="budget calls helper 0")["verdict"] == "pass"


def test_diff_takes_recordings_and_baselines_and_exits_0(run):
    old, new = run("reads=1"), run("uploads=1")
    for sides in [
        (a, b) for a in (old.directory, old.baseline()) for b in (new.directory, new.baseline())
    ]:
        report = json.loads(stalltrace("diff", *sides, "--format=json").stdout)
        assert changes(report, "regressed") == ["sync-h2d-copy"]
        assert changes(report, "improved") == ["sync-d2h-copy"]
        assert "gated.py" in stalltrace("diff", *sides).stdout
    assert "diff takes OLD and NEW" in stalltrace("diff", old.directory, status=2).stderr


def test_baseline_writes_nothing_unsound_and_replaces_only_a_baseline(run, tmp_path):
    path = tmp_path / "train.py"
    assert (
        "steady steps"
        in stalltrace("baseline", run("steps=5").directory, "-o", path, status=3).stderr
    )
    assert not path.exists()
    path.write_text("precious")
    assert (
        "is not a baseline" in stalltrace("baseline", run().directory, "-o", path, status=2).stderr
    )
    assert path.read_text() == "precious"


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda text: "", ":1: "),
        (lambda text: text[:300], "Make the baseline again"),
        (lambda text: '{"schema": 1}', "it is not a baseline"),
        (lambda text: text.replace('_baseline": 2', '_baseline": 3'), "upgrade stalltrace"),
        (lambda text: text.replace('\n  "calls', '\n<<<<<<< HEAD\n  "calls'), "merge conflict"),
        (lambda text: text.replace('"syncs": 1', '"syncs": -1'), '"syncs" must be a number'),
        (lambda text: text.replace('"error"', '"bad"'), 'row 1 of "sites": "severity" is'),
        (lambda text: text.replace('"cause"', '"outside": 1, "cause"'), '"outside" needs a total'),
        (lambda text: text.replace('"rule":', '"ruler":'), '"rule" is missing'),
        (lambda text: text + " " * (4 << 20), "larger than 4 MB"),
    ],
)
def test_a_damaged_baseline_is_refused_by_cause(run, damage, message):
    recording = run("uploads=1")
    path = recording.baseline()
    path.write_text(damage(path.read_text()))
    assert message in stalltrace("check", recording.directory, "--baseline", path, status=2).stderr


def test_a_baseline_reads_the_same_after_a_windows_checkout(run):
    recording = run("uploads=1")
    path = recording.baseline()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert recording.gate(path)["verdict"] == "pass"


def test_a_new_baseline_is_not_offered_as_the_way_past_a_budget(run, tmp_path):
    old, new = run("uploads=2"), run("uploads=1")
    (tmp_path / "budget.conf").write_text("budget syncs 0\n")
    options = ["--baseline", old.baseline(), "--config", tmp_path / "budget.conf"]
    text = stalltrace("check", new.directory, *options, status=1).stdout
    assert "over budget" in text and "To lock the improvements in" in text
    assert "If this is intended" not in text
