"""Exports are read back by Perfetto's schema and by flamegraph.pl, and compared with the report."""

import os
import pty
import re
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

import pytest

from harness import (
    PROGRAMS,
    SANITIZED,
    SETUPS,
    compile_c,
    execute,
    line_of,
    linked_to,
    record,
    stalltrace,
)
from mock_runtime import mock_runtime
from readers import read_perfetto
from timed_trace import MS, timed_job

GATED, DDP = PROGRAMS / "gate/gated.py", PROGRAMS / "gate/ddp_loop.py"
FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"


@pytest.fixture(scope="module")
def ddp(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ddp")
    return SETUPS["null"].record(folder, DDP, folder / "store", "--steps=14")


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    return record(tmp_path_factory.mktemp("loop"), sys.executable, GATED, "uploads=2", "reads=1/10")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    return record(folder, sys.executable, PROGRAMS / "reports/hostile_names.py", folder)


def named(process, name):
    return [each for each in process["slices"] if each["name"] == name]


def folded(recording, *options):
    text = stalltrace("export", recording.directory, "--format=folded", *options).stdout
    lines = [line.rsplit(" ", 1) for line in text.split("\n")[:-1]]
    assert [stack for stack, _ in lines] == sorted({stack for stack, _ in lines})
    return text, {tuple(stack.split(";")): int(weight) for stack, weight in lines}


def flame_graph(text):
    result = execute("perl", FLAMEGRAPH, input=text)
    assert result.stderr == ""  # it counts the lines that it ignores there
    titles = ElementTree.fromstring(result.stdout).iter("{http://www.w3.org/2000/svg}title")
    return [title.text for title in titles]


def test_ranks_are_processes_with_the_reports_counts(ddp):
    ranks, totals = read_perfetto(ddp), ddp.json()["totals"]
    assert [rank["name"].partition(" pid")[0] for rank in ranks] == [
        f"rank {rank} [null device: host times, not a GPU's]" for rank in (0, 1)
    ]
    slices = [each for rank in ranks for each in rank["slices"]]
    uploads = [each for each in slices if each["name"].endswith("copy to device")]
    collectives = [each for each in slices if "group_size" in each]
    assert sum(each["name"].endswith(" sync") for each in slices) == totals["syncs"]
    assert sum(each["bytes"] for each in uploads) == totals["h2d_bytes"]
    assert sum(each["bytes"] for each in collectives) == totals["collective_bytes"]
    assert {(each["category"], each["group_size"]) for each in collectives} == {("NET", 2)}
    assert len({each["track"] for each in collectives}) == 4  # each has its autograd thread too


def test_slices_nest_and_ranks_share_a_clock(ddp):
    ranks = read_perfetto(ddp, "--steps=steady")
    for rank, other in zip(ranks, ranks[::-1], strict=True):
        steps, passes = named(rank, "step"), named(rank, "backward")
        assert [step["step"] for step in steps] == list(range(3, 15))
        for step, own, peer in zip(steps, passes, named(other, "backward"), strict=True):
            assert step["start"] < own["start"] < own["end"] < step["end"]
            assert peer["start"] < own["end"]  # it cannot end without the other's gradients
        read = named(rank, "blocking copy to host")[-1]
        sync = rank["slices"][rank["slices"].index(read) + 1]
        assert (read["at"], read["bytes"]) == (
            f"tests/programs/gate/{DDP.name}:{line_of(DDP, 'item()')}",
            4,
        )
        assert (read["source"], read["operation"]) == ("print(loss.item())", "item")
        assert (sync["name"], sync["depth"], sync["end"]) == ("stream sync", 1, read["end"])


def test_memory_is_a_counter(ddp):
    ranks, memory = read_perfetto(ddp), ddp.json()["memory"]
    counters = ranks[memory["rank"]]["counters"]
    for level in "peak", "reserved":
        assert max(v for _, v in counters[f"memory of cuda:0, {level}"]) == memory[f"{level}_bytes"]
    ends = {step["end"] for step in named(ranks[memory["rank"]], "step")}
    assert ends <= {time for time, _ in counters["memory of cuda:0, live"]}


def test_folded_totals_are_the_reports(ddp):
    totals = ddp.json()["totals"]
    totals["copied_bytes"] = totals["h2d_bytes"] + totals["d2h_bytes"]
    weights = "syncs copied_bytes collective_bytes launches tensor_bytes host_allocs"
    for weight in weights.split():
        text, stacks = folded(ddp, "--weight", weight)
        assert sum(stacks.values()) == totals[weight] > 0, weight
    assert f"all ({totals['host_allocs']:,} samples, 100%)" in flame_graph(text)


@pytest.mark.parametrize(
    ("steps", "uploads", "reads"),
    [("all", 60, 3), ("Steady", 56, 3), ("10", 2, 1), ("11-19", 18, 0), ("20-", 22, 2)],
)
def test_steps_can_be_chosen(loop, steps, uploads, reads):
    expected = +Counter(clip=uploads, log=reads)
    stacks = folded(loop, "--steps", steps)[1]
    (process,) = read_perfetto(loop, "--steps", steps)
    assert (
        Counter(each["function"] for each in process["slices"] if "copy" in each["name"])
        == expected
    )
    assert {
        [f for f in s if "gated.py:" in f][-1].split()[0]: n for s, n in stacks.items()
    } == expected
    for stack in stacks:
        assert [f.split()[0] for f in stack if "gated.py:" in f][0] == "<module>"
        assert stack[-1] == "cudaMemcpy"


def test_a_gpus_blocked_time_is_a_weight(tmp_path):
    library = mock_runtime(tmp_path, 13)
    program = compile_c(tmp_path / "polling", PROGRAMS / "recorder/polling.c", *linked_to(library))
    recording = record(tmp_path, program, "throttle", null_device=False)
    total = sum(folded(recording, "--weight=blocked_ns")[1].values())
    (process,) = read_perfetto(recording)
    assert total / 1e6 == pytest.approx(recording.json()["totals"]["blocked_ms"], abs=1e-3)
    assert sum(each["end"] - each["start"] for each in named(process, "polled event sync")) == total
    assert "null device" not in process["name"]


def test_hostile_names_stay_text(hostile):
    text, stacks = folded(hostile)
    (process,) = read_perfetto(hostile)
    functions = {each["function"] for each in named(process, "blocking copy to device")}
    assert list(stacks.values()) == [14] * 8 and len({len(stack) for stack in stacks}) == 1
    assert len(functions) == 8 and "not \\xff\\xfe UTF-8, but café" in functions
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u2028\u202e]", text + "".join(functions))
    titles = flame_graph(text)
    for function in functions:
        label = function.replace(";", "\\x3b").replace("\uffff", "\\xef\\xbf\\xbf")
        label = label.translate(str.maketrans("<>", "()"))  # as flamegraph.pl does
        assert any(title.startswith(label + " (") for title in titles)


def test_a_killed_job_is_exported_with_a_warning(tmp_path):
    killed = record(tmp_path, sys.executable, GATED, "uploads=1", "kill=1", status=None)
    assert len(named(read_perfetto(killed)[0], "blocking copy to device")) == 30
    complaint = stalltrace("export", killed.directory, "--format=folded").stderr
    assert killed.json()["notices"][0]["message"] in complaint


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--format=chrome", "The formats are: perfetto, folded"),
        ("--weight=syncs", "--weight is for --format folded"),
        ("--format=folded --weight=sinks", "Did you mean syncs?"),
        ("--format=folded --weight=blocked_ns", "only a recording from a GPU"),
        ("--steps=31-40", "the recording has 30"),
        *[(f"--steps={steps}", "--steps takes") for steps in ["", "0", "5-4", "-3", "1-2-3", "x"]],
        ("missing", "missing"),
    ],
)
def test_a_mistake_is_named_and_costs_no_earlier_export(loop, tmp_path, options, complaint):
    (tmp_path / "out").write_text("earlier")
    arguments = [loop.directory, *options.split(), "-o", tmp_path / "out"]
    assert complaint in stalltrace("export", *arguments, status=2).stderr
    assert (tmp_path / "out").read_text() == "earlier"


@pytest.mark.parametrize("format", ["perfetto", "folded"])
def test_a_failed_write_is_an_error(loop, tmp_path, format):
    for path, cause in ("/dev/full", "No space"), (tmp_path / "no" / "out", "No such file"):
        result = stalltrace("export", loop.directory, "--format", format, "-o", path, status=2)
        assert f"cannot write {path}: {cause}" in result.stderr


def test_a_terminal_gets_no_binary(loop):
    ends = pty.openpty()
    command = [SANITIZED, "export", loop.directory]
    result = subprocess.run(command, stdout=ends[1], stderr=subprocess.PIPE, text=True, timeout=60)
    for end in ends:
        os.close(end)
    assert result.returncode == 2 and "-o trace.pftrace" in result.stderr


def test_each_stream_of_each_gpu_has_a_track(tmp_path):
    job = timed_job(tmp_path / "job", 2, name=b"_Z\xff\x1b[2J", devices=2)
    (rank,) = read_perfetto(job, "--steps=7")
    (step,) = named(rank, "step")
    work = [
        (each["track"], each["name"], (each["start"] - step["start"]) / MS, each["category"])
        for each in rank["slices"]
        if each["track"].startswith("GPU")
    ]
    assert work == [
        ("GPU 0, stream 7", "at::native::fill<float>", 0, "UNKNOWN"),
        ("GPU 0, stream 20", "ncclDevKernel_AllReduce_Sum_f32_RING_LL", 8, "NET"),
        ("GPU 0, stream 7", r"_Z\xff\x1b[2J", 9, "UNKNOWN"),
        ("GPU 1, stream 7", "at::native::fill<float>", 0, "UNKNOWN"),
    ]
