"""A loop with no PyTorch that sleeps in each step. It prints how long each sleep took."""

import ctypes
import json
import time

process = ctypes.CDLL(None)
seconds = []
for _ in range(12):
    start = time.perf_counter()
    time.sleep(0.02)
    seconds.append(time.perf_counter() - start)
    process.stalltrace_step()
print("result", json.dumps(seconds))
