"""--max-size, against the known counts of tests/programs/recorder/long_run.c."""

import json
import re
import struct

import pytest

from harness import (
    PROGRAMS,
    STALLTRACE,
    ZEROS,
    Recording,
    alarms,
    execute,
    notices,
    record,
    stalltrace,
)
from long_runs import SMALLEST, start


def bounded(directory, *command, options=(), **keywords):
    recording = record(directory, *command, options=["--max-size=1M", *options], **keywords)
    assert all(path.stat().st_size <= SMALLEST for path in recording.directory.glob("*.trace"))
    return recording


def places(report):
    return [(f["rule"], f["severity"], f["line"], f["per_step"]) for f in report["findings"]]


def test_a_healthy_run_keeps_exact_counts_and_passes(long_run, tmp_path):
    common = [long_run, "syncs=8", "noisy=3"]
    short = record(tmp_path / "short", *common, "steps=30", "grow=1")
    recording = bounded(tmp_path, *common, "steps=30000", "checkpoint=7000", "grow=25000")
    report = recording.gate(short.baseline())
    assert (report["verdict"], report["complete"], report["steps"]) == ("pass", True, 30000)
    assert report["gate"]["improvements"] == 0 and places(report) == places(short.json())
    totals = [report["totals"][name] for name in ("syncs", "launches", "d2h_copies", "d2h_bytes")]
    assert totals == [8 * 30000 + 200, 60000, 200, 1600]
    assert (report["memory"]["peak_bytes"], report["memory"]["peak_step"]) == (1049600, 25000)

    tail = report["counts_only"]
    step = tail["from_step"]
    assert (step, tail["rise_step"]) == (report["steady_steps"] + 3, None)
    for block in tail["blocks"]:
        launches = [1 + number % 3 for number in range(step, step + block["steps"])]
        exact = {"total": sum(launches), "least": min(launches), "most": max(launches)}
        assert (block["first_step"], block["launches"]) == (step, exact)
        step += block["steps"]
    widths = [block["steps"] for block in tail["blocks"]]
    assert step == 30001 and widths[0] == 1 and max(widths) >= 64

    text = recording.text()
    assert f"30000 steps (2 warm-up, {report['steady_steps']} steady, {tail['steps']} only" in text
    assert f"only counts were kept from step {tail['from_step']} on" in text
    assert "A later step has 58 blocking calls, and no earlier steady one more than 8" in text
    assert "not examined (it came after --max-size)" in text
    for arguments in (["report", "--format=html"], ["export", "--format=folded"]):
        stalltrace(*arguments, recording.directory, "-o", tmp_path / "page")


def test_the_tail_counts_every_kind_of_wait_as_the_steps_before_it_do(long_run, tmp_path):
    report = bounded(tmp_path, long_run, "syncs=0", "all_waits=1", "steps=9000").json()
    (block,) = report["counts_only"]["blocks"]
    assert block["unpolled_syncs"]["least"] == block["unpolled_syncs"]["most"] == 3
    assert (report["per_step"]["syncs"], report["per_step"]["stalls"]) == (3, 2)
    assert (report["totals"]["syncs"], report["totals"]["stalls"]) == (3 * 9000, 2 * 9000)


@pytest.mark.parametrize(
    ("extra", "slack"), [([], 0), (["noisy=3"], 512), (["noisy=3", "rise_period=2"], 512)]
)
def test_a_late_rise_in_blocking_calls_is_no_pass(long_run, tmp_path, extra, slack):
    report = bounded(tmp_path, long_run, "syncs=4", "steps=20000", "rise=19000", *extra).gate()
    assert report["verdict"] == "inconclusive"
    message = notices(report)["late-syncs"]
    assert "Blocking calls rose from 4 per step to" in message
    steps = [int(step) for step in re.findall(r"\d{5}", message)]
    assert report["counts_only"]["rise_step"] == steps[0] <= 19000 <= steps[-1] <= steps[0] + slack
    if not extra:
        blocks = report["counts_only"]["blocks"]
        assert [block["unpolled_syncs"]["most"] for block in blocks] == [4, 5]


def test_a_rise_that_the_stacks_show_is_not_blamed_on_the_tail(long_run, tmp_path):
    report = bounded(tmp_path, long_run, "syncs=8", "steps=4000", "rise=1200").gate()
    assert 1400 < report["counts_only"]["from_step"] < 2400 and report["verdict"] == "pass"


@pytest.mark.parametrize(("filler", "steps"), [("endless=1", 0), ("new_stacks=1000003", 30000)])
def test_nothing_else_can_fill_it(long_run, tmp_path, filler, steps):
    report = bounded(tmp_path, long_run, "steps=30000", filler).json()
    totals = report["totals"]
    assert (report["steps"], totals["syncs"], totals["launches"]) == (steps, 30000, 30000)
    assert report["complete"] and "counts-only" in notices(report)


def test_too_few_steps_before_the_limit_ask_for_more_room(long_run, tmp_path):
    report = bounded(tmp_path, long_run, "steps=20", "syncs=4000").gate()
    assert (report["verdict"], report["steps"]) == ("inconclusive", 20)
    assert "raise --max-size" in notices(report)["too-few-steps"]


def hide_the_tail(path):
    """Gives the tail's records an unknown type, so that they read as in an older release."""
    data, at = bytearray(path.read_bytes()), 16
    while at < len(data):
        if data[at + 2] > 20:
            data[at + 2] = 255
        at += struct.unpack_from("<H", data, at)[0]
    path.write_bytes(data)


def test_ranks_that_reach_the_limit_apart_do_not_disagree(long_run, tmp_path):
    command = [long_run, "steps=2500", "syncs=8", "ranks=2"]
    recording = bounded(tmp_path, *command, options=["--gpus-per-host=1"])
    report = recording.gate()
    assert (report["verdict"], report["ranks"], report["steps"]) == ("pass", 2, 2500)
    assert {finding["rule"] for finding in alarms(report)} == {"explicit-sync"}
    assert (report["counts_only"]["processes"], report["counts_only"]["rank"]) == (2, 1)
    names = ["collectives", "collective_bytes", "cross_host_bytes", "h2d_copies"]
    assert [report["totals"][name] for name in names] == [5000, 80000, 80000, 2500]

    for path in recording.directory.glob("*.trace"):
        hide_the_tail(path)
    older = recording.gate()
    assert (older["verdict"], places(older)) == ("inconclusive", places(report))
    assert notices(older).keys() == {"unfinished-trace", "lost-counts"}


def test_a_hang_after_the_limit_names_the_rank_that_is_behind(long_run, tmp_path):
    command = [long_run, "steps=2500", "syncs=8", "ranks=2", "dies=2400"]
    report = bounded(tmp_path, *command, status=-9).json()
    message = notices(report)["fewest-collectives"]
    assert "rank 1 had called the fewest collectives, 2399, and another 2400" in message


@pytest.mark.long
@pytest.mark.parametrize("mode", ["backward", "no-backward"])
def test_the_tail_divides_optimizer_calls_into_the_same_steps(torch, tmp_path, mode):
    command = [torch, PROGRAMS / "recorder/small_steps.py", 900, mode]
    options = ["--max-size=1M", "--detail=all", "--count=loss_of_batch"]
    cut = record(tmp_path / "cut", *command, options=options, env=ZEROS).gate()
    steps, tail = command[2], cut["counts_only"]
    assert (cut["verdict"], cut["steps"], cut["counted"][0]["total"]) == ("pass", steps, 2 * steps)
    assert (cut["totals"]["syncs"], cut["totals"]["d2h_copies"]) == (steps + 4, steps)
    (block,) = tail["blocks"]
    for name in ("launches", "tensor_allocs", "d2h_copies"):
        assert block[name]["least"] == block[name]["most"] == cut["per_step"][name]
    assert [finding["rule"] for finding in cut["findings"]] == ["sync-d2h-copy"]


@pytest.mark.long
def test_a_week_of_steps(long_run, tmp_path):
    steps = 20_000_000
    command = [long_run, f"steps={steps}", "noisy=2", f"rise={steps - 20000}"]
    recording = record(tmp_path, *command, timeout=1800)  # each step writes to the trace
    (trace,) = recording.directory.glob("*.trace")
    report = json.loads(execute(STALLTRACE, "report", trace.parent, "--format=json").stdout)
    assert trace.stat().st_size <= 128 << 20
    assert (report["steps"], report["totals"]["syncs"]) == (steps, steps + 20001)
    assert 0 <= steps - 20000 - report["counts_only"]["rise_step"] <= 8192


@pytest.mark.parametrize("size", ["", "0", "500", "1023K", "1025G", "1.5G", "-2G", "2X", "9" * 30])
def test_run_refuses_a_bad_size(tmp_path, size):
    result = execute(STALLTRACE, "run", f"--max-size={size}", "true", status=2, cwd=tmp_path)
    assert (
        f"--max-size is a size from 1M to 1024G, such as 500M or 2G, not '{size}'" in result.stderr
    )


@pytest.mark.parametrize("size", ["1048576", "1024k", "500M", "2G", "2GiB", "1024gb"])
def test_run_passes_a_good_size_on(tmp_path, size):
    command = ["printenv", "STALLTRACE_MAX_SIZE"]
    result = record(tmp_path, *command, options=[f"--max-size={size}"], null_device=False).result
    assert (result.stdout, result.stderr.count("\n")) == (f"{size}\n", 1)


def test_a_bad_variable_is_refused_by_run_and_costs_the_recorder_one_warning(long_run, tmp_path):
    env = {"STALLTRACE_MAX_SIZE": "lots"}
    assert "STALLTRACE_MAX_SIZE is a" in record(tmp_path, "true", env=env, status=2).result.stderr
    job = start("sh", "-c", '"$0"; "$0"', long_run, out=tmp_path, env=env)
    output, errors = job.communicate()
    assert (output, errors.count("\n")) == ("done\ndone\n", 1) and "MAX_SIZE=lots" in errors
    assert Recording(tmp_path, None).json()["steps"] == 20
