"""Child processes that end when the clock says so."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from .clock import POLL_SECONDS, Clock
from .outcomes import Failed

SECONDS_TO_DIE = 3  # a process that is stuck in the driver never dies


def last_line(log: Path) -> str:
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    return lines[-1][:300] if lines else "it printed nothing"


def require_success(status: int, log: Path) -> None:
    if status != 0:
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise Failed(f"{log.stem} ended with {how}: {last_line(log)}")


@dataclass
class Command:
    words: list[str]
    env: dict[str, str]
    cwd: Path


class Process:
    """A child in a session of its own, so that its descendants can be killed with it."""

    def __init__(self, command: Command, log: Path, talks: bool) -> None:
        self.log = log
        with log.open("ab") as output:
            self.child = subprocess.Popen(
                command.words,
                env=command.env,
                cwd=command.cwd,
                stdin=subprocess.PIPE if talks else subprocess.DEVNULL,
                stdout=subprocess.PIPE if talks else output,
                stderr=output,
                bufsize=0,
                start_new_session=True,
            )

    def kill(self) -> None:
        if self.child.returncode is None:
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(self.child.pid, signal.SIGKILL)
                self.child.wait(SECONDS_TO_DIE)

    def send(self, request: dict[str, object]) -> None:
        assert self.child.stdin
        self.child.stdin.write(json.dumps(request).encode() + b"\n")

    def receive(self, clock: Clock) -> str:
        assert self.child.stdout
        while not select.select([self.child.stdout], [], [], POLL_SECONDS)[0]:
            clock.raise_if_over()
        line: bytes = self.child.stdout.readline()
        if not line:
            raise Failed(f"Python ended early: {last_line(self.log)}")
        return line.decode()


def run_to_end(command: Command, log: Path, clock: Clock) -> None:
    process = Process(command, log, talks=False)
    try:
        while process.child.poll() is None:
            clock.raise_if_over()
            time.sleep(POLL_SECONDS)
    finally:
        process.kill()
    require_success(process.child.returncode, log)
