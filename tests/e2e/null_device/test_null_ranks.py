"""True values, and marks, in jobs of two real processes over the null device's NCCL."""

import pytest

from harness import PROGRAMS, SETUPS, line_of, notices, results

PROGRAM = PROGRAMS / "null_device/null_ranks.py"
DIRECT_CALL = "cudnnBackendExecute, called outside PyTorch's operations"


def uncomputed_reads(setup, folder, cases, options=()):
    env = {"CUDA_VISIBLE_DEVICES": "0,1", "OMP_NUM_THREADS": 1}
    recording = setup.record(folder, PROGRAM, folder / "store", *cases, env=env, options=options)
    assert results(recording) == [cases] * 2
    report = recording.json()
    assert "unimplemented-call" not in notices(report)
    return {read["line"]: read["cause"] for read in report["uncomputed_reads"]}


def marked(expression):
    return line_of(PROGRAM, f"{expression}  # marked")


@pytest.mark.parametrize("build", ["null", "oldest"])
def test_ranks_agree_with_one_cpu_process_and_marks_cross_over(build, tmp_path):
    cases = ["objects", "ddp", "fsdp", "join", "batch_norm", "marks", "captured", "graphed_ddp"]
    assert uncomputed_reads(SETUPS[build], tmp_path, cases) == {
        marked("summed[2].item()"): DIRECT_CALL,
        marked("gathered[6].item()"): DIRECT_CALL,
        marked("received[2].item()"): DIRECT_CALL,
    }


def test_large_uncomputed_buffers_are_not_moved(tmp_path):
    reads = uncomputed_reads(SETUPS["null"], tmp_path, ["large"], ["--values=small"])
    assert reads == {
        marked("edged[2].item()"): "large tensors, which --values small does not compute",
    }
