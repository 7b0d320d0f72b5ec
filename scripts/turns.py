"""Processes that take turns, a step at a time, so that the machine's noise falls on all alike."""

import random
import subprocess


def step(process: "subprocess.Popen[str]") -> float:
    """A worker runs one step for each line of input, and prints what it took."""
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def take_turns(commands: dict[str, list[str]], steps: int) -> dict[str, list[float]]:
    processes = {
        name: subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        for name, command in commands.items()
    }
    times: dict[str, list[float]] = {name: [] for name in processes}
    for _ in range(steps):
        for name in random.sample(list(processes), len(processes)):
            times[name].append(step(processes[name]))
    for process in processes.values():
        process.communicate()
    return times
