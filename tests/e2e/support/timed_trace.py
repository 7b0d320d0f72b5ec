"""Writes the trace of a loop whose GPU times are known, as docs/trace-format.md describes it.

In each step the host queues a 6 ms kernel, waits for it at line 1, and works for `stall_ms`.
A second stream then communicates for 1 ms, and a 1 ms kernel that was not seen ends the step.
"""

import struct

from harness import Recording

MS = 1_000_000
STEPS = 12
PROCESS, PYTHON_FRAME, CALL_FRAME, STACK, EVENT, END = 1, 4, 5, 6, 7, 10
GPU_NAME, GPU_WORK, GPU_WINDOW = 25, 26, 27
SYNC_STREAM, NAMED_STEP_END = 6, 26
KERNEL, UNSEEN = 1, 1


def record(kind, fields=b"", *strings):
    body = fields + b"".join(string + b"\0" for string in strings)
    return struct.pack("<HBB", 4 + len(body), kind, len(fields)) + body


def event(kind, time, duration=0, stack=0):
    return record(EVENT, struct.pack("<IIH6xQQQ", stack, 1, kind, 0, time, duration))


def kernel(start, duration, name, stream=7, flags=0, device=0):
    fields = start, duration, start, 1, name, stream, KERNEL, flags, device
    return record(GPU_WORK, struct.pack("<QQQIIIBBH", *fields))


def step(begin, stall_ms, pieces, devices):
    resumed = begin + (6 + stall_ms) * MS
    for device in range(devices):
        length = 6 * MS // pieces // (device + 1)
        yield from (kernel(begin + i * length, length, 1, device=device) for i in range(pieces))
    yield event(SYNC_STREAM, begin, 6 * MS, stack=2)
    yield kernel(resumed, MS, 2, stream=20)
    yield kernel(resumed + MS, MS, 3, flags=UNSEEN)
    yield event(NAMED_STEP_END, resumed + 2 * MS)


def trace(rank, ranks, stall_ms, name=b"kernel", pieces=1, devices=1):
    length = (8 + stall_ms) * MS
    yield b"STALLTRC" + struct.pack("<II", 1, 16)
    process = struct.pack("<QIiII", 10**18, 1 + rank, rank, 0, ranks)
    yield record(PROCESS, process, b"host", b"/job", b"python", b"")
    yield record(PYTHON_FRAME, struct.pack("<I", 1), b"train.py", b"main")
    yield record(CALL_FRAME, b"", b"cudaStreamSynchronize")
    yield from (record(STACK, struct.pack("<II", frame, frame - 1)) for frame in (1, 2))
    for each in (b"_ZN2at6native4fillIfEEvPT_", b"ncclDevKernel_AllReduce_Sum_f32_RING_LL", name):
        yield record(GPU_NAME, b"", each)
    for number in range(STEPS):
        yield from step(number * length, stall_ms, pieces, devices)
    yield record(GPU_WINDOW, struct.pack("<QQII", 5 * length, 9 * length, 0, 0))
    yield record(END)


def timed_job(directory, *stalls_ms, **options):
    """A rank for each stall. Steps 6 to 9 are watched."""
    directory.mkdir()
    for rank, stall_ms in enumerate(stalls_ms):
        records = trace(rank, len(stalls_ms), stall_ms, **options)
        (directory / f"{rank}.trace").write_bytes(b"".join(records))
    return Recording(directory, None)
