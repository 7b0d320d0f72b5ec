"""Does a call hold the thread on this GPU, and does the recorder count it as a wait if so?"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .outcomes import Failed, Outcome
from .runner import Runner, faults_in, result_in


@dataclass
class Wait:
    name: str  # of a function in jobs/waits.py
    holds: bool  # whether stalltrace assumes that the call blocks the thread
    allocates: bool = False  # device memory, in every step

    def job(self, *arguments: str) -> list[str]:
        return ["jobs/waits.py", self.name, *arguments]


# To add a wait, write its function in jobs/waits.py and give it a row here.
# The first shows that the method works. The least certain come next, in case time runs out.
WAITS = [
    Wait("item", True),
    Wait("pageable_download", True),
    Wait("small_pageable_upload", False),
    Wait("empty_cache", True, allocates=True),
    Wait("empty_host_cache", True),
    Wait("expandable_segments", True, allocates=True),
    Wait("event_spin", True),
    Wait("barrier", True),
    Wait("blocking_wait", True),
    Wait("work_wait_timeout", True),
    Wait("background_download", False),
    Wait("stream_spin", True),
    Wait("query_then_sync", True),
    Wait("pinned_download", False),
    Wait("one_query", False),
    Wait("work_wait", False),
]


def disagreements(wait: Wait, figures: dict[str, Any]) -> list[str]:
    """A call that holds the thread is one stall, however many calls of CUDA it makes."""
    problems = []
    holds = figures.get("holds", wait.holds)
    what = "holds" if holds else "does not hold"
    if holds != wait.holds:
        problems.append(f"the call {what} the thread, and stalltrace believes otherwise")
    if bool(figures["syncs"]) != holds or figures["stalls"] != int(holds):
        problems.append(f"the recorder's counts are not those of a call that {what} the thread")
    if wait.allocates and not figures["device_allocs"]:
        problems.append("the recorder saw no call of the allocator")
    return problems


def check_wait(runner: Runner, wait: Wait, folder: Path, outcome: Outcome) -> None:
    """The GPU's own answer comes from a process with no recorder in it."""
    log = folder / "hold.log"
    try:
        runner.run(wait.job("hold", str(folder / "profile.json")), log)
    except Failed as failure:
        outcome.problems.append(str(failure))
        runner.clock.raise_if_over()
    finally:
        outcome.figures |= result_in(log) or {}
    report = runner.record(wait.job("train"), folder / "recording")
    for counter in "syncs", "stalls", "device_allocs":
        outcome.figures[counter] = report["per_step"][counter]
    outcome.problems += disagreements(wait, outcome.figures) + faults_in(report)
