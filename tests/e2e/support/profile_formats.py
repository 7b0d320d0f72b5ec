"""Rewrites a Profile as each of the other writers would have written the same job."""

import re

from profiles import AUTOGRAD, MAIN, NODE

OPAQUE_THREAD = 1_220_540_864
HIP_KINDS = {"HtoH": "0", "HtoD": "1", "DtoH": "2", "DtoD": "3"}
HIP_NAMES = {
    "cudaLaunchKernel": "hipExtModuleLaunchKernel",
    "cudaLaunchKernelExC": "hipExtLaunchKernel",
    "cudaHostAlloc": "hipHostMalloc",
    "cudaFreeHost": "hipHostFree",
}


def of(profile, category):
    return [event for event in profile.events if event["cat"] == category]


def without(profile, unwanted):
    profile.events = [event for event in profile.events if not unwanted(event)]
    return profile


def without_syncs(profile, ending="Synchronize"):
    return without(profile, lambda event: event["name"].endswith(ending))


def copy_parts(event):
    return re.fullmatch(r"Memcpy (\w+) \((\w+) -> (\w+)\)", event["name"]).groups()


def as_cuspy(profile):
    """As torch/profiler/_cuspy/trace.py writes it. That profiler does not end with a sync."""
    profile.events.remove(of(profile, "cuda_runtime")[-1])
    # Its extent is that of its events, rounded.
    (whole,) = of(profile, "Trace")
    last = max(e["ts"] + e.get("dur", 0) for e in profile.events if e is not whole)
    whole["dur"] = last - whole["ts"] - 1
    for event in of(profile, "gpu_memcpy"):
        direction, source, target = copy_parts(event)
        event["name"] = "Memcpy"
        event["args"]["copy kind"] = 9 if direction == "HtoH" else direction
        event["args"] |= {"src kind": source.lower(), "dst kind": target.lower()}
    for event in of(profile, "gpu_memset"):
        event["name"] = "Memset"
    for event in profile.events:
        if event["pid"] != MAIN:
            event["args"] |= {"channel": 0, "channel_type": 1}
        elif event["cat"] == "cuda_runtime" and event["tid"] == AUTOGRAD:
            event["tid"] = OPAQUE_THREAD
    return profile


def as_rocm(profile, size_key="bytes"):
    """A blocking copy is one call, and only a call's arguments give a direction to rely on."""
    calls = of(profile, "cuda_runtime")
    numbered = {call["args"]["correlation"]: call for call in calls}
    for copy in of(profile, "gpu_memcpy"):
        number = copy["args"]["correlation"]
        direction, *ends = copy_parts(copy)
        call, following = numbered[number], numbered[number + 1]
        call["args"] |= {"kind": HIP_KINDS[direction], size_key: str(copy["args"].pop("bytes"))}
        if following["name"] == "cudaStreamSynchronize":
            call["name"] = "hipMemcpyWithStream"
            profile.events.remove(following)
        if "Pinned" in ends:
            copy["name"] = "Memcpy DtoD (Device -> Device)"
        copy["name"] = copy["name"].replace("Pageable", "Host")
    for call in calls:
        call["name"] = HIP_NAMES.get(call["name"], call["name"].replace("cuda", "hip"))
    return profile


def as_2021(profile):
    """Ranges are operators, a node has no range around it, and no flow marks a forward pass."""
    links = {link["ts"]: number for number, link in enumerate(of(profile, "fwdbwd"))}
    number = 0
    for event in of(profile, "cpu_op"):
        if event["name"] == "AddmmBackward0":
            event["args"] = {"Sequence number": number - 1, "Fwd thread id": 1}
        elif event["name"] == NODE + "AddmmBackward0":
            event |= {"name": "TBackward", "dur": 1}
            event["args"] = {"Sequence number": number - 2, "Fwd thread id": 1}
        elif event["tid"] == MAIN and event["name"] not in ("aten::addmm", "record_param_comms"):
            event["args"] |= {"Sequence number": number, "Fwd thread id": 0}
            number += event["ts"] in links
        event["name"] = event["name"].removeprefix(NODE)
    return without(profile, lambda event: event["cat"] == "fwdbwd").as_old_release()
