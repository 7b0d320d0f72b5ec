"""Does --gpu-times agree with torch.profiler, alone and beside it?"""

from pathlib import Path

from .examples import Example
from .outcomes import Failed, Outcome, Skipped
from .runner import Runner, result_in

# Work is the number of kernels, copies and memsets.
TIMED_FIGURES = ["work", "busy_ms", "idle_ms"]
TIMING_NOTICES = ["no-gpu-times", "lost-gpu-records"]
# torch.profiler starts in step 9, while --gpu-times is listening, and records from the next.
PROFILED_FROM, PROFILED_STEPS = 10, 16
# The two tools time different runs, and each slows the host in its own way. The limits are guesses.
BUSY_TOLERANCE = 0.10  # of the busy time
IDLE_TOLERANCE = 0.20  # of the step

Figures = dict[str, float]


def differences_in_times(
    ours: Figures, theirs: Figures, beside: Figures, is_rehearsal: bool
) -> list[str]:
    step_ms = theirs["busy_ms"] + theirs["idle_ms"]
    limits = {
        "work": 0.0,
        "busy_ms": BUSY_TOLERANCE * theirs["busy_ms"],
        "idle_ms": IDLE_TOLERANCE * step_ms,
    }
    if is_rehearsal:
        del limits["idle_ms"]  # a simulated GPU idles while the host does the simulating
    return [
        f"{whose}{name} differs by more than {limit:.3g}: it is {figures[name]:.4g}"
        for whose, figures in (("", ours), ("beside --gpu-times, torch.profiler's ", beside))
        for name, limit in limits.items()
        if abs(figures[name] - theirs[name]) > limit
    ]


def profiled(runner: Runner, example: Example, profile: Path) -> list[str]:
    script, *arguments = example.job()
    steps = [str(PROFILED_FROM), str(PROFILED_STEPS)]
    return ["jobs/gpu_profile.py", str(profile), *steps, str(runner.sources / script), *arguments]


def profilers_figures(log: Path) -> Figures:
    figures = result_in(log)
    if not figures:
        raise Failed(f"{log.name} shows no profile")
    return figures


def check_times(runner: Runner, example: Example, folder: Path, outcome: Outcome) -> None:
    """Compare three runs: each tool alone, and the two together."""
    runner.run(profiled(runner, example, folder / "profile.json"), folder / "profiler.log")
    theirs = profilers_figures(folder / "profiler.log")
    report = runner.record(example.job(), folder / "timed", "--gpu-times")
    if not report["gpu_times"] and report["device"] == "null":
        raise Skipped("a report gives no times for the null device")
    outcome.problems += [n["message"] for n in report["notices"] if n["kind"] in TIMING_NOTICES]
    if not report["gpu_times"]:
        raise Failed("--gpu-times gave no times")
    ours = report["gpu_times"]["devices"][0]
    outcome.figures |= {name: [ours[name], theirs[name]] for name in TIMED_FIGURES}
    outcome.figures["unseen_work"] = ours["unseen_work"]
    together = profiled(runner, example, folder / "profile-beside.json")
    runner.record(together, folder / "beside", "--gpu-times")
    beside = profilers_figures(folder / "beside.log")
    outcome.problems += differences_in_times(ours, theirs, beside, runner.is_rehearsal)
