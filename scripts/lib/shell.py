"""The helpers of common.sh, for the scripts that are written in Python."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def common(script: str, *arguments: str, env: dict[str, str] | None = None) -> str:
    """Run shell code with those helpers, and return what it prints."""
    name = Path(sys.argv[0]).name
    command = ["bash", "-c", f"source scripts/lib/common.sh && {script}", name, *arguments]
    result = subprocess.run(command, cwd=ROOT, env=env, stdout=subprocess.PIPE)
    if result.returncode:
        sys.exit(result.returncode)
    return result.stdout.decode().strip()
