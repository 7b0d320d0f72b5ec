"""Writes the traces of ranks on GPUs, whose times follow from a model of the job.

In each step a host launches kernels for `launch_ms`, and its GPU runs them in `gpu_ms`. They end in
an all-reduce, which is done when the last GPU gets there. The host then waits for its GPU. A rank
may pause before its launches, or after them, when its GPU has work.
"""

import struct

from harness import Recording
from timed_trace import END, EVENT, MS, NAMED_STEP_END, PROCESS, PYTHON_FRAME, STACK, record

GROUP, HOST_TIME, HOST_SPAN = 18, 38, 39
LAUNCH, COLLECTIVE = 9, 31
SEES_HOST_WORK, SEES_HOST_TIME = 1 << 1, 1 << 9
NCCL = ALL_REDUCE = 1
SLEEP, ASKED_FOR, AFTER_WORK = 4, 1, 2
PAUSE_LINE, LOOP_LINE = 7, 9
RANKS_PER_HOST = 8


def event(kind, time, group=0, operation=0):
    return record(EVENT, struct.pack("<IIH6x4QIB", 2, 1, kind, 4, time, 0, 0, group, operation))


def header(rank, ranks):
    host = b"node%d" % (rank // RANKS_PER_HOST)
    # Each host's clock is an hour ahead of the last.
    start = 10**18 + rank // RANKS_PER_HOST * 3600 * 1000 * MS
    process = struct.pack("<QIiII", start, 1 + rank, rank, SEES_HOST_WORK | SEES_HOST_TIME, ranks)
    yield b"STALLTRC" + struct.pack("<II", 1, 16)
    yield record(PROCESS, process, host, b"/job", b"python", b"")
    for number, line in enumerate([PAUSE_LINE, LOOP_LINE], 1):
        yield record(PYTHON_FRAME, struct.pack("<I", line), b"/job/train.py", b"main")
        yield record(STACK, struct.pack("<II", number, 0))
    yield record(GROUP, struct.pack("<QIIiI", 1, 0, ranks, rank, NCCL), host)


def paced_job(
    directory,
    ranks,
    pause_ms=lambda rank, step: 0,
    launch_ms=lambda rank, step: 10,
    launches=lambda rank: 2,
    gpu_ms=20,
    steps=22,
    pauses_after_work=False,
    waits_in_launches=False,
):
    """With `waits_in_launches` the loop has no sync, and a full queue holds the host back."""

    def ready_ms(rank, step):
        pause, launch = pause_ms(rank, step), launch_ms(rank, step)
        if pauses_after_work:
            return max(launch + pause, gpu_ms)
        return pause + max(launch, gpu_ms)

    lengths = [max(ready_ms(rank, step) for rank in range(ranks)) for step in range(steps)]

    def trace(rank):
        yield from header(rank, ranks)
        now = 0
        for step, length in enumerate(lengths):
            if pause := pause_ms(rank, step):
                flags = ASKED_FOR | AFTER_WORK * pauses_after_work
                span = struct.pack("<IBBH5Q", 1, 0, SLEEP, flags, now, pause * MS, 1, 0, 0)
                yield record(HOST_SPAN, span)
            yield event(LAUNCH, now) * launches(rank)
            yield event(COLLECTIVE, now, 1, ALL_REDUCE)
            wait = 0 if waits_in_launches else length - pause - launch_ms(rank, step)
            yield record(HOST_TIME, struct.pack("<6Q", 0, 0, 0, wait * MS, 0, 0))
            now += length * MS
            yield event(NAMED_STEP_END, now)
        yield record(END)

    directory.mkdir()
    for rank in range(ranks):
        (directory / f"{rank}.trace").write_bytes(b"".join(trace(rank)))
    return Recording(directory, None)
