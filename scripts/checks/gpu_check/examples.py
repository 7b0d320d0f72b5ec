"""Does a plain recording of each example find the planted bug, and only where it is?"""

from dataclasses import dataclass
from pathlib import Path

from .outcomes import Outcome
from .runner import Runner, faults_in

MODELS = ["transformer", "mlp", "conv"]
PROGRAMS = ["clipping_bug", "clipping_fixed"]
PLANTED_RULE = "sync-h2d-copy"


@dataclass
class Example:
    program: str
    model: str

    @property
    def name(self) -> str:
        return f"{self.program}-{self.model}"

    def job(self, steps: int = 30) -> list[str]:
        options = ["--model", self.model, "--steps", str(steps), "--time"]
        amp = ["--amp"] if self.program == "clipping_fixed" else []
        return [f"examples/{self.program}.py", *options, *amp]


def check_example(
    runner: Runner, example: Example, afresh: bool, folder: Path, outcome: Outcome
) -> None:
    if afresh:
        runner.run_afresh(example.job(), folder / "recording.log", ())
        report = runner.report(folder / "recording")
    else:
        report = runner.record(example.job(), folder / "recording")
    for counter in "syncs", "h2d_copies", "d2h_copies", "launches":
        outcome.figures[counter] = report["per_step"][counter]
    outcome.problems += faults_in(report)
    is_found = any(finding["rule"] == PLANTED_RULE for finding in report["findings"])
    if is_found != (example.program == "clipping_bug"):
        outcome.problems.append(f"{PLANTED_RULE} is {'' if is_found else 'not '}reported")
