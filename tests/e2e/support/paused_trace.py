"""Writes the trace of a loop whose host times are known, as docs/trace-format.md describes it.

A job is a function of the rank and the step, from 1. It gives the milliseconds of each part, and
the thread runs for 10 ms besides. `sleep` is a span at line 2 of train.py. `spans` are any others.
"""

import struct

from harness import Recording
from timed_trace import END, MS, NAMED_STEP_END, PROCESS, PYTHON_FRAME, STACK, event, record

RUNNING_MS = 10
HOST_TIME, HOST_SPAN = 38, 39
NULL_DEVICE, SEES_ALL, SEES_HOST_TIME = 1, 0x1F2, 1 << 9
LAUNCH = 9
PARTS = ["running", "input", "gc", "compile", "gpu", "ranks", "stand_in"]
LOADER, COLLECTION, SAMPLE, SLEEP, FILE = 1, 2, 3, 4, 5
ASKED_FOR, SUMMED = 1, 8


def span(line, cause, start_ms, ms, part="running", flags=0, count=1):
    fields = line, PARTS.index(part), cause, flags, start_ms * MS, ms * MS, count, 0, 0
    return record(HOST_SPAN, struct.pack("<IBBHQQQQQ", *fields))


def trace(job, rank, ranks, steps, flags):
    yield b"STALLTRC" + struct.pack("<II", 1, 16)
    process = struct.pack("<QIiII", 10**18, 1 + rank, rank, SEES_ALL | flags, ranks)
    yield record(PROCESS, process, b"host", b"/job", b"python", b"")
    for line in 1, 2, 3:
        yield record(PYTHON_FRAME, struct.pack("<I", line), b"train.py", b"main")
        yield record(STACK, struct.pack("<II", line, 0))
    yield event(LAUNCH, 0, stack=1)
    now_ms = 0
    for step in range(1, steps + 1):
        times = dict(job(rank, step))
        yield from (span(*each[:2], now_ms + each[2], *each[3:]) for each in times.pop("spans", []))
        if times.get("sleep"):
            yield span(2, SLEEP, now_ms, times["sleep"], flags=ASKED_FOR)
        yield record(HOST_TIME, struct.pack("<6Q", *(times.get(p, 0) * MS for p in PARTS[1:])))
        now_ms += RUNNING_MS + sum(times.values())
        yield event(NAMED_STEP_END, now_ms * MS)
    yield record(END)


def paused_job(folder, job, ranks=1, steps=22, flags=SEES_HOST_TIME):
    directory = folder / "traces"
    directory.mkdir(parents=True)
    for rank in range(ranks):
        (directory / f"{rank}.trace").write_bytes(b"".join(trace(job, rank, ranks, steps, flags)))
    return Recording(directory, None)
