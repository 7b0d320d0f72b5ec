"""Prints what Holistic Trace Analysis (HTA) makes of each profile: its span and idle time, in ms.

HTA is given a copy in which just the GPU's work counts as busy. As it is, HTA takes any event with
a stream for a kernel, and leaves out kernels that were launched before the profile began.
"""

import gzip
import json
import os
import sys
import tempfile
from pathlib import Path

from hta.trace_analysis import TraceAnalysis

WORK = "kernel", "gpu_memcpy", "gpu_memset"

os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"  # or it rounds each kernel inwards, to microseconds


def keep_only_work(trace):
    events = [event for event in trace["traceEvents"] if event.get("cat") != "cuda_sync"]
    calls = {e["args"]["correlation"] for e in events if e.get("cat", "").startswith("cuda_")}
    work = [event for event in events if event.get("cat") in WORK]
    first = min((e for e in work if e["args"]["correlation"] in calls), key=lambda e: e["ts"])
    for event in work:
        if event["args"]["correlation"] not in calls and event["ts"] >= first["ts"]:
            event["args"]["correlation"] = first["args"]["correlation"]
    for event in events:
        if event.get("cat") == "cpu_op":
            event["args"].pop("stream", None)
    return trace | {"traceEvents": events}


figures = {}
for path in sys.argv[1:]:
    with tempfile.TemporaryDirectory() as folder, gzip.open(path) as packed:
        copy = Path(folder, "trace.json")
        copy.write_text(json.dumps(keep_only_work(json.load(packed))))
        analysis = TraceAnalysis({0: str(copy)}, folder, include_last_profiler_step=True)
        row = analysis.get_temporal_breakdown(visualize=False).iloc[0]
    figures[path] = {"span_ms": row["kernel_time(us)"] / 1e3, "idle_ms": row["idle_time(us)"] / 1e3}
print(json.dumps(figures))
