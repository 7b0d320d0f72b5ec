"""Reads the events of a trace file, as docs/trace-format.md describes it."""

import json
import struct
from collections import namedtuple

RECORD_EVENT, RECORD_TALLY, RECORD_SIGNATURE, RECORD_OPERATOR = 7, 8, 35, 36
OPTIMIZER_END, HOST_ALLOC = 25, 29
CUDA_KINDS = range(1, 23)

Event = namedtuple("Event", "kind count amount")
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
