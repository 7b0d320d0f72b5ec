"""Prints the folders of CUDA 12's or 13's headers among the build's Python packages, if any."""

import re
import sys
from importlib import metadata
from pathlib import Path

# For each package: the folder to include from, and a header that must be in it.
PACKAGES = {
    "12": {
        "nvidia-cuda-runtime-cu12": ("nvidia/cuda_runtime/include", "cuda_runtime_api.h"),
        "nvidia-cuda-nvcc-cu12": ("nvidia/cuda_nvcc/include", "crt/host_defines.h"),
    },
    "13": {
        "nvidia-cuda-runtime": ("nvidia/cu13/include", "cuda_runtime_api.h"),
        "nvidia-cuda-crt": ("nvidia/cu13/include", "crt/host_defines.h"),
        "nvidia-cuda-cupti": ("nvidia/cu13/include", "cupti_activity.h"),
        "nvidia-nvtx": ("nvidia/cu13/include", "nvtx3/nvToolsExt.h"),
    },
}
TOO_OLD = re.compile(r"12\.[0-4]\.")  # These lack calls that the null device defines.


def folders(major: str) -> list[Path]:
    """The folders, only if all are there. With --no-build-isolation, some may be missing."""
    found = []
    for name, (folder, header) in PACKAGES[major].items():
        try:
            package = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            return []
        found.append(Path(str(package.locate_file(folder))))
        if TOO_OLD.match(package.version) or not (found[-1] / header).is_file():
            return []
    return list(dict.fromkeys(found))


if __name__ == "__main__":
    for path in folders(sys.argv[1]):
        print(path)
