"""Builds the simulated CUPTI and its runtime, and reads GPU records from traces."""

import json
import struct
from collections import namedtuple
from dataclasses import dataclass
from pathlib import Path

from harness import PACKAGES, PROGRAMS, ROOT, compile_c, linked_to, real_cudart, record
from mock_runtime import link_library, stubs_of
from trace_reader import RECORD_EVENT, records

SOURCES = PROGRAMS / "gpu_times"
CUPTI = {12: PACKAGES / "cupti-12/nvidia/cuda_cupti", 13: PACKAGES / "cupti-13/nvidia/cu13"}
RECORD_GPU_NAME, RECORD_GPU_WORK, RECORD_GPU_WINDOW = 25, 26, 27
STEP_ENDS = 25, 26

Work = namedtuple(
    "Work", "start duration queued thread name stream kind flags device stack launch bytes"
)
Window = namedtuple("Window", "begin end dropped unfinished")
Event = namedtuple("Event", "thread kind time duration")


def real_cupti(cuda):
    return CUPTI[cuda] / "lib" / f"libcupti.so.{cuda}"


class Timeline:
    def __init__(self, path):
        self.work, self.windows, self.events = [], [], []
        names = [None]
        for kind, fields, strings in records(path):
            if kind == RECORD_GPU_NAME:
                names.append(strings.rstrip(b"\0").decode())
            elif kind == RECORD_GPU_WORK:
                work = Work(*struct.unpack_from("<3Q3I2BH2IQ", fields))
                self.work.append(work._replace(name=names[work.name]))
            elif kind == RECORD_GPU_WINDOW:
                self.windows.append(Window(*struct.unpack_from("<2Q2I", fields)))
            elif kind == RECORD_EVENT:
                self.events.append(Event(*struct.unpack_from("<4xIH14x2Q", fields)))
        self.step_ends = [event.time for event in self.events if event.kind in STEP_ENDS]

    def timed_steps(self):
        """The first and last step of each window, which must begin and end between steps."""
        ends = self.step_ends
        return [(ends.index(w.begin) + 2, ends.index(w.end) + 1) for w in self.windows]

    def queued_in(self, window):
        return [work for work in self.work if window.begin <= work.queued < window.end]


@dataclass
class SimulatedGpu:
    cuda: int
    cupti: Path
    loop: Path

    def record(self, folder, *arguments, options=("--gpu-times",), env=None, **keywords):
        """Runs timed_loop.c. The recording gets the `log` of CUPTI and its own `timeline`."""
        folder.mkdir(exist_ok=True)
        log = folder / "cupti.json"
        env = {"SIMULATED_LOG": log, "CUPTI_SONAME": self.cupti.name} | (env or {})
        recording = record(
            folder, self.loop, *arguments, null_device=False, options=options, env=env, **keywords
        )
        recording.log = json.loads(log.read_text()) if log.exists() else None
        recording.timeline = Timeline(max(recording.directory.glob("*.trace"), key=size_of))
        return recording

    def in_front_of_the_null_device(self):
        """An LD_PRELOAD that gives real PyTorch's calls a duration, and a CUPTI to record them."""
        layer = self.cupti.with_name("libsimulated.so")
        sources = [SOURCES / "simulated_runtime.c", SOURCES / "simulated_libraries.c"]
        flags = ["-shared", "-fPIC", "-I", ROOT / "preload"]
        compile_c(layer, *flags, *sources, *linked_to(self.cupti), cuda=self.cuda)
        return f"{self.cupti}:{layer}"

    def with_waits(self):
        """The same, with Triton's kernels. Calls that wait on a GPU do so for torch.cuda._sleep."""
        layer = self.cupti.with_name("libwaits.so")
        sources = [SOURCES / "simulated_waits.c", SOURCES / "simulated_driver.c"]
        # Its dlsym needs a tail call, and hands out its own functions, not the recorder's.
        flags = ["-shared", "-fPIC", "-O2", "-Wl,-Bsymbolic-functions"]
        compile_c(layer, *flags, *sources, *linked_to(self.cupti), cuda=self.cuda)
        return f"{layer}:{self.in_front_of_the_null_device()}"


def size_of(path):
    return path.stat().st_size


def build(folder, cuda):
    headers = ["-isystem", CUPTI[cuda] / "include"]
    sources = [stubs_of(real_cupti(cuda), folder), *sorted(SOURCES.glob("simulated_cupti/*.c"))]
    cupti = link_library(folder / f"libcupti.so.{cuda}", cuda, *headers, *sources)
    sources = [stubs_of(real_cudart(cuda), folder), SOURCES / "simulated_runtime.c"]
    runtime = link_library(folder / f"libcudart.so.{cuda}", cuda, *sources, *linked_to(cupti))
    linking = [*linked_to(runtime), cupti]
    loop = compile_c(folder / "loop", *headers, SOURCES / "timed_loop.c", *linking, cuda=cuda)
    return SimulatedGpu(cuda, cupti, loop)
