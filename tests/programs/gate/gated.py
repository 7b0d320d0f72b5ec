"""A loop of CUDA calls, with no PyTorch. Its arguments are NAME=COUNT, or NAME=COUNT/PERIOD for
something done in every PERIOD-th step only. With apart=1, each call follows some work, so each wait
is a stall. It runs in a few milliseconds."""

import ctypes
import os
import sys


class Runtime:
    """Looks names up by version, as a linked program does."""

    def __getattr__(self, name):
        process.dlvsym.restype = ctypes.c_void_p
        address = process.dlvsym(None, name.encode(), b"libcudart.so.13")
        setattr(self, name, ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 2)(address))
        return getattr(self, name)


process, cuda = ctypes.CDLL(None), Runtime()
UPLOAD, DOWNLOAD, ON_DEVICE = 1, 2, 3
device, host = ctypes.c_void_p(), ctypes.create_string_buffer(16)
cuda.cudaMalloc(ctypes.byref(device), 1 << 20)
plan = dict(word.split("=") for word in sys.argv[1:])


def times(name, step):
    count, _, period = plan.get(name, "0").partition("/")
    counts = count.split(",")
    for _ in range(int(counts[step % len(counts)]) if (step + 1) % int(period or 1) == 0 else 0):
        if "apart" in plan:
            cuda.cudaMemsetAsync(device, 0, 4, None)
        yield


def clip(step):
    for _ in times("uploads", step):
        cuda.cudaMemcpy(device, host, 4, UPLOAD)  # the upload
    for _ in times("fills", step):
        cuda.cudaMemsetAsync(device, 0, 4, None)  # the fill


def log(step):
    for _ in times("reads", step):
        cuda.cudaMemcpy(host, device, 4, DOWNLOAD)  # the read
    for _ in times("more_reads", step):
        cuda.cudaMemcpy(host, device, 4, DOWNLOAD)  # another read


def forward(step):
    cuda.cudaMemsetAsync(device, 0, 4, None)
    for _ in times("copies", step):
        cuda.cudaMemcpyAsync(device, device, 4, ON_DEVICE, None)  # the copy
    for _ in times("work", step):
        cuda.cudaMemsetAsync(device, 0, 4, None)
    for _ in times("pageable", step):
        cuda.cudaMemcpyAsync(device, host, 4, UPLOAD, None)


def helper():
    pass


for _ in times("megabytes", 0):
    cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 1 << 20)
for step in range(int(plan.get("steps", 30))):
    forward(step)
    clip(step)
    log(step)
    for _ in times("calls", step):
        helper()
    process.stalltrace_step()
if "kill" in plan:
    os.kill(os.getpid(), 9)
if "status" in plan:
    sys.exit(int(plan["status"]))
