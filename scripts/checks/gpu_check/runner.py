"""Runs jobs, with the recorder or without, and keeps their logs, recordings and reports."""

import contextlib
import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .clock import Clock
from .outcomes import Failed
from .processes import Command, Process, last_line, require_success, run_to_end

JOBS = Path(__file__).resolve().parent / "jobs"
SECONDS_TO_REPORT = 15
NULL_DEVICE = "--null-device"

Report = dict[str, Any]
RunOptions = tuple[str, ...]


def result_in(log: Path) -> dict[str, Any] | None:
    """The last JSON that a job printed after "result"."""
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    results = [line.removeprefix("result ") for line in lines if line.startswith("result ")]
    return json.loads(results[-1]) if results else None


def faults_in(report: Report) -> list[str]:
    return [notice["message"] for notice in report["notices"] if notice["effect"] != "none"]


@dataclass
class Runner:
    """A job is a script under `sources`, with its arguments."""

    stalltrace: Path
    python: str
    sources: Path
    scratch: Path
    clock: Clock
    is_rehearsal: bool = False
    # One for each set of options of `stalltrace run`, and for None, which is no recorder.
    servers: dict[RunOptions | None, Process] = field(default_factory=dict)

    def environment(self, options: RunOptions | None) -> dict[str, str]:
        """A job's variables, without the user's settings that would change the results."""
        own = ("STALLTRACE_", "TORCH_NCCL_", "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF")
        env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        env.pop("CUDA_LAUNCH_BLOCKING", None)
        if options and NULL_DEVICE in options:
            env["CUDA_VISIBLE_DEVICES"] = "0"
            if self.is_rehearsal:
                env.pop("LD_PRELOAD", None)  # what stands in for the GPU
        # No job branches on a value, and true ones would first need a minute of compiling.
        return env | {"STALLTRACE_VALUES": "zeros", "PYTHONUNBUFFERED": "1"}

    def command(self, argv: list[str], options: RunOptions | None, traces: Path) -> Command:
        """Reports name files from the working directory, so findings match between machines."""
        words = [self.python, *argv]
        if options is not None:
            words = [str(self.stalltrace), "run", "-o", str(traces), *options, "--", *words]
        return Command(words, self.environment(options), self.sources)

    def server_traces(self, options: RunOptions | None) -> Path:
        return self.scratch / "".join(("traces", *(options or ())))

    def server(self, options: RunOptions | None, log: Path) -> Process:
        if options not in self.servers:
            traces = self.server_traces(options)
            if options is not None:
                shutil.rmtree(traces, ignore_errors=True)
            command = self.command([str(JOBS / "fork_server.py")], options, traces)
            self.servers[options] = Process(command, log, talks=True)
            self.servers[options].receive(self.clock)
            if options is not None:
                for trace in traces.glob("*.trace"):  # of its trial of a fork
                    trace.unlink()
        return self.servers[options]

    def run(self, job: list[str], log: Path, options: RunOptions | None = None) -> None:
        self.clock.raise_if_over()
        try:
            server = self.server(options, log)
            argv = [str(self.sources / job[0]), *job[1:]]
            seconds = self.clock.whole_seconds_left() + 5
            server.send({"argv": argv, "log": str(log), "seconds": seconds})
            status = int(server.receive(self.clock))
        except Exception:
            if options in self.servers:
                self.servers.pop(options).kill()
            raise
        require_success(status, log)

    def run_afresh(self, job: list[str], log: Path, options: RunOptions | None = None) -> None:
        """Run the job in a new interpreter, as a user would, and not in a forked one."""
        argv = [str(self.sources / job[0]), *job[1:]]
        run_to_end(self.command(argv, options, log.with_suffix("")), log, self.clock)

    def record(self, job: list[str], folder: Path, *options: str) -> Report:
        """Leave the recording in `folder`, with its log and its report beside it."""
        try:
            self.run(job, folder.with_suffix(".log"), options)
        except Exception:
            if self.collect(options, folder):
                with contextlib.suppress(Failed):
                    self.report(folder)
            raise
        self.collect(options, folder)
        return self.report(folder)

    def collect(self, options: RunOptions, folder: Path) -> bool:
        folder.mkdir()
        traces = list(self.server_traces(options).glob("*.trace"))
        for trace in traces:
            shutil.move(trace, folder)
        return bool(traces)

    def report(self, folder: Path) -> Report:
        """The first report saves the names, with which a recording can be read anywhere."""
        path, log = folder.with_suffix(".json"), folder.with_suffix(".log")
        with path.open("wb") as output, log.open("ab") as errors:
            try:
                done = subprocess.run(
                    [self.stalltrace, "report", folder, "--format=json"],
                    stdout=output,
                    stderr=errors,
                    env=self.environment(None),
                    timeout=SECONDS_TO_REPORT,
                    start_new_session=True,
                )
            except subprocess.TimeoutExpired:
                raise Failed(f"the report did not end in {SECONDS_TO_REPORT} s") from None
        if done.returncode != 0:
            raise Failed(f"the report failed: {last_line(log)}")
        report: Report = json.loads(path.read_text())
        return report

    def close(self) -> None:
        while self.servers:
            self.servers.popitem()[1].kill()
