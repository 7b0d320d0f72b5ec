"""Processes that take turns, a step at a time, so that the machine's noise falls on all alike."""

import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator


class Worker:
    """It prints "ready" and its pid, and then for each line of input runs a step and prints what
    that took."""

    def __init__(self, command: list[str], env: dict[str, str] | None = None) -> None:
        self.errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
        )
        self.lines = self.read_lines()

    def read_lines(self) -> Iterator[str]:
        assert self.process.stdout
        yield from self.process.stdout
        self.errors.seek(0)
        ending = f"a worker ended early, with status {self.process.wait()}: {self.process.args!r}"
        sys.exit(f"{self.errors.read()[-3000:]}\n{ending}")

    def wait_until_ready(self) -> int:
        """Returns the pid of the process that steps, which may be a tool's child."""
        return int(next(line for line in self.lines if line.startswith("ready ")).split()[1])

    def step(self) -> float:
        print(file=self.process.stdin, flush=True)
        # Skip the lines that profilers print to the same output.
        return float(next(line for line in self.lines if line[0].isdigit()))

    def finish(self) -> None:
        self.process.communicate()


def take_turns(workers: dict[str, Worker], steps: int) -> dict[str, list[float]]:
    for worker in workers.values():
        worker.wait_until_ready()
    times: dict[str, list[float]] = {name: [] for name in workers}
    for _ in range(steps):
        for name in random.sample(list(workers), len(workers)):
            times[name].append(workers[name].step())
    for worker in workers.values():
        worker.finish()
    return times
