"""Reads the events of a trace file, as docs/trace-format.md describes it."""

import json
import struct
from collections import namedtuple

RECORD_EVENT, RECORD_TALLY, RECORD_SIGNATURE, RECORD_OPERATOR = 7, 8, 35, 36
RECORD_NATIVE_FRAME, RECORD_PYTHON_FRAME, RECORD_CALL_FRAME, RECORD_STACK = 3, 4, 5, 6
RECORD_HOST_TIME, RECORD_HOST_SPAN, SPAN_SAMPLE = 38, 39, 3
OPTIMIZER_END, HOST_ALLOC = 25, 29
CUDA_KINDS = range(1, 23)

Event = namedtuple("Event", "kind count amount")
Frame = namedtuple("Frame", "file function line")
Sample = namedtuple("Sample", "step part seconds stack asking")
Operator = namedtuple(
    "Operator", "name overload arguments results work flags arithmetic node backward_of storages"
)


def records(path):
    """Yields each record's type, struct and strings."""
    data = path.read_bytes()
    (at,) = struct.unpack_from("<I", data, 12)
    while at < len(data):
        size, kind, fixed_size = struct.unpack_from("<HBB", data, at)
        strings = at + 4 + fixed_size
        yield kind, data[at + 4 : strings].ljust(255, b"\0"), data[strings : at + size]
        at += size


def events(path):
    for kind, fields, _ in records(path):
        if kind == RECORD_EVENT:
            kind, amount = struct.unpack_from("<8xH6xQ", fields)
            yield Event(kind, 1, amount)
        elif kind == RECORD_TALLY:
            yield Event(*struct.unpack_from("<IIQ", fields))


def training_trace(recording):
    """The trace of the one process that trained. A helper, such as Inductor's compile worker,
    leaves one too if it lives long enough to ask about the GPU."""
    paths = recording.directory.glob("*.trace")
    (path,) = [each for each in paths if any(e.kind == OPTIMIZER_END for e in events(each))]
    return path


def steps(recording):
    """The events of each optimizer step of a recording's training process."""
    path = training_trace(recording)
    found = [[]]
    for event in events(path):
        found[-1].append(event)
        if event.kind == OPTIMIZER_END:
            found.append([])
    return found[:-1]


def operators(recording):
    """The operators of a recording's training process, by the number of their optimizer step."""
    path = training_trace(recording)
    signatures, found, step = [None], {}, 1
    for kind, fields, strings in records(path):
        if kind == RECORD_SIGNATURE:
            name, overload, values = strings.decode().split("\0")[:3]
            signatures.append((name, overload, *json.loads(values or "[[], []]")))
        elif kind == RECORD_OPERATOR:
            signature, *facts = struct.unpack_from("<I4xIHHII", fields)
            storages = [each for each in struct.unpack_from("<" + "I4x" * 28, fields, 24) if each]
            found.setdefault(step, []).append(Operator(*signatures[signature], *facts, storages))
        elif kind == RECORD_EVENT:
            step += struct.unpack_from("<8xH", fields)[0] == OPTIMIZER_END
    return found


def samples(path):
    """The sampler's spans. A stack is a list of frames, innermost first."""
    frames, stacks, step = [None], [[]], 1
    for kind, fields, strings in records(path):
        if kind == RECORD_PYTHON_FRAME:
            file, function = strings.decode(errors="replace").split("\0")[:2]
            frames.append(Frame(file, function, *struct.unpack_from("<I", fields)))
        elif kind in (RECORD_NATIVE_FRAME, RECORD_CALL_FRAME):
            frames.append(None)
        elif kind == RECORD_STACK:
            frame, caller = struct.unpack_from("<II", fields)
            stacks.append([frames[frame], *stacks[caller]])
        elif kind == RECORD_HOST_TIME:
            step += 1
        elif kind == RECORD_HOST_SPAN:
            stack, part, cause, duration_ns, mask = struct.unpack_from("<IBB10xQ8xQ", fields)
            asking = [frame for bit, frame in enumerate(stacks[stack]) if mask >> bit & 1]
            if cause == SPAN_SAMPLE:
                yield Sample(step, part, duration_ns / 1e9, stacks[stack], asking)
