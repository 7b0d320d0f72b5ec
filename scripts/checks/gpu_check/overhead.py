"""What does recording cost a step? This check only measures, and fails only if a run does."""

import re
import statistics
from pathlib import Path

from .examples import Example
from .outcomes import Failed, Outcome
from .runner import Runner, RunOptions

# In a run this long, three steps in four lie between rounds of --gpu-times, so the median is such
# a step's time. CUPTI stays attached in them.
MOSTLY_UNTIMED_STEPS = 100

# The second plain run shows the noise.
KINDS: dict[str, RunOptions | None] = {
    "no_tool": None,
    "no_tool_again": None,
    "stalltrace": (),
    "gpu_times": ("--gpu-times",),
    "detail_all": ("--detail", "all"),
}

Round = dict[str, float]  # the median step of each kind, in milliseconds


def summarise(rounds: list[Round], steps: int) -> dict[str, float]:
    """All but the first figure are ratios within a round."""

    def ratio(kind: str, base: str) -> float:
        return statistics.median(each[kind] / each[base] for each in rounds)

    figures = {"step_ms": statistics.median(each["no_tool"] for each in rounds)}
    figures |= {kind: ratio(kind, "no_tool") for kind in KINDS if kind != "no_tool"}
    if steps >= MOSTLY_UNTIMED_STEPS:
        figures["untimed_steps"] = ratio("gpu_times", "stalltrace")
    return figures | {"rounds": len(rounds)}


def step_ms(runner: Runner, job: list[str], options: RunOptions | None, log: Path) -> float:
    try:
        runner.run(job, log, options)
    finally:
        if options is not None:  # these recordings are large, and show nothing new
            runner.discard(options)
    printed = re.search(r"^step_ms (\S+)$", log.read_text(errors="replace"), re.MULTILINE)
    if not printed:
        raise Failed(f"{log.name} shows no step time")
    return float(printed[1])


def check_overhead(
    runner: Runner, example: Example, steps: int, count: int, folder: Path, outcome: Outcome
) -> None:
    job, rounds = example.job(steps), []
    for number in range(1, count + 1):
        logs = {kind: folder / f"{kind}-{number}.log" for kind in KINDS}
        rounds.append({kind: step_ms(runner, job, KINDS[kind], logs[kind]) for kind in KINDS})
        outcome.figures = summarise(rounds, steps)
