"""The gallery's training stacks: what each one needs installed, and the environment it runs in."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import tomllib

from shell import ROOT, common

EXAMPLES = ROOT / "examples" / "gallery"


@dataclass
class Stack:
    name: str
    title: str
    versions: list[str]
    requires: list[str] = field(default_factory=list)
    ranks: int = 1
    verdicts: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def example(self) -> Path:
        return EXAMPLES / f"{self.name}.py"


def read_stacks() -> dict[str, Stack]:
    tables = tomllib.loads((EXAMPLES / "stacks.toml").read_text())
    return {name: Stack(name, **table) for name, table in tables.items()}


def install(stack: Stack) -> list[str]:
    """The stack's PYTHONPATH. Each has its own, so that none changes how another behaves."""
    if not stack.requires:
        return []
    base = common("transformers_packages")
    folder = f"gallery/{stack.requires[0].partition('=')[0]}"
    # Naming transformers installs nothing, but refills the folder when that version changes.
    command = 'packages_beside_torch "$@" "transformers==$transformers_version"'
    return [common(command, folder, *stack.requires, env=os.environ | {"PYTHONPATH": base}), base]


def environment(ranks: int, path: list[str], folder: Path) -> dict[str, str]:
    """The variables of a job with that PYTHONPATH, which keeps its caches in the folder."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("STALLTRACE_")}
    return inherited | {
        "PYTHONPATH": os.pathsep.join(path),
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(ranks))),
        "CUDA_HOME": f"{path[0]}/nvidia/cu13" if path else "",  # DeepSpeed runs nvcc -V
        "TRITON_CACHE_DIR": str(folder),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
