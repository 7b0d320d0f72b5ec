"""Run a training script under torch.profiler, and print what one step launches, as JSON.

count_launches.py PROFILE SCRIPT [ARGUMENT...]. The script takes its batches from workloads.py.
gpu-check compares the recorder with these counts, so they do not use stalltrace's own reader.
"""

import json
import runpy
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

Event = dict[str, Any]

SKIPPED_STEPS, STEPS = 8, 8
WORK = {"kernel", "gpu_memcpy", "gpu_memset"}
# Each makes one call of cuBLAS or cuDNN, which may run several kernels.
LIBRARY_OPERATORS = {
    "aten::mm",
    "aten::addmm",
    "aten::bmm",
    "aten::cudnn_convolution",
    "aten::cudnn_batch_norm",
    "aten::cudnn_batch_norm_backward",
}


def library_calls(operator: Event) -> int:
    if operator["name"] != "aten::convolution_backward":
        return int(operator["name"] in LIBRARY_OPERATORS)
    # Its last argument asks for the gradients of the input, the weight and the bias (a plain sum).
    wanted: list[bool] = json.loads(operator["args"]["Concrete Inputs"][-1].lower())
    return sum(wanted[:2])


def figures(events: list[Event], steps: int) -> dict[str, Any]:
    """A kernel has the id of the innermost operator that launched it. A replay has no operators."""
    operators = [each for each in events if each.get("cat") == "cpu_op"]
    calls = {each["args"]["External id"]: library_calls(each) for each in operators}
    kernels = [each for each in events if each.get("cat") == "kernel"]
    in_libraries = [each for each in kernels if calls.get(each["args"].get("External id"))]
    tritons = Counter(each["name"] for each in kernels if each["name"].startswith("triton_"))
    return {
        "kernels": len(kernels) / steps,
        "library_kernels": len(in_libraries) / steps,
        "library_calls": sum(calls.values()) / steps,
        "triton": {name: count / steps for name, count in tritons.items()},
        "work": sum(each.get("cat") in WORK for each in events) / steps,
    }


def profiled(path: Path, batches: Iterable[Any], _show: bool) -> Iterator[Any]:
    """A compiled or replayed optimizer calls no hook, so the batches tell the steps apart."""

    def print_figures(profiler: torch.profiler.profile) -> None:
        profiler.export_chrome_trace(str(path))
        print("result", json.dumps(figures(json.loads(path.read_text())["traceEvents"], STEPS)))

    with torch.profiler.profile(
        schedule=torch.profiler.schedule(wait=0, warmup=SKIPPED_STEPS, active=STEPS, repeat=1),
        on_trace_ready=print_figures,
        record_shapes=True,
    ) as profiler:
        for batch in batches:
            yield batch
            torch.cuda.synchronize()  # so that the profile holds whole steps
            profiler.step()


def main() -> None:
    path, sys.argv = Path(sys.argv[1]), sys.argv[2:]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    vars(__import__("workloads"))["timed"] = partial(profiled, path)
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
