"""Chains and loops in a profile, which has the order and shapes of calls, but not their data."""

from harness import findings_of
from profiles import imported, loop

ROWS, COLUMN, WEIGHT, NUMBER = [8, 512, 64], [8, 512, 1], [64], []


def call(profile, name, *arguments):
    """An argument is a tensor's sizes, or the text of a value."""
    types = {list: "float", str: "Scalar"}
    args = {
        "Input Dims": [each if isinstance(each, list) else [] for each in arguments],
        "Input type": ["ScalarList" if "[" in each else types[type(each)] for each in arguments],
        "Concrete Inputs": [each if isinstance(each, str) else "" for each in arguments],
    }
    with profile.operators(f"aten::{name}", args=args):
        profile.call("cudaLaunchKernel", ("kernel", "elementwise_kernel", {}))


def findings(tmp_path, body, rule):
    return findings_of(imported(tmp_path, loop(body)).json(), rule)


def test_an_rms_norm_is_found_and_a_gate_on_another_tensor_is_not(tmp_path):
    def forward(profile):
        call(profile, "pow", ROWS, "2")
        call(profile, "mean", ROWS, "[-1]", "True")
        call(profile, "add", COLUMN, NUMBER, "1")
        call(profile, "rsqrt", COLUMN)
        call(profile, "mul", ROWS, COLUMN)
        call(profile, "mul", WEIGHT, ROWS)
        call(profile, "sigmoid", [8, 512, 32])
        call(profile, "mul", [8, 512, 32], [8, 512, 32])

    (finding,) = findings(tmp_path, forward, "unfused-chain")
    assert (finding["subject"], finding["per_step"]) == ("rms-norm", 6)


def test_a_loop_is_found_only_inside_an_update(tmp_path):
    def work(profile):
        for size in range(2, 22):
            call(profile, "mul_", [size], NUMBER)
            call(profile, "add_", [size], [size], "1")
            call(profile, "add_", [size], [size], "-0.1")

    def update(profile):
        profile.forward()
        profile.backward()
        with profile.range("Optimizer.step#SGD.step"):
            work(profile)

    (finding,) = findings(tmp_path / "update", update, "per-tensor-launches")
    assert finding["subject"] == "optimizer" and "20 tensors" in finding["message"]
    assert "fused=True" in finding["fix"]
    assert findings(tmp_path / "model", work, "per-tensor-launches") == []
