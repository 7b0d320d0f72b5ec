"""Does the null device give the counts and findings that the GPU gave? This needs no GPU."""

from pathlib import Path

from .outcomes import Outcome, Skipped
from .runner import NULL_DEVICE, Report, Runner, faults_in

# The gate rests on these, so they must agree.
EXACT_COUNTERS = ["syncs", "stalls", "h2d_copies", "d2h_copies"]
# These follow the kernels and workspaces that PyTorch picks for each GPU.
SHOWN_COUNTERS = ["launches", "tensor_allocs", "device_allocs"]


def findings(report: Report) -> set[tuple[object, ...]]:
    fields = ["severity", "rule", "category", "file", "line", "per_step"]
    return {tuple(finding[field] for field in fields) for finding in report["findings"]}


def differences(gpu: Report, null: Report) -> list[str]:
    problems = [
        f"{counter} differ"
        for counter in EXACT_COUNTERS
        if gpu["per_step"][counter] != null["per_step"][counter]
    ]
    for label, report, other in ("GPU", gpu, null), ("null device", null, gpu):
        problems += sorted(f"{label} only: {each}" for each in findings(report) - findings(other))
    return problems


def check_null_device(
    runner: Runner, job: list[str], on_gpu: Path, null_gpu: str, folder: Path, outcome: Outcome
) -> None:
    if not any(on_gpu.glob("*.trace")):
        raise Skipped("the GPU left no recording to compare")
    gpu = runner.report(on_gpu)
    null = runner.record(job, folder / "recording", NULL_DEVICE, "--gpu", null_gpu)
    for counter in EXACT_COUNTERS + SHOWN_COUNTERS:
        outcome.figures[counter] = [report["per_step"][counter] for report in (gpu, null)]
    outcome.problems += differences(gpu, null) + faults_in(null)
