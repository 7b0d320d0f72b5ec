"""A loop with no PyTorch that sleeps and collects garbage. It prints how long each call took."""

import ctypes
import gc
import json
import time

process = ctypes.CDLL(None)
kept = [[] for _ in range(100_000)]
seconds: dict[str, list[float]] = {"sleep": [], "gc": []}
for _ in range(12):
    start = time.perf_counter()
    time.sleep(0.02)
    middle = time.perf_counter()
    gc.collect()
    seconds["sleep"].append(middle - start)
    seconds["gc"].append(time.perf_counter() - middle)
    process.stalltrace_step()
print("result", json.dumps(seconds))
