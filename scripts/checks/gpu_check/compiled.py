"""Does compiled or graphed training give the same losses when recorded, and is it all counted?"""

import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .outcomes import Failed, Outcome, Skipped
from .runner import Report, Runner, RunOptions, faults_in, result_in
from .times import TIMING_NOTICES, profilers_figures

STEPS = 30
RUNS = ["plain", "profiler", "recording", "timed"]  # whose logs must show the same losses

Kernels = dict[str, float]  # launches in a step, by name
Profile = dict[str, Any]  # what jobs/count_launches.py prints


@dataclass
class Training:
    mode: str  # of examples/compiled_training.py
    model: str
    unreplayed: str | None = None  # the mode that runs the same step with no CUDA graph

    @property
    def name(self) -> str:
        return f"{self.mode}-{self.model}"

    @property
    def uses_triton(self) -> bool:
        return self.mode in ("compiled", "graphed")

    @property
    def timeouts(self) -> int:
        return 3 if self.uses_triton else 2

    def job(self, mode: str | None = None) -> list[str]:
        options = ["--mode", mode or self.mode, "--model", self.model, "--steps", str(STEPS)]
        return ["examples/compiled_training.py", *options]


# The first two call cuBLAS and cuDNN, and need no compiler.
TRAININGS = [
    Training("eager", "conv"),
    Training("captured", "conv", unreplayed="eager"),
    Training("compiled", "mlp"),
    Training("graphed", "mlp", unreplayed="compiled"),
]


def require_triton(runner: Runner, folder: Path, options: RunOptions | None = None) -> None:
    log = folder / "triton.log"
    runner.run(["jobs/start_triton.py"], log, options)
    if options is not None:
        runner.discard(options)
    if obstacle := (result_in(log) or {}).get("obstacle"):
        raise Skipped(f"Triton cannot start here: {obstacle}")


def losses_in(log: Path) -> list[float]:
    printed = re.search(r"^losses (.*)$", log.read_text(errors="replace"), re.MULTILINE)
    if not printed:
        raise Failed(f"{log.name} shows no losses")
    return [float(word) for word in printed[1].split()]


def triton_kernels(report: Report) -> Kernels:
    total: Counter[str] = Counter()
    for kernel in report["kernels"]:
        if kernel["name"].startswith("triton_"):
            total[kernel["name"]] += kernel["per_step"]
    return dict(total)


def kernel_differences(ours: Kernels, theirs: Kernels, where: str) -> list[str]:
    return [
        f"{name} is launched {ours.get(name, 0):g} times a step, "
        f"and {theirs.get(name, 0):g} {where}"
        for name in sorted(ours.keys() | theirs.keys())
        if ours.get(name) != theirs.get(name)
    ]


def changes_in_losses(runs: dict[str, list[float]]) -> list[str]:
    """The profiler's run is the control: if it differs too, the job itself is not repeatable."""
    plain = runs["plain"]
    if not all(map(math.isfinite, plain)) or len(set(plain)) == 1:
        return ["with no tool, the losses are constant or not finite, so they show nothing"]
    if runs["profiler"] != plain:
        return ["two runs with no recorder give different losses, so they show nothing"]
    return [
        f"the losses of {name}.log are not those of plain.log"
        for name in runs
        if runs[name] != plain
    ]


def launches_in(profile: Profile, unreplayed: Profile) -> float:
    """A call of a library is one launch. Only a step with no graph shows which kernels are its."""
    return float(profile["kernels"] - unreplayed["library_kernels"] + unreplayed["library_calls"])


def miscounts(
    training: Training, report: Report, profile: Profile, unreplayed: Profile
) -> list[str]:
    counts, kernels = report["per_step"], triton_kernels(report)
    problems = kernel_differences(kernels, profile["triton"], "in the profile")
    if training.unreplayed:
        problems += kernel_differences(kernels, unreplayed["triton"], "with no graph")
    faults = {
        f"{report['steps']} steps are found in {STEPS}": report["steps"] != STEPS,
        "the profile has no Triton kernel": training.uses_triton and not profile["triton"],
        "launches differ from the profile's": counts["launches"]
        != launches_in(profile, unreplayed),
        "the profile shows no replay": training.unreplayed and profile["library_calls"],
        "a replay's launches differ from the eager step's": training.mode == "captured"
        and counts["launches"] != launches_in(unreplayed, unreplayed),
    }
    return problems + [fault for fault, is_found in faults.items() if is_found]


def run_profiler(runner: Runner, job: list[str], folder: Path, suffix: str = "") -> Profile:
    path, log = folder / f"profile{suffix}.json", folder / f"profiler{suffix}.log"
    runner.run(["jobs/count_launches.py", str(path), str(runner.sources / job[0]), *job[1:]], log)
    return profilers_figures(log)


def check_counts(runner: Runner, training: Training, folder: Path, outcome: Outcome) -> Profile:
    """The recorded run comes first, so it is the one that compiles and tunes."""
    report = runner.record(training.job(), folder / "recording")
    outcome.problems += faults_in(report)
    outcome.problems += map("{rule} is reported at {file}:{line}".format_map, report["findings"])
    profile = unreplayed = run_profiler(runner, training.job(), folder)
    if training.unreplayed:
        unreplayed = run_profiler(runner, training.job(training.unreplayed), folder, "-unreplayed")
    outcome.figures |= {
        "launches": [report["per_step"]["launches"], launches_in(profile, unreplayed)],
        "triton": [sum(each.values()) for each in (triton_kernels(report), profile["triton"])],
    }
    outcome.problems += miscounts(training, report, profile, unreplayed)
    return profile


def check_work(timed: Report, profile: Profile, outcome: Outcome) -> None:
    outcome.problems += [n["message"] for n in timed["notices"] if n["kind"] in TIMING_NOTICES]
    if timed["gpu_times"]:
        work = timed["gpu_times"]["devices"][0]["work"]
        outcome.figures["work"] = [work, profile["work"]]
        if work != profile["work"]:
            outcome.problems.append("the work that --gpu-times counts differs from the profile's")
    elif timed["device"] != "null":
        outcome.problems.append("--gpu-times gave no times")


def check_training(runner: Runner, training: Training, folder: Path, outcome: Outcome) -> None:
    if runner.is_rehearsal:
        runner = runner.with_true_values()  # the simulated GPU is a null device
    if training.uses_triton:
        require_triton(runner, folder)
    profile = check_counts(runner, training, folder, outcome)
    runner.run(training.job(), folder / "plain.log")
    check_work(runner.record(training.job(), folder / "timed", "--gpu-times"), profile, outcome)
    losses = {name: losses_in(folder / f"{name}.log") for name in RUNS}
    outcome.figures["same_losses"] = all(each == losses["plain"] for each in losses.values())
    outcome.problems += changes_in_losses(losses)
