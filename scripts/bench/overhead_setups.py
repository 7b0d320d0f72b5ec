"""How scripts/bench/overhead starts each workload under each tool. It installs what is missing."""

import os
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from shell import ROOT, common
from turns import Worker

STALLTRACE = str(ROOT / "build" / "stalltrace")
WORKLOADS = (
    "cpu-transformer",
    "deepspeed-zero2",
    "null-transformer",
    "null-compiled",
    "null-graphed",
)
OURS = ("stalltrace", "--detail all")
PEERS = ("py-spy", "torch.profiler", "heaptrack", "memray --native")


@cache
def python_for(workload: str) -> str:
    on_null_device = workload.startswith("null-")
    return common('torch_python "$torch_newest"' if on_null_device else "cpu_torch_python")


@cache
def peer_packages(python: str) -> str:
    return common('need_packages heaptrack && profiler_packages "$1"', python)


@cache
def environment_of(workload: str) -> dict[str, str]:
    env = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
    if workload.startswith("null-"):
        libraries = common('"$1" preload-path --null-device', STALLTRACE).partition(":")[2]
        return env | {"LD_PRELOAD": libraries, "STALLTRACE_VALUES": "zeros"}
    path = common("deepspeed_on_cpu 0.18.6") if workload.startswith("deepspeed") else ""
    return env | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": path}


def recorder_of(program: str) -> str:
    return common('"$1" preload-path', program)


@cache
def slow_disk_library(folder: Path) -> Path:
    library, source = folder / "slow_disk.so", ROOT / "tests/programs/safety/slow_disk.c"
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


@dataclass
class Launcher:
    workload: str
    scratch: Path
    clock: str = "wall"
    other_build: str = ""
    disk_delay_ms: int = 0

    def traces_of(self, tool: str) -> Path:
        return self.scratch / f"traces-{tool}"

    def start(self, tool: str, under: tuple[str, ...] = ()) -> Worker:
        """A name that is no tool's, such as "control", starts the workload with no tool."""
        python, env = python_for(self.workload), dict(environment_of(self.workload))
        script = [str(ROOT / "scripts/bench/overhead_worker.py"), self.workload, str(self.scratch)]
        script += ["--clock", self.clock]
        env["TORCHINDUCTOR_CACHE_DIR"] = str(self.scratch / "inductor")
        env["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # a pool would start up during the steps
        command, output = [python, *script], str(self.scratch / "peer-output")
        if self.disk_delay_ms:
            env["LD_PRELOAD"] = f"{slow_disk_library(self.scratch)}:{env.get('LD_PRELOAD', '')}"
            env["DISK_DELAY_MS"] = str(self.disk_delay_ms)
        if tool in (*OURS, "other build"):
            recorder = recorder_of(STALLTRACE if tool in OURS else self.other_build)
            env["LD_PRELOAD"] = f"{recorder}:{env.get('LD_PRELOAD', '')}"
            env["STALLTRACE_OUT"] = str(self.traces_of(tool))
            env["STALLTRACE_DETAIL"] = "all" if tool == "--detail all" else "default"
        elif tool == "py-spy":
            spy = f"{peer_packages(python)}/bin/py-spy"
            command = [spy, "record", "--format=raw", "-o", f"{output}.txt", "--", *command]
        elif tool == "torch.profiler":
            command.append("--torch-profiler")
        elif tool == "heaptrack":
            peer_packages(python)
            command = ["heaptrack", "-o", output, *command]
        elif tool == "memray --native":
            env["PYTHONPATH"] = f"{env.get('PYTHONPATH', '')}:{peer_packages(python)}"
            memray = ["-m", "memray", "run", "--native", "--quiet", "--force", "--no-compress"]
            command = [python, *memray, "-o", f"{output}.bin", *script]
        return Worker([*under, *command], env)
