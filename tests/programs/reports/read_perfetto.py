"""Loads a trace with Perfetto's own schema, checks what its trace processor relies on, and prints
each process's slices and counters as JSON."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import (
    CounterDescriptor,
    Trace,
    TracePacket,
    TrackEvent,
)

trace = Trace.FromString(Path(sys.argv[1]).read_bytes())
size = trace.ByteSize()
trace.DiscardUnknownFields()
assert trace.ByteSize() == size, "some fields are not in the schema"

processes, tracks, interned, tids = {}, {}, {}, set()
open_slices, clocks = defaultdict(list), defaultdict(int)


def declare(track):
    assert track.uuid and track.uuid not in tracks
    if track.HasField("process"):
        assert track.process.pid not in processes
        process = {"name": track.process.process_name, "slices": [], "counters": defaultdict(list)}
        processes[track.process.pid] = process
        tracks[track.uuid] = process, None
    elif track.HasField("thread"):
        assert track.thread.tid not in tids
        tids.add(track.thread.tid)
        tracks[track.uuid] = processes[track.thread.pid], track.thread.thread_name
    else:
        tracks[track.uuid] = tracks[track.parent_uuid][0], track.name
    if track.HasField("counter"):
        assert track.counter.unit == CounterDescriptor.UNIT_SIZE_BYTES
        tracks[track.uuid][0]["counters"][track.name] = []


def slice_of(event, time, texts):
    found = {"name": texts["event_names", event.name_iid], "start": time, "end": time}
    for iid in event.category_iids:
        found["category"] = texts["event_categories", iid]
    for note in event.debug_annotations:
        found[texts["debug_annotation_names", note.name_iid]] = (
            note.uint_value
            if note.HasField("uint_value")
            else texts["debug_annotation_string_values", note.string_value_iid]
        )
    return found


def add(event, time, texts):
    (process, track), stack = tracks[event.track_uuid], open_slices[event.track_uuid]
    assert clocks[event.track_uuid] <= time < 1 << 63
    assert (event.type == TrackEvent.TYPE_COUNTER) == (track in process["counters"])
    clocks[event.track_uuid] = time
    if event.type == TrackEvent.TYPE_COUNTER:
        process["counters"][track].append([time, event.counter_value])
    elif event.type == TrackEvent.TYPE_SLICE_END:
        stack.pop()["end"] = time
    else:
        process["slices"].append(
            slice_of(event, time, texts) | {"track": track, "depth": len(stack)}
        )
        if event.type != TrackEvent.TYPE_INSTANT:
            assert event.type == TrackEvent.TYPE_SLICE_BEGIN
            stack.append(process["slices"][-1])


for packet in trace.packet:
    assert packet.trusted_packet_sequence_id
    if packet.sequence_flags & TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
        interned[packet.trusted_packet_sequence_id] = {}
    texts = interned[packet.trusted_packet_sequence_id]
    for table, entries in packet.interned_data.ListFields():
        for entry in entries:
            texts[table.name, entry.iid] = (
                entry.name if hasattr(entry, "name") else entry.str.decode()
            )
    if packet.HasField("track_descriptor"):
        declare(packet.track_descriptor)
    else:
        assert packet.sequence_flags & TracePacket.SEQ_NEEDS_INCREMENTAL_STATE
        add(packet.track_event, packet.timestamp, texts)
assert not any(open_slices.values())
json.dump(list(processes.values()), sys.stdout)
