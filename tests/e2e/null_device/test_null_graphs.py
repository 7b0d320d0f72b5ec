"""On the null device, a CUDA graph's replays give the values that eager code gives."""

import functools

import pytest

import trace_reader
from harness import PROGRAMS, TORCH, TORCH_PACKAGES, ZEROS, record, results
from marked_cases import run_marked_cases

REPLAYS = PROGRAMS / "null_device/replays.py"
TRAINED = ["convolutions", "attention", "recurrent", "callables"]

EXPECTED = {
    "own_generator": True,
    "transfers": [[1, 1, 1], [0, 4, 2], [0, 15, 12], [3, 3, 3]],
    "other_stream": [1, 2],
    "shared_pool": [12, 24, 25],
    "filled_between_replays": [8, 8],
    "child": [31, [7, 7]],
    "sparse": [[6, 6], [6, 6]],
    "marks": [1, 2, 5, 2, 9, 8, 7],
    "bad_index": 2,
    "freed_memory": 2,
}

run_cases = functools.partial(run_marked_cases, REPLAYS)


@pytest.mark.parametrize(
    ("version", "setting"),
    [
        ("oldest", ""),
        ("newest", ""),
        ("newest", "backend:cudaMallocAsync"),
        pytest.param("newest", "expandable_segments:True", marks=pytest.mark.long),
    ],
    ids=["oldest", "native", "async", "expandable"],
)
def test_replays_give_eagers_values_and_marks(tmp_path, version, setting):
    env = {"PYTORCH_CUDA_ALLOC_CONF": setting} if setting else {}
    found = run_cases(tmp_path, TORCH[version], [*EXPECTED, *TRAINED], env)
    for name in TRAINED:
        eager, graphed = found.pop(name)
        assert graphed == eager and len(set(eager["losses"])) == 5, name
    assert found == EXPECTED


@pytest.mark.parametrize("version", ["newest", pytest.param("oldest", marks=pytest.mark.long)])
def test_gpt2s_losses_follow_eagers_for_20_replays(tmp_path, version):
    env = {"PYTHONPATH": TORCH_PACKAGES / "transformers" / "site-packages"}
    eager, graphed = run_cases(tmp_path, TORCH[version], ["gpt2"], env)["gpt2"]
    assert len(eager["losses"]) == 22 and eager["losses"][-1] < 0.8 * eager["losses"][0]
    assert graphed == eager


@pytest.mark.parametrize(
    ("values", "expected"),
    [("small", {"sizes": 8}), ("zeros", {"nothing_computed": [[1, 1], [0, 0]]})],
)
def test_replays_compute_what_the_setting_says(torch, tmp_path, values, expected):
    assert run_cases(tmp_path, torch, [*expected], {"STALLTRACE_VALUES": values}) == expected


def test_values_change_no_call_and_no_allocation_of_a_graph(torch, tmp_path):
    def observe(folder, env):
        options = ["--detail", "all"]
        recording = record(tmp_path / folder, torch, REPLAYS, "figures", env=env, options=options)
        events = [event for step in trace_reader.steps(recording) for event in step]
        calls = [event for event in events if event.kind in trace_reader.CUDA_KINDS]
        return results(recording)[0]["figures"], calls

    figures, calls = observe("true", {})
    assert figures["allocation.all.freed"] > 20 and len(calls) > 10
    assert (figures, calls) == observe("zeros", ZEROS)
