"""True values for Triton's kernels and compiled code, and caches that a GPU can share."""

import shutil

import pytest

import trace_reader
from harness import PROGRAMS, SETUPS, TORCH, TORCH_PACKAGES, record, results
from marked_cases import run_marked_cases

KERNELS = PROGRAMS / "null_device/triton_kernels.py"
COMPILED = PROGRAMS / "null_device/compiled.py"
STEPS = PROGRAMS / "null_device/compiled_steps.py"
RANKS = PROGRAMS / "null_device/null_ranks.py"

LONG = pytest.mark.long
HAND_WRITTEN = "autotuned matmul branches integers blocks locks_and_tables descriptors marks"
USUAL = "training graphed captured dynamic_shapes dropout hand_written beside_dynamo bad_index"
RARER = "attention autocast padded_strides data_dependent max_autotune scans_and_sorts"


def cache_in(folder):
    return {
        "TORCHINDUCTOR_CACHE_DIR": folder / "inductor",
        "TRITON_CACHE_DIR": folder / "triton",
        "TORCHINDUCTOR_COMPILE_THREADS": 1,
    }


def check_cases(program, folder, version, cases, env=None):
    cases, env = cases.split(), cache_in(folder) | (env or {})
    found = run_marked_cases(program, folder, TORCH[version], cases, env)
    assert found == dict.fromkeys(cases, True)


@pytest.mark.parametrize(
    ("version", "gpu"), [("newest", "h100"), pytest.param("oldest", "a100", marks=LONG)]
)
def test_hand_written_kernels_are_computed_or_marked(tmp_path, version, gpu):
    cases = f"{HAND_WRITTEN} unseen interrupted"
    check_cases(KERNELS, tmp_path, version, cases, {"STALLTRACE_GPU": gpu})


def test_small_values_skip_a_kernel_on_large_floats(tmp_path):
    check_cases(KERNELS, tmp_path, "newest", "small_values", {"STALLTRACE_VALUES": "small"})


@pytest.mark.parametrize(
    ("version", "cases"),
    [
        pytest.param("newest", USUAL, id="newest-usual"),
        pytest.param("oldest", "graphed", id="oldest-graphed"),
        pytest.param("oldest", USUAL, id="oldest-usual", marks=LONG),
        *(pytest.param(v, f"{RARER} flex_attention", id=f"{v}-rarer", marks=LONG) for v in TORCH),
    ],
)
def test_compiled_code_gives_eagers_values(tmp_path, version, cases):
    check_cases(COMPILED, tmp_path, version, cases)


@LONG
def test_gpt2_follows_eager_for_20_steps(tmp_path):
    env = {"PYTHONPATH": TORCH_PACKAGES / "transformers" / "site-packages"}
    check_cases(COMPILED, tmp_path, "newest", "gpt2", env)


@LONG
@pytest.mark.parametrize("build", ["null", "oldest"])
def test_compiled_ranks_agree_with_one_cpu_process(tmp_path, build):
    cases = ["compiled_ddp", "compiled_fsdp", "compiled_collectives"]
    env = cache_in(tmp_path) | {"CUDA_VISIBLE_DEVICES": "0,1"}
    recording = SETUPS[build].record(tmp_path, RANKS, tmp_path / "store", *cases, env=env)
    assert results(recording) == [cases] * 2
    assert recording.json()["uncomputed_reads"] == []


def run_steps(folder, cache, values, version="newest", threads=1, **keywords):
    env = {"TORCHINDUCTOR_COMPILE_THREADS": threads, "STALLTRACE_VALUES": values}
    return record(folder, TORCH[version], STEPS, cache, env=env, **keywords)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Three runs with one cache. The last has lost Triton's part of it."""
    cache, make = tmp_path_factory.mktemp("cache"), tmp_path_factory.mktemp
    zeros, cold = run_steps(make("zeros"), cache, "zeros"), run_steps(make("cold"), cache, "true")
    written = [path.name for path in cache.rglob("*")]
    shutil.rmtree(cache / "triton")
    return written, zeros, cold, run_steps(make("warm"), cache, "true")


@pytest.mark.long
def test_values_are_true_whatever_ran_before_with_the_cache(shared):
    _, _, *recordings = shared
    cold, warm = (results(recording)[0] for recording in recordings)
    assert (cold["hits"], warm["hits"]) == (0, 2) and cold["graphs"] == warm["graphs"] == 1
    assert cold["losses"][0] == pytest.approx(cold["first_on_cpu"])
    assert warm["losses"] == cold["losses"] and cold["losses"][-1] < 0.8 * cold["losses"][0]
    assert [recording.json()["uncomputed_reads"] for recording in recordings] == [[], []]


def test_neither_values_nor_the_cache_change_a_call(shared):
    def calls(recording):
        steps = trace_reader.steps(recording)[1:]
        return [[e for e in step if e.kind in trace_reader.CUDA_KINDS] for step in steps]

    def figures(recording):
        per_step = recording.json()["per_step"]
        return per_step["launches"], per_step["tensor_allocs"], results(recording)[0]["peak"]

    _, zeros, cold, warm = shared
    assert len(calls(zeros)) == 5 and calls(zeros) == calls(cold) == calls(warm)
    assert figures(zeros) == figures(cold) == figures(warm)


def check_no_tuning_is_kept(written, recording):
    assert any(name.endswith(".cubin") for name in written)
    assert [name for name in written if name.endswith((".best_config", ".autotune.json"))] == []
    kinds = results(recording)[0]["artifacts"]
    assert "inductor" in kinds and "autotune" not in kinds


def test_no_tuning_is_kept(shared):
    written, *recordings = shared
    for recording in recordings:
        check_no_tuning_is_kept(written, recording)


@LONG
@pytest.mark.parametrize("version", TORCH)
def test_a_fresh_process_with_compile_workers(tmp_path, version):
    recording = run_steps(tmp_path, tmp_path / "cache", "true", version, threads=2, warm=False)
    (found,) = results(recording)
    assert found["losses"][0] == pytest.approx(found["first_on_cpu"])
    check_no_tuning_is_kept([path.name for path in (tmp_path / "cache").rglob("*")], recording)
