"""Run a training script under torch.profiler, and print its GPU figures for one step, as JSON.

gpu_profile.py PROFILE FIRST_STEP STEPS SCRIPT [ARGUMENT...]. gpu-check compares --gpu-times with
these, so they do not use stalltrace's own reader of profiles.
"""

import json
import runpy
import sys
from pathlib import Path
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

WORK = {"kernel", "gpu_memcpy", "gpu_memset"}


def figures(events: list[dict[str, Any]], steps: int) -> dict[str, float]:
    work = sorted((e["ts"], e["ts"] + e["dur"]) for e in events if e.get("cat") in WORK)
    busy = 0.0
    first = covered = work[0][0] if work else 0.0
    for start, end in work:
        busy += max(0.0, end - max(start, covered))
        covered = max(covered, end)
    return {
        "work": len(work) / steps,
        "busy_ms": busy / 1000 / steps,
        "idle_ms": (covered - first - busy) / 1000 / steps,
    }


def main() -> None:
    path, first, steps = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    sys.argv = sys.argv[4:]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))

    def print_figures(profiler: torch.profiler.profile) -> None:
        profiler.export_chrome_trace(str(path))
        events = json.loads(path.read_text())["traceEvents"]
        print("result", json.dumps(figures(events, steps)))

    def end_step(*_: object) -> None:
        # So that the profile holds the work of whole steps, and of no others.
        if profiler.step_num + 1 in (first - 1, first - 1 + steps):
            torch.cuda.synchronize()
        profiler.step()

    # Recording operators would slow the host, and add idle time.
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CUDA],
        schedule=torch.profiler.schedule(wait=first - 2, warmup=1, active=steps, repeat=1),
        on_trace_ready=print_figures,
    ) as profiler:
        register_optimizer_step_post_hook(end_step)
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
