"""The operators of Triton's kernels and of CUDA graphs' replays."""

import pytest

from harness import PROGRAMS, TORCH, record, results
from trace_reader import operators

LOOPS = PROGRAMS / "recorder/indirect_operators.py"
ELEMENT_SIZES = {5: 2, 6: 4, 11: 1}
RELEASES = ["newest", pytest.param("oldest", marks=pytest.mark.long)]
# Both layers, the gradients of their weights, and the gradient of the second one's input.
FLOPS = 5 * 2 * 96 * 256 * 128


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    caches = tmp_path_factory.mktemp("caches")

    def record_loop(*arguments, release="newest", **env):
        env |= {"TORCHINDUCTOR_CACHE_DIR": caches / release, "TORCHINDUCTOR_COMPILE_THREADS": 1}
        env |= {"TRITON_CACHE_DIR": caches / f"{release}-triton", "STALLTRACE_VALUES": "zeros"}
        return record(tmp_path_factory.mktemp("run"), TORCH[release], LOOPS, *arguments, env=env)

    return record_loop


def facts(calls):
    return [(each.name, each.arguments, each.results, each.work, each.flags) for each in calls]


def kernels_of(calls):
    def described(tensors):
        return [[each["n"], each["s"], ELEMENT_SIZES[each["t"]]] for each in tensors]

    kernels = [each for each in calls if each.overload == "triton"]
    return [[each.name, described(each.arguments), described(each.results)] for each in kernels]


def causes(report):
    keys = "rule", "severity", "line", "per_step"
    return [[finding[key] for key in keys] for finding in report["findings"]]


@pytest.mark.parametrize("release", RELEASES)
def test_a_replayed_step_has_the_eager_steps_operators_work_and_findings(run, release):
    late = run("graphed", 7, release=release)
    steps = operators(late)
    assert steps.keys() == {3, 4, 11}
    assert facts(steps[11]) == facts(steps[3])
    assert {"aten::addmm", "cublas::product"} <= {each.name for each in steps[11]}

    eager, replayed = (run("graphed", step, release=release).json() for step in (99, 2))
    assert replayed["work"] == eager["work"]
    assert (replayed["work"]["flops"], replayed["work"]["other_launches"]) == (FLOPS, 0)
    assert causes(replayed) == causes(eager)
    assert [finding["rule"] for finding in replayed["findings"]] == ["slow-precision"]


def test_a_capture_alone_is_no_work(run):
    steps = operators(run("never_replayed"))
    assert steps.keys() == {3, 4, 11}
    products = [[each.name for each in calls].count("aten::addmm") for calls in steps.values()]
    assert products == [2, 2, 2]


@pytest.mark.parametrize("release", RELEASES)
def test_a_compiled_kernel_reads_and_writes_what_its_source_says(run, release):
    recording = run("compiled", "default", release=release)
    (told,), calls = results(recording), operators(recording)[11]
    assert kernels_of(calls) == told["kernels"] and len(told["kernels"]) > 3
    assert told["graphs"] == 1
    # The first product's result is what the first kernel normalises.
    product = next(each for each in calls if each.name in ("aten::mm", "aten::addmm"))
    assert (
        product.storages[-1] in next(each for each in calls if each.overload == "triton").storages
    )
    work = recording.json()["work"]
    assert (work["flops"], work["other_launches"]) == (FLOPS, 0)

    graphed = run("compiled", "reduce-overhead", release=release)
    assert kernels_of(operators(graphed)[11]) == told["kernels"]
    assert (results(graphed)[0]["graphs"], graphed.json()["work"]["flops"]) == (1, FLOPS)


@pytest.mark.long
@pytest.mark.parametrize("release", TORCH)
def test_so_does_one_that_tritons_own_launcher_starts(run, release):
    env = {"TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": 0, "TORCHINDUCTOR_FORCE_DISABLE_CACHES": 1}
    recording = run("compiled", "default", release=release, **env)
    assert kernels_of(operators(recording)[11]) == results(recording)[0]["kernels"] != []


@pytest.mark.parametrize("release", RELEASES)
def test_a_hand_written_kernel_has_its_tensors(run, release):
    calls = operators(run("hand_written", release=release))[3]
    assert kernels_of(calls) == [["scale", [[[128, 256], [256, 1], 4], [[16], [1], 2]], []]]
