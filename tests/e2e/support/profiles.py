"""Writes traces as PyTorch's profiler does, for jobs that need a GPU. Each event takes 1.001 us."""

import json
import re
from contextlib import ExitStack, contextmanager

from harness import Recording, stalltrace

EPOCH_NS = 1_707_417_525_509_335_000  # in microseconds, a double keeps no digit after the point
TICK_NS = 1001
MAIN, AUTOGRAD = 100, 101
NODE = "autograd::engine::evaluate_function: "
OLD_CATEGORIES = {
    "cpu_op": "Operator",
    "user_annotation": "Operator",
    "cuda_runtime": "Runtime",
    "kernel": "Kernel",
    "gpu_memcpy": "Memcpy",
    "gpu_memset": "Memset",
    "fwdbwd": "forward_backward",
}


class Profile:
    def __init__(self, **metadata):
        self.metadata = metadata
        self.events = []
        self.now = EPOCH_NS
        self.thread = MAIN
        self.correlation = 0
        self.live_bytes = 0

    def tick(self, ns=TICK_NS):
        self.now += ns
        return self.now

    def add(self, category, name, start, phase="X", **fields):
        event = {"ph": phase, "cat": category, "name": name, "pid": MAIN, "tid": self.thread}
        self.events.append(event | {"ts": start} | fields)
        return self.events[-1]

    @contextmanager
    def span(self, category, name, args=None):
        event = self.add(category, name, self.tick(), args=args or {})
        yield
        event["dur"] = self.tick() - event["ts"]

    def range(self, name, args=None):
        return self.span("user_annotation", name, args)

    def python(self, name, called_from=None):
        return self.span("python_function", name, called_from and {"CallFrom": called_from})

    @contextmanager
    def operators(self, *names, args=None):
        with ExitStack() as stack:
            for name in names:
                stack.enter_context(self.span("cpu_op", name, args if name == names[-1] else None))
            yield

    def call(self, name, *work, category="cuda_runtime", ns=TICK_NS):
        """Each piece of work is its category, name and arguments."""
        self.correlation += 1
        self.add(category, name, self.tick(), dur=ns, args={"correlation": self.correlation})
        self.tick(ns)
        for kind, title, args in work:
            args = {"device": 0, "stream": 7, "correlation": self.correlation} | args
            self.add(kind, title, self.now, pid=0, tid=7, dur=TICK_NS, args=args)

    def launch(self, *operators, kernel="kernel", differentiated=False):
        if differentiated:
            self.add("fwdbwd", "fwdbwd", self.now + TICK_NS, "s")
        with self.operators(*operators):
            self.call("cudaLaunchKernel", ("kernel", kernel, {}))

    def copy(self, direction, size, host="Pageable", call="cudaMemcpyAsync"):
        ends = {"HtoD": f"{host} -> Device", "DtoH": f"Device -> {host}"}
        name = f"Memcpy {direction} ({ends.get(direction, 'Device -> Device')})"
        self.call(call, ("gpu_memcpy", name, {"bytes": size}))

    def to(self, direction, size, blocking=True, host="Pageable"):
        with self.operators("aten::to", "aten::_to_copy", "aten::copy_"):
            self.copy(direction, size, host)
            if blocking:
                self.call("cudaStreamSynchronize")

    def read(self, *operators, ns=TICK_NS):
        with self.operators(*operators, "aten::item", "aten::_local_scalar_dense"):
            self.copy("DtoH", 4, "Pinned")
            self.call("cudaStreamSynchronize", ns=ns)

    def allocate(self, address, size):
        self.live_bytes += size
        args = {"Device Type": 1, "Device Id": 0, "Addr": address, "Bytes": size}
        args |= {"Total Allocated": self.live_bytes, "Total Reserved": 1 << 30}
        self.add("cpu_instant_event", "[memory]", self.tick(), "i", args=args)

    def collective(self, name, elements=None, ranks=None):
        """With `ranks`, as PyTorch 2.2 and later describe it."""
        args = {"Input Dims": [[elements, 1], [7]], "Input type": ["float", "int"]}
        described = ranks and {
            "Collective name": name.replace("_", ""),
            "In msg nelems": elements,
            "Out msg nelems": elements,
            "dtype": "Float",
            "Group size": len(ranks),
            "Process Group Name": "0",
            "Process Group Ranks": str(ranks),
            "Global rank stride": -1,
        }
        operators = f"c10d::{name.replace('_', '')}_", "record_param_comms"
        with (
            self.operators(*operators, args=described),
            self.range(f"nccl:{name}", elements and args),
        ):
            self.call("cudaLaunchKernelExC", ("kernel", "ncclDevKernel_AllReduce_Sum_f32", {}))

    def forward(self):
        for _ in range(2):
            self.launch("aten::linear", "aten::addmm", differentiated=True)

    def backward(self, inside=lambda: None, gradients=3):
        self.launch("aten::ones_like", "aten::fill_")
        self.thread = AUTOGRAD
        numbers = {"Sequence number": 0, "Fwd thread id": 1}
        with self.operators(NODE + "AddmmBackward0", "AddmmBackward0", args=numbers):
            self.launch("aten::mm")
            inside()
        for _ in range(gradients):
            self.launch(NODE + "torch::autograd::AccumulateGrad", "aten::add_")
        self.thread = MAIN

    def update(self):
        with self.range("Optimizer.step#SGD.step"):
            self.launch("aten::_foreach_add_")

    def train(self):
        self.forward()
        self.backward()
        self.update()

    def steps(self, count=3, first=5):
        for number in range(first, first + count):
            with self.range(f"ProfilerStep#{number}"):
                yield number - first

    def stop(self):
        self.call("cudaDeviceSynchronize", ns=10**6)
        self.add("Trace", "PyTorch Profiler (0)", EPOCH_NS, dur=self.tick() - EPOCH_NS)
        return self

    def as_old_release(self):
        for event in self.events:
            event["cat"] = OLD_CATEGORIES.get(event["cat"], event["cat"])
            event["tid"] = "stream 7" if event["pid"] == 0 else str(event["tid"])
        return self

    def text(self, metadata_last=False):
        def in_microseconds(event):
            times = {key: event[key] for key in ("ts", "dur") if key in event}
            return event | {key: f"@{ns // 1000}.{ns % 1000:03}@" for key, ns in times.items()}

        events = {"traceEvents": [in_microseconds(event) for event in self.events]}
        whole = events | self.metadata if metadata_last else self.metadata | events
        return re.sub(r'"@([\d.]+)@"', r"\1", json.dumps(whole, separators=(",", ":")))


def loop(body=lambda profile: None, steps=3, **metadata):
    """A clean training loop, with `body` at the start of each step."""
    profile = Profile(**metadata)
    for _ in profile.steps(steps):
        body(profile)
        profile.train()
    return profile.stop()


def import_files(directory, *paths):
    return Recording(directory, stalltrace("import", "-o", directory, *paths))


def imported(folder, *profiles):
    """Profiles, or their text, are written into a new folder, which is then imported."""
    (folder / "profiles").mkdir(parents=True)
    for number, profile in enumerate(profiles):
        text = profile if isinstance(profile, str) else profile.text()
        (folder / "profiles" / f"{number}.pt.trace.json").write_text(text)
    return import_files(folder / "traces", folder / "profiles")
