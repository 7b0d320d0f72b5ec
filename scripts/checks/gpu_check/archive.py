"""The zip file that a run leaves. It is valid after every check, so SIGKILL loses only one."""

import json
import os
import shutil
import time
import zipfile
from pathlib import Path
from typing import Any

REHEARSAL = "REHEARSAL: a stand-in took the GPU's place. These are not GPU figures."


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")


class Archive:
    def __init__(self, folder: Path, contents: Path, is_rehearsal: bool) -> None:
        kind = "gpu-check-rehearsal" if is_rehearsal else "gpu-check"
        self.path = folder / f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.zip"
        self.contents = contents
        if is_rehearsal:
            (contents / "REHEARSAL.txt").write_text(REHEARSAL + "\n")

    def add_new_files(self) -> None:
        # Appending overwrites the zip's index, so a kill must not find it half done.
        draft = self.path.with_suffix(".part")
        if self.path.exists():
            shutil.copyfile(self.path, draft)
        with zipfile.ZipFile(draft, "a", zipfile.ZIP_DEFLATED, strict_timestamps=False) as file:
            held = set(file.namelist())
            for path in sorted(self.contents.rglob("*")):
                name = path.relative_to(self.contents).as_posix()
                if path.is_file() and name not in held and "__pycache__" not in name:
                    file.write(path, name)
        draft.replace(self.path)


def unpack(archive: Path, folder: Path) -> dict[str, Any]:
    """Return its versions. Raises OSError or ValueError if gpu-check did not write it."""
    try:
        with zipfile.ZipFile(archive) as file:
            versions: dict[str, Any] = json.loads(file.read("versions/result.json"))["figures"]
            file.extractall(folder)
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError("it is no archive of gpu-check") from error
    if not (folder / "sources").is_dir():
        raise ValueError("it holds no recordings from a GPU")
    return versions
