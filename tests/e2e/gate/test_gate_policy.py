"""The gate's policy, as pairs of small loops. The line to blame ends in "# guilty"."""

import sys
import textwrap

import pytest

from harness import PROGRAMS, ROOT, changes, line_of, notices, record

PRELUDE = """\
import ctypes, os, sys
from functools import partial
sys.argv.append("steps=0")
from gated import DOWNLOAD, ON_DEVICE, UPLOAD, cuda, device, host, process
pinned, large = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 20)
cuda.cudaMallocHost(ctypes.byref(pinned), 1 << 20)
work = partial(cuda.cudaMemsetAsync, device, 0, 4, None)
other_work = partial(cuda.cudaMemcpyAsync, device, device, 4, ON_DEVICE, None)
read = partial(cuda.cudaMemcpy, host, device, 4, DOWNLOAD)
upload = partial(cuda.cudaMemcpy, device, host, 4, UPLOAD)
sync = partial(cuda.cudaStreamSynchronize, None, None)
keep = partial(cuda.cudaMalloc, ctypes.byref(ctypes.c_void_p()))
download = partial(cuda.cudaMemcpyAsync, pinned, device, 4, DOWNLOAD, None)
def launch(): cuda.cudaLaunchKernel(device, *[1 << 32 | 1, 1] * 2, None, 0, None, 0, 0)
def stalls(count):
    for _ in range(count): work(); yield
RANK, STEPS = int(os.environ.get("RANK", 0)), int(os.environ["STEPS"])
def each(step): pass
def last(): pass
"""
LOOP = """
for step in range(STEPS):
    work()
    each(step)
    process.stalltrace_step()
last()
"""


@pytest.fixture
def run(tmp_path):
    def recorded(source, steps=30, ranks=1):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        (folder / "train.py").write_text(PRELUDE + textwrap.dedent(source) + LOOP)
        python = f"{sys.executable} -S train.py"
        job = "; ".join(f"RANK={rank} WORLD_SIZE={ranks} {python}" for rank in range(ranks))
        env = {"PYTHONPATH": PROGRAMS / "gate", "STEPS": steps}
        return record(folder, "sh", "-c", job, cwd=folder, env=env)

    return recorded


def assert_fails_at_its_line(recording, baseline, config=None):
    report = recording.gate(baseline, config)
    lines = {c["line"] for c in report["gate"]["changes"] if c["outcome"] == "regressed"} - {None}
    assert report["verdict"] == "fail"
    assert lines == {line_of(recording.directory.parent / "train.py", "# guilty")}
    assert report["gate"]["changes"][0]["fix"]
    return report


READ = "def each(step): read()"
READS = "def each(step): [read() for _ in stalls({})]"
EVALUATE = """
def evaluate():
    for _ in stalls({}): read()  {}
def each(step): step % 10 == 9 and evaluate()
"""
PER_PARAMETER = """
def norms():
    for _ in stalls(16): read()
def each(step): norms()
"""

REGRESSIONS = {
    "a new read": ("", "def each(step): read()  # guilty"),
    "a rare read": ("", "def each(step): step % 10 == 9 and read()  # guilty"),
    "more often": (
        "def each(step): step % 10 == 9 and read()",
        "def each(step): step % 3 == 2 and read()  # guilty",
    ),
    "every step in place of every other": (
        "def each(step): step % 2 and read()",
        "def each(step): read()  # guilty",
    ),
    "evaluation": (EVALUATE.format(1, ""), EVALUATE.format(2, "# guilty")),
    "after the last step": (
        "def last(): [read() for _ in stalls(1)]",
        "def last(): [read() for _ in stalls(50)]  # guilty",
    ),
    "warm-up": ("", "def each(step): step < 14 and [read() for _ in stalls(16)]  # guilty"),
    "one step": ("", "def each(step): step == 20 and [read() for _ in stalls(16)]  # guilty"),
    "evaluation through the training line": (
        "def each(step): [read() for _ in stalls(1)]",
        "def each(step): [read() for _ in stalls(20 if step % 10 == 9 else 1)]  # guilty",
    ),
    "work between two reads": (
        "def each(step):\n    read()\n    read( )",
        "def each(step):\n    read()\n    work()\n    read( )  # guilty",
    ),
    "work between known uploads": (
        "def each(step):\n    upload()\n    upload( )",
        "def each(step):\n    upload()\n    work()\n    upload( )  # guilty",
    ),
    "an evaluation before a known upload": (
        "def each(step): upload()",
        "def each(step):\n    for _ in stalls(9 * (step % 10 == 9)): read()  # guilty\n"
        "    upload()",
    ),
    "a sync after a read": (READ, "def each(step):\n    read()\n    sync()  # guilty"),
    "a sync in place of a read": (READ, "def each(step): sync()  # guilty"),
    "an upload in place of many reads": (
        PER_PARAMETER,
        "def norms(): upload()  # guilty\ndef each(step): norms()",
    ),
    "a read removed, and another added elsewhere": (
        "def log(): read()\ndef check(): other_work()\ndef each(step): log(); check()",
        "def log(): pass\ndef check():\n    other_work()\n    read()  # guilty\n"
        "def each(step): log(); check()",
    ),
    "many removed, and one added in another function": (
        "def log(): [read() for _ in stalls(16)]\ndef check(): other_work()\n"
        "def each(step): log(); check()",
        "def log(): work()\ndef check():\n    other_work()\n    read()  # guilty\n"
        "def each(step): log(); check()",
    ),
    "the step's read removed, and an evaluation's added": (
        "def log(): read()\ndef each(step): log()",
        EVALUATE.format(5, "# guilty"),
    ),
    "many reads removed, and an evaluation's added": (
        PER_PARAMETER,
        EVALUATE.format(5, "# guilty").replace("read()", "other_work(); read()"),
    ),
    "one old cause fixed, and another grown": (
        PER_PARAMETER + "def log(): other_work(); read()\ndef each(step): norms(); log()",
        "def log():\n    for _ in range(3): other_work(); read()  # guilty\ndef each(step): log()",
    ),
    "a count that follows the data, doubled": (
        "def each(step): [read() for _ in stalls(3 + step % 3)]",
        "def each(step): [read() for _ in stalls(6 + step % 5)]  # guilty",
    ),
    "a large download": (
        "def each(step): cuda.cudaMemcpy(large, device, 4, DOWNLOAD)",
        "def each(step): cuda.cudaMemcpy(large, device, 1 << 20, DOWNLOAD)  # guilty",
    ),
    "a large download now and then": (
        "def each(step): step % 5 == 0 and cuda.cudaMemcpy(large, device, 4, DOWNLOAD)",
        "def each(step): step % 5 or cuda.cudaMemcpy(large, device, 1 << 20, DOWNLOAD)  # guilty",
    ),
    "a non-blocking upload unpinned": (
        "def each(step): cuda.cudaMemcpyAsync(device, pinned, 4, UPLOAD, None)",
        "def each(step): cuda.cudaMemcpyAsync(device, host, 4, UPLOAD, None)  # guilty",
    ),
    "a blocking upload unpinned": (
        "def each(step): cuda.cudaMemcpy(device, pinned, 4, UPLOAD)",
        "def each(step): upload()  # guilty",
    ),
    "a leak in every third step": (
        "",
        "def each(step): step % 3 or keep(4096)  # guilty",
    ),
}

HARMLESS = {
    "a second read after": (READ, "def each(step):\n    read()\n    read( )"),
    "a second read before, from elsewhere": (
        READ,
        "def first(): read( )\ndef each(step):\n    first()\n    read()",
    ),
    "a rare read before the step's own": (
        READ,
        "def first(step): step % 10 or read( )\ndef each(step):\n    first(step)\n    read()",
    ),
    "a read before a known sync": (
        "def each(step):\n    sync()",
        "def log(): read()\ndef each(step):\n    log()\n    sync()",
    ),
    "the first of two reads removed": (
        "def a(): read( )\ndef b(): read()\ndef each(step): a(); b()",
        "def b(): read()\ndef each(step): b()",
    ),
    "into a helper": (READ, "def log(): return read()\ndef each(step): log()"),
    "out of a helper": ("def log(): return read()\ndef each(step): log()", READ),
    "into a method": (
        READ,
        "class Meter:\n    def update(self): self.x = read()\ndef each(step): Meter().update()",
    ),
    "renamed": (EVALUATE.format(5, ""), EVALUATE.format(5, "").replace("evaluate", "validate")),
    "two lines into one helper": (
        "def each(step):\n    read()\n    work()\n    read( )",
        "def fetch(): read()\ndef each(step): fetch(); work(); fetch()",
    ),
    "one line split in two": (
        "def each(step): upload(); upload()",
        "def each(step):\n    upload()\n    upload( )",
    ),
    "more uploads in one stall": (
        "def each(step): [upload() for _ in range(2)]",
        "def each(step): [upload() for _ in range(3)]",
    ),
    "more uploads in one stall, and one rare": (
        "def each(step): [upload() for _ in range(2)]\ndef last(): work(); read()",
        "def each(step): [upload() for _ in range(3)]\ndef last(): work(); read()",
    ),
    "rewritten into a class, with its rhythm": (
        "def log(): read()\ndef each(step): step % 3 or log()",
        "class Log:\n    def write(self): other_work(); x = read()\n"
        "def each(step): step % 3 or Log().write()",
    ),
    "its whole function replaced": (
        "def train():\n    work()\n    read()\ndef each(step): train()",
        "def fit():\n    other_work()\n    x = read()\ndef each(step): fit()",
    ),
    "a final result": ("", "def last(): [read() for _ in stalls(2)]"),
    "one more evaluation, at the end": (
        EVALUATE.format(5, "").replace("== 9", "== 4"),
        EVALUATE.format(5, "").replace("== 9", "== 4") + "last = evaluate",
    ),
    "other data": (
        "def each(step): [read() for _ in stalls(3 + step % 4)]",
        "def each(step): [read() for _ in stalls(3 + step * step % 5)]",
    ),
    "a few launches": ("", "def each(step): [launch() for _ in range(15)]"),
    "set-up": ("", "for _ in stalls(50): upload()"),
}

FIXES = {
    "one read is left": (
        PER_PARAMETER,
        "def norms(): other_work(); read()\neach = lambda _: norms()",
    ),
    "its caller reads": (
        PER_PARAMETER,
        "def norms(): other_work()\ndef each(step): norms(); read()",
    ),
    "another function took its place": (
        PER_PARAMETER,
        "def fused(): other_work(); read()\ndef each(step): fused()",
    ),
    "a total is read now and then": (
        "def add(): read()\ndef each(step): add()",
        "def add(): other_work()\ndef log(): read( )\ndef each(step): add(); step % 10 or log()",
    ),
    "non-blocking copies and one sync": (
        PER_PARAMETER,
        "def norms():\n    for _ in stalls(16): download()\n    sync()\ndef each(step): norms()",
    ),
    "non-blocking, and not yet pinned": (
        "def each(step): upload()",
        "def each(step): cuda.cudaMemcpyAsync(device, host, 4, UPLOAD, None)",
    ),
    "pinned, and twice as wide": (
        "def each(step): cuda.cudaMemcpy(device, large, 30000, UPLOAD)",
        "def each(step): cuda.cudaMemcpy(device, pinned, 60000, UPLOAD)",
    ),
    "launches in place of stalls": (
        PER_PARAMETER,
        "def each(step): [launch() for _ in range(16 * 8)]",
    ),
}


@pytest.mark.parametrize("name", REGRESSIONS)
def test_a_regression_fails_at_its_line(run, name):
    old, new = REGRESSIONS[name]
    assert_fails_at_its_line(run(new), run(old).baseline())


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_change_passes(run, name):
    old, new = HARMLESS[name]
    report = run(new).gate(run(old).baseline())
    assert (report["verdict"], report["gate"]["compared"]) == ("pass", True)


@pytest.mark.parametrize("name", FIXES)
def test_a_fix_is_an_improvement_and_its_undoing_fails(run, name):
    old, new = map(run, FIXES[name])
    report = new.gate(old.baseline())
    assert report["verdict"] == "pass" and changes(report, "improved")
    assert old.gate(new.baseline())["verdict"] == "fail"


def test_launches_fail_past_their_limits_and_past_the_price_of_a_fix(run):
    looped, empty = "def each(step):\n    for _ in range({}): launch()", run("").baseline()
    assert changes(run(looped.format(16)).gate(empty)) == ["looped_launches"]
    assert changes(run(looped.format(24)).gate(run(READ).baseline())) == ["looped_launches"]
    assert changes(run(looped.format(23)).gate(run(READ).baseline())) == []
    assert changes(run(looped.format(16)).gate(empty, "tolerance launches 20")) == []
    apart = "def each(step):" + "\n    launch()" * 30
    assert changes(run(apart).gate(empty)) == []
    assert changes(run(apart + "\n    launch()").gate(empty)) == ["launches"]


def test_a_few_final_reads_pass_and_many_do_not(run):
    baseline, final = run("").baseline(), "\n    work(); read()"
    assert run("def last():" + final * 8).gate(baseline)["verdict"] == "pass"
    assert run("def last():" + final * 9).gate(baseline)["verdict"] == "fail"


PERIODIC = {
    "logging": "def each(step): step % 10 or read()",
    "every other step": "def each(step): step % 2 or read()",
    "epochs": EVALUATE.format(5, "").replace("step % 10 == 9", "step and step % 12 == 0")
    + "last = evaluate",
    "thrice a run": EVALUATE.format(5, "").replace("step % 10 == 9", "step % (STEPS // 3) == 2"),
    "warm-up": "def each(step): step < 4 and [read() for _ in stalls(3)]",
    "warm-up, then rarely": "def each(step): (step < 3 or step % 10 == 0) and read()",
    "in the step and in evaluation": READS.format("1 + 9 * (step % 7 == 6)"),
    "eight rollouts": READS.format("9 * (step in [STEPS * n // 9 for n in range(1, 9)])"),
    "a read for each step, at the end": "def last(): [read() for _ in stalls(STEPS)]",
    "one line logs and evaluates": READS.format("(step % 10 == 9) + 20 * (step % 50 == 49)"),
    "a late peak": "def each(step): step == 49 and keep(1 << 24)",
    "a tenth of the run": "def each(step): step < STEPS // 6 and [read() for _ in stalls(2)]",
    "seldom": "def each(step): step % 50 == 20 and [read() for _ in stalls(9)]",
}


@pytest.mark.parametrize("name", PERIODIC)
def test_runs_of_different_lengths_do_not_differ(run, name):
    runs = [run(PERIODIC[name], steps) for steps in (18, 30, 31, 200)]
    for old in runs:
        baseline = old.baseline()
        for new in runs:
            report = new.gate(baseline)
            sites = [c for c in report["gate"]["changes"] if c["subject"] == "site"]
            assert report["verdict"] == "pass" and {c["outcome"] for c in sites} <= {"shown"}


@pytest.mark.parametrize("old_steps, new_steps", [(30, 200), (200, 30)])
@pytest.mark.parametrize("name", ["evaluation", "more often", "after the last step", "warm-up"])
def test_a_run_of_another_length_hides_no_regression(run, name, old_steps, new_steps):
    old, new = REGRESSIONS[name]
    assert_fails_at_its_line(run(new, new_steps), run(old, old_steps).baseline())


def test_what_begins_after_the_baselines_end_is_shown(run):
    report = run(PERIODIC["seldom"], 100).gate(run(PERIODIC["seldom"], 15).baseline())
    assert "after the baseline's last step" in report["gate"]["changes"][0]["summary"]


def test_a_lighter_rank_is_compared_with_itself(run):
    baseline = run("def each(step): RANK and [read() for _ in stalls(3)]", ranks=2).baseline()
    new = run("def each(step): [read() for _ in stalls(1 + 2 * RANK)]  # guilty", ranks=2)
    report = assert_fails_at_its_line(new, baseline)
    assert report["gate"]["changes"][0]["summary"].endswith("1 stall per step on rank 0.")

    download = "def each(step): cuda.cudaMemcpy(large, device, {}, DOWNLOAD)  # guilty"
    baseline = run(download.format("4 << 18 * RANK"), ranks=2).baseline()
    report = assert_fails_at_its_line(run(download.format("1 << 20"), ranks=2), baseline)
    assert changes(report) == ["d2h_bytes on rank 0"]


def test_the_config_can_tolerate_stalls_and_accept_them_outside_the_step(run):
    baseline, new = run("").baseline(), run(READ)
    assert new.gate(baseline, "tolerance stalls 1")["verdict"] == "pass"
    assert new.gate(baseline, "tolerance stalls 0.5")["verdict"] == "fail"
    at_the_end = run("def last():\n    for _ in stalls(9): read()")
    assert at_the_end.gate(baseline)["verdict"] == "fail"
    for config in "tolerance outside_stalls off", "accept sync-d2h-copy in last because it is":
        report = at_the_end.gate(baseline, config)
        assert (report["verdict"], notices(report)) == ("pass", {})
    assert at_the_end.gate(config="budget outside_stalls 8")["verdict"] == "fail"


def test_what_an_accepted_finding_adds_does_not_fail(run):
    baseline = run("").baseline()
    upload = run("def each(step): cuda.cudaMemcpyAsync(device, large, 60000, UPLOAD, None)")
    leak = run("def each(step): keep(1 << 20)")
    for new, rules in (
        (upload, ["pageable-async-copy"]),
        (leak, ["memory-growth", "allocator-churn"]),
    ):
        config = "".join(f"accept {rule} in each because it must\n" for rule in rules)
        assert [new.gate(baseline, each)["verdict"] for each in (None, config)] == ["fail", "pass"]


def test_a_baseline_of_version_1_gates_on_what_it_holds(run):
    rare_download = "def big(step): step % 5 or cuda.cudaMemcpy(large, device, 1 << 20, DOWNLOAD)\n"
    known = (
        rare_download
        + "def log(): [read() for _ in stalls({})]\ndef each(step): log(); work(); big(step)\n"
    )
    baseline = ROOT / "tests" / "traces" / "policy-baseline-v1.json"
    report = run(known.format(2)).gate(baseline)
    assert (report["verdict"], list(notices(report))) == ("pass", ["older-baseline"])
    assert changes(report, "improved") == [] and report["gate"]["update_command"]
    assert run(known.format(2).replace("log", "show")).gate(baseline)["verdict"] == "pass"
    assert changes(run(known.format(3)).gate(baseline)) == ["sync-d2h-copy"]
    assert changes(run(known.format(1)).gate(baseline), "improved") == ["sync-d2h-copy"]
    assert changes(run(known.format(2).replace("work();", "sync();")).gate(baseline)) == [
        "explicit-sync"
    ]
    larger = known.format(2) + "keep(1 << 20)"
    assert changes(run(larger).gate(baseline)) == ["peak_bytes"]
    report = run(known.format(2) + "def last(): [read() for _ in stalls(50)]").gate(baseline)
    assert report["verdict"] == "pass" and "sync-d2h-copy" in changes(report, "shown")


def test_a_rule_that_the_baseline_predates_is_shown(run):
    baseline = run("").baseline()
    baseline.write_text(baseline.read_text().replace(" explicit-sync", ""))
    report = run("def each(step): sync()").gate(baseline)
    assert (report["verdict"], list(notices(report))) == ("pass", ["older-baseline"])
    assert "explicit-sync" in changes(report, "shown") and report["gate"]["update_command"]


def test_work_between_updates_heads_the_report(run):
    rollout = "def each(step):\n    for _ in stalls(128 * (step % 8 == 7)): read()\n    upload()"
    recording = run(rollout.replace("upload()", "step % 8 or read( )"), 24)
    assert recording.text().splitlines()[1].startswith("386 syncs lie outside the usual step")
    first = recording.json()["findings"][0]
    assert (first["severity"], first["outside"]) == ("warning", {"count": 384, "stalls": 384})
    light = run(rollout.replace("128", "4"), 24)
    assert "outside" not in light.text() and light.json()["findings"][-1]["severity"] == "note"
