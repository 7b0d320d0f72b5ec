"""Runs jobs, with the recorder or without, and keeps their logs, recordings and reports."""

import contextlib
import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .clock import Clock
from .outcomes import Failed
from .processes import Command, Process, last_line, require_success, run_to_end

JOBS = Path(__file__).resolve().parent / "jobs"
SECONDS_TO_REPORT = 15  # at least, since a job that ran out of time gets a report too
NULL_DEVICE = "--null-device"

# The prefixes of the user's settings that would change the results.
SETTINGS = (
    "STALLTRACE_",
    "TORCH_NCCL_",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "CUDA_LAUNCH_BLOCKING",
    "TORCHINDUCTOR_",
    "TORCHDYNAMO_",
    "TORCH_COMPILE_",
    "TRITON_INTERPRET",
)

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
    # On the null device. No job branches on a value, and true ones take a minute to compile.
    values: str = "zeros"
    # One for each kind of values and set of options of `stalltrace run`. None is no recorder.
    servers: dict[tuple[str, RunOptions | None], Process] = field(default_factory=dict)

    def with_true_values(self) -> "Runner":
        return replace(self, values="true")

    def environment(self, options: RunOptions | None) -> dict[str, str]:
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(SETTINGS) or name == "STALLTRACE_CACHE"
        }
        if options and NULL_DEVICE in options:
            env["CUDA_VISIBLE_DEVICES"] = "0"
            if self.is_rehearsal:
                env.pop("LD_PRELOAD", None)  # what stands in for the GPU
        return env | {
            "STALLTRACE_VALUES": self.values,
            "PYTHONUNBUFFERED": "1",
            "TORCHINDUCTOR_CACHE_DIR": str(self.scratch / "inductor"),
            "TRITON_CACHE_DIR": str(self.scratch / "triton"),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool starts more slowly than these compile
        }

    def command(self, argv: list[str], options: RunOptions | None, traces: Path) -> Command:
        """Reports name files from the working directory, so findings match between machines."""
        words = [self.python, *argv]
        if options is not None:
            words = [str(self.stalltrace), "run", "-o", str(traces), *options, "--", *words]
        return Command(words, self.environment(options), self.sources)

    def server_traces(self, options: RunOptions | None) -> Path:
        return self.scratch / "".join(("traces-", self.values, *(options or ())))

    def server(self, options: RunOptions | None, log: Path) -> Process:
        key = self.values, options
        if key not in self.servers:
            traces = self.server_traces(options)
            if options is not None:
                shutil.rmtree(traces, ignore_errors=True)
            command = self.command([str(JOBS / "fork_server.py")], options, traces)
            self.servers[key] = Process(command, log, talks=True)
            self.servers[key].receive(self.clock)
            if options is not None:
                self.discard(options)  # the trace of its trial of a fork
        return self.servers[key]

    def run(self, job: list[str], log: Path, options: RunOptions | None = None) -> None:
        self.clock.raise_if_over()
        try:
            server = self.server(options, log)
            argv = [str(self.sources / job[0]), *job[1:]]
            seconds = self.clock.whole_seconds_left() + 5
            server.send({"argv": argv, "log": str(log), "seconds": seconds})
            status = int(server.receive(self.clock))
        except Exception:
            if (self.values, options) in self.servers:
                self.servers.pop((self.values, options)).kill()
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

    def discard(self, options: RunOptions) -> None:
        for trace in self.server_traces(options).glob("*.trace"):
            trace.unlink()

    def report(self, folder: Path) -> Report:
        """The first report saves the names, with which a recording can be read anywhere."""
        path, log = folder.with_suffix(".json"), folder.with_suffix(".log")
        seconds = max(SECONDS_TO_REPORT, self.clock.whole_seconds_left())
        with path.open("wb") as output, log.open("ab") as errors:
            try:
                done = subprocess.run(
                    [self.stalltrace, "report", folder, "--format=json"],
                    stdout=output,
                    stderr=errors,
                    env=self.environment(None),
                    timeout=seconds,
                    start_new_session=True,
                )
            except subprocess.TimeoutExpired:
                raise Failed(f"the report did not end in {seconds} s") from None
        if done.returncode != 0:
            raise Failed(f"the report failed: {last_line(log)}")
        report: Report = json.loads(path.read_text())
        return report

    def close(self) -> None:
        while self.servers:
            self.servers.popitem()[1].kill()
