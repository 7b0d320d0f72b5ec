"""The thread that samples where the training thread runs."""

import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

import trace_reader
from harness import PROGRAMS, line_of, notices, record

pytestmark = pytest.mark.timed_findings

SAMPLED = PROGRAMS / "recorder/sampled.py"
STRESS = PROGRAMS / "recorder/sampled_stress.py"
TRAINING = PROGRAMS / "recorder/sampled_training.py"

ASKING = {"generator", "next_method", "mapped", "until_sentinel", "expression", "next_of_generator"}
NOT_ASKING = {"plain_call", "subscript", "counting", "context_manager", "awaited", "summed"}


def samples_of(recording):
    paths = recording.directory.glob("*.trace")
    return [sample for path in paths for sample in trace_reader.samples(path)]


def test_only_frames_that_ask_an_iterator_are_marked(python, tmp_path):
    places = ASKING | NOT_ASKING
    samples = samples_of(record(tmp_path, python, SAMPLED, 4, 6, *places, null_device=False))
    burning = [each for each in samples if each.stack[0].function in ("burn", "counting")]
    seen = Counter(each.stack[-2].function for each in burning)
    asked = Counter(each.stack[-2].function for each in burning if each.asking)
    assert {frame.function for each in burning for frame in each.asking} <= ASKING
    assert all(asked[place] == seen[place] for place in ASKING)
    # On a busy machine the sampler may miss a place.
    assert len(seen.keys() & ASKING) >= 3 and seen.keys() & NOT_ASKING


def test_slow_code_in_a_training_loop_is_named(setup, tmp_path):
    samples = samples_of(setup.record(tmp_path, TRAINING))
    burning = [each for each in samples if each.stack[0].function == "burn"]
    in_loader = {each.stack[1].function.split(".")[-1] for each in burning if each.asking}
    assert in_loader == {"__getitem__", "collate", "forward"}
    lines = {each.stack[1].line for each in burning if not each.asking}
    assert line_of(TRAINING, "# after the optimizer") in lines
    askers = {
        frame.line for each in samples for frame in each.asking if frame.file == str(TRAINING)
    }
    assert line_of(TRAINING, "# asks") in askers and line_of(TRAINING, "# not input") not in askers


def stress(python, tmp_path, seconds, ending):
    recording = record(tmp_path, python, STRESS, seconds, ending, null_device=False)
    assert recording.result.stdout == "done\n"
    frames = {frame for each in samples_of(recording) for frame in each.stack}
    assert "train" in {frame.function for frame in frames}
    for file, function, line in frames:
        assert "secret" not in file + function
        if function.startswith("made_"):
            number = int(function.removeprefix("made_"))
            assert re.fullmatch(rf"made_\D?{number}\.py", file)
            assert line - number % 50 in (1, 2) or line == 0


def test_frames_and_code_may_change_under_the_sampler(python, tmp_path):
    stress(python, tmp_path, 0.3, "return")


@pytest.mark.long
@pytest.mark.parametrize("ending", ["return", "_exit", "exec", "thread"])
def test_the_process_may_end_under_the_sampler(python, ending, tmp_path):
    stress(python, tmp_path, 3, ending)


def test_a_job_whose_memory_cannot_be_read_goes_on_with_a_notice():
    """The /proc/self/mem of a process that is not dumpable belongs to root."""
    script = (
        "import ctypes, os, time; libc = ctypes.CDLL(None); os.umask(0)\n"
        "if os.getuid() == 0: os.seteuid(65534)\n"
        "PR_SET_DUMPABLE = 4; libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)\n"
        "for _ in range(30): time.sleep(0.005); libc.stalltrace_step()"
    )
    with tempfile.TemporaryDirectory() as name:  # which, unlike pytest's, another user can reach
        folder = Path(name)
        (folder / "traces").mkdir()
        for each in (folder, folder / "traces"):
            each.chmod(0o777)
        report = record(folder, sys.executable, "-c", script, null_device=False).json()
    assert "/proc/self/mem cannot be read" in notices(report)["no-samples"] and report["complete"]


@pytest.mark.long
@pytest.mark.parametrize("milliseconds", [5, 50, 500])
def test_samples_add_up_to_the_programs_own_clock(milliseconds, tmp_path):
    places = ["generator", "next_method", "mapped"]
    recording = record(tmp_path, sys.executable, SAMPLED, 20, milliseconds, *places)
    sampled = Counter()
    for each in samples_of(recording):
        sampled.update({frame.function: each.seconds for frame in each.asking})
    # On an idle machine they are within a tenth. On a busy one, the sampler may miss some.
    assert sampled == pytest.approx(json.loads(recording.result.stdout), rel=0.35)
