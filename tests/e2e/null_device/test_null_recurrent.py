"""RNNs, and the other layers that reach cuDNN, give the CPU's values on the null device."""

import pytest

from harness import PROGRAMS, line_of, notices, record, results

PROGRAM = PROGRAMS / "null_device/cudnn_layers.py"


@pytest.fixture(scope="module")
def recording(any_torch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cudnn")
    return record(folder, any_torch, PROGRAM, options=["--gpu=h100"], env={"OMP_NUM_THREADS": 1})


@pytest.fixture(scope="module")
def result(recording):
    return results(recording)[0]


def test_outputs_and_gradients_match_the_cpu(result):
    wrong = {
        name: error
        for name, error in result["errors"].items()
        if not error < (1e-2 if name.startswith("half") else 1e-5)
    }
    assert wrong == {} and len(result["errors"]) == 36


def test_cudnn_is_what_ran(result, recording):
    assert result["facts"]["storages"] == 1
    assert result["facts"]["nodes"] == [
        "CudnnCtcLossBackward0",
        "CudnnCtcLossBackward1",
        "ScaledDotProductCudnnAttentionBackward0",
    ]
    assert "unimplemented-call" not in notices(recording.json())


def test_dropout_between_layers(result):
    masks = dict(result["facts"]["masks"])
    assert masks.pop("values") == [0, 1.333]
    assert [claim for claim, holds in masks.items() if not holds] == []


def test_only_the_outputs_of_direct_calls_are_marked(recording):
    assert {read["line"]: read["cause"] for read in recording.json()["uncomputed_reads"]} == {
        line_of(PROGRAM, read): f"{call}, called outside PyTorch's operations"
        for read, call in [
            ("y.tolist()", "cudnnConvolutionForward"),
            ("in_graph.tolist()", "cudnnBackendExecute"),
        ]
    }
