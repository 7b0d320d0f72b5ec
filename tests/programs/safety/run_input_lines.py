"""Runs each line of its input as Python, and answers with an empty line. It has no PyTorch."""

import ctypes
import os
import sys

process = ctypes.CDLL(None)


def steps(count):
    for _ in range(count):
        process.stalltrace_step()


names = {"os": os, "steps": steps}
for line in sys.stdin:
    exec(line, names)
    print(flush=True)
