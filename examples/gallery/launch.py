"""Usage: launch.py [--plain] FOLDER RANKS EXAMPLE [ARGUMENT...]

Runs an example's ranks with torch.cuda.set_sync_debug_mode on, as a second opinion on the syncs.
Each rank writes to FOLDER, for each optimizer call, the lines at which PyTorch warned before it.
With --plain, each rank is just `python EXAMPLE`, with no second opinion.
"""

import json
import os
import runpy
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path


def start_ranks(folder: Path, ranks: int, arguments: list[str]) -> int:
    common = os.environ | {"WORLD_SIZE": str(ranks), "STORE_URL": (folder / "store").as_uri()}
    command = [sys.executable, *arguments]
    processes = [
        subprocess.Popen(command, env=common | {"RANK": str(rank), "LOCAL_RANK": str(rank)})
        for rank in range(ranks)
    ]
    return max([abs(process.wait()) for process in processes])


def watch_syncs() -> list[Counter[str]]:
    import torch
    from torch.optim.optimizer import register_optimizer_step_post_hook

    steps: list[Counter[str]] = [Counter()]
    show = warnings.showwarning

    def count(
        message: Warning | str, kind: type[Warning], file: str, line: int, *_: object
    ) -> None:
        if "called a synchronizing CUDA operation" in str(message):
            steps[-1][f"{file}:{line}"] += 1
        else:
            show(message, kind, file, line)

    warnings.showwarning = count  # type: ignore[assignment]
    warnings.filterwarnings("always", "called a synchronizing CUDA operation")
    warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
    torch.cuda.set_sync_debug_mode("warn")
    register_optimizer_step_post_hook(lambda *_: steps.append(Counter()))
    return steps


def main() -> None:
    if sys.argv[1] == "--plain":
        sys.exit(start_ranks(Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]))
    folder, ranks, example = Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
    if ranks > 1 and "RANK" not in os.environ:
        sys.exit(start_ranks(folder, ranks, sys.argv))
    steps = watch_syncs()
    sys.argv = sys.argv[3:]
    runpy.run_path(str(example), run_name="__main__")
    (folder / f"syncs-{os.environ.get('RANK', 0)}.json").write_text(json.dumps(steps))


if __name__ == "__main__":
    main()
