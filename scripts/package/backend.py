"""The build backend: meson-python, with a platform tag that says which glibc the wheel needs."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import mesonpy  # type: ignore[import-not-found]

build_sdist = mesonpy.build_sdist
get_requires_for_build_sdist = mesonpy.get_requires_for_build_sdist
get_requires_for_build_wheel = mesonpy.get_requires_for_build_wheel


def build_editable(*arguments: object, **settings: object) -> str:
    """Refuse an editable install, which would succeed and install no program."""
    sys.exit("stalltrace has no editable install: build it with meson, and run build/stalltrace")


def glibc_needed(wheel: Path) -> int | None:
    """The minor version of the newest glibc that any binary in the wheel asks for."""
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as folder:
        binaries = [
            archive.extract(name, folder)
            for name in archive.namelist()
            if archive.read(name).startswith(b"\x7fELF")
        ]
        versions = subprocess.check_output(["readelf", "--version-info", "--wide", *binaries])
    versions = versions.replace(b"GLIBC_ABI_DT_RELR", b"GLIBC_2.36")
    return max(map(int, re.findall(rb"GLIBC_2\.(\d+)", versions)), default=None)


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, object] | None = None,
    metadata_directory: str | None = None,
) -> str:
    name: str = mesonpy.build_wheel(wheel_directory, config_settings, metadata_directory)
    wheel = Path(wheel_directory, name)
    minor = glibc_needed(wheel)
    if minor is None:
        return name
    tag = f"--platform-tag=manylinux_2_{minor}_x86_64"
    retag = [sys.executable, "-m", "wheel", "tags", "--remove", tag, str(wheel)]
    return subprocess.check_output(retag, text=True).strip()
