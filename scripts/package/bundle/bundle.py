"""Makes a wheel's own parts: the analyzer, the libraries beyond glibc, and their licences."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

import notices

ON_EVERY_MACHINE = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")


def needed_by(binary: Path) -> dict[str, Path]:
    """The libraries to bundle for it, by SONAME."""
    listing = subprocess.check_output(["ldd", binary], text=True)
    if absent := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"{binary} needs {', '.join(absent)}, which the loader cannot find")
    found = re.findall(r"^\s*(lib\S+) => (.*) \(0x", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found if not ON_EVERY_MACHINE.match(name)}


def private(soname: str) -> str:
    return soname.replace(".so", "-stalltrace.so", 1)


def copy_patched(patchelf: str, source: Path, copy: Path, *changes: list[str]) -> None:
    shutil.copyfile(source, copy)
    copy.chmod(0o755)
    # One at a time: some releases of patchelf mix up changes that are given together.
    for change in changes:
        subprocess.check_call([patchelf, *change, copy])


def search_only(folder: str) -> list[str]:
    """An RPATH comes before LD_LIBRARY_PATH, where a job may have another GLib."""
    return ["--force-rpath", "--set-rpath", folder]


def copy_for_recorder(patchelf: str, libraries: dict[str, Path], folder: Path) -> None:
    """Rename the libraries that load into the job, so that the job never gets them for its own."""
    for soname, path in libraries.items():
        changes = [["--replace-needed", name, private(name)] for name in needed_by(path)]
        changes += [["--set-soname", private(soname)], search_only("$ORIGIN")]
        copy_patched(patchelf, path, folder / private(soname), *changes)


def empty_folder(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "--analyzer", "--libunwind", "--static", "output":
        parser.add_argument(name, type=Path)
    for name in "--patchelf", "--rpath":
        parser.add_argument(name)
    options = parser.parse_args()

    analyzer = options.analyzer.resolve()
    for_analyzer = needed_by(analyzer)
    for_recorder = {options.libunwind.name: options.libunwind} | needed_by(options.libunwind)
    folder = empty_folder(options.output / "lib")
    for soname, path in for_analyzer.items():
        copy_patched(options.patchelf, path, folder / soname, search_only("$ORIGIN"))
    copy_for_recorder(options.patchelf, for_recorder, folder)
    program = options.output / "stalltrace"
    copy_patched(options.patchelf, analyzer, program, search_only(options.rpath))

    shipped = for_analyzer | {private(soname): path for soname, path in for_recorder.items()}
    shipped["libiberty (linked into stalltrace)"] = options.static
    notices.write(shipped, empty_folder(options.output / "licenses"))


if __name__ == "__main__":
    main()
