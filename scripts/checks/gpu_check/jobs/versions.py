"""Print the versions of PyTorch and what it loads, and its GPU, which is null if it sees none."""

import json
import platform
import re
from pathlib import Path

import torch


def main() -> None:
    versions: dict[str, object] = {
        "python": platform.python_version(),
        "pytorch": torch.__version__,
        "cuda": torch.version.cuda,
        "gpu": None,
    }
    if torch.cuda.is_available():
        mapped = Path("/proc/self/maps").read_text()
        versions |= {
            "gpu": torch.cuda.get_device_name(),
            "capability": "{}.{}".format(*torch.cuda.get_device_capability()),
            "libraries": sorted(set(re.findall(r"/\S*/lib(?:cu|nccl|nv)[^/\s]*", mapped))),
        }
    print("result", json.dumps(versions), flush=True)
    # Each of these may raise, and what is printed above must not be lost to that.
    if versions["gpu"]:
        versions["cudnn"] = torch.backends.cudnn.version()
        versions["nccl"] = ".".join(map(str, torch.cuda.nccl.version()))
        print("result", json.dumps(versions))


if __name__ == "__main__":
    main()
