"""Runs a command, and says what it used."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, NamedTuple


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # resident, at the peak


def measure(*command: str | Path, stdin: IO[str] | None = None, cwd: Path | None = None) -> Usage:
    """Its output is dropped. If it fails, so does the benchmark."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=stdin, stdout=quiet, stderr=quiet, cwd=cwd) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} exited with {process.returncode}")
    seconds = time.perf_counter() - start
    return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
