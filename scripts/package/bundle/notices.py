"""Copies the licence notices of bundled libraries from the packages that they came in."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PREFACE = """\
This wheel holds the libraries below, as the build machine's packages had them, except for their
search paths and names. Each package's folder here has its notices and the licences that they cite.

"""


@dataclass
class Package:
    name: str
    source: str
    notices: list[Path]


def ask(*command: str | Path) -> str:
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def debian_owners(libraries: list[Path]) -> dict[str, str]:
    """By file name. One query serves all, since each reads the lists of every package."""
    # Where /lib links to /usr/lib, dpkg knows a file by only one of its two paths.
    patterns = ["*" + str(library).removeprefix("/usr") for library in libraries]
    rows = re.findall(r"^(\S+): /.*/(.*)", ask("dpkg-query", "--search", *patterns), re.MULTILINE)
    return {name: owner for owner, name in rows}


def debian_package(owner: str) -> Package:
    name = owner.split(":")[0]
    source = ask("dpkg-query", "--show", "-f", "${source:Package} ${source:Version}", owner)
    notice = Path("/usr/share/doc", name, "copyright")
    text = notice.read_text(errors="replace") if notice.is_file() else ""
    cited = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text)
    return Package(name, source, [notice, *map(Path, cited)])


def rpm_package(library: Path) -> Package | None:
    found = ask("rpm", "-qf", "--queryformat", "%{NAME} %{SOURCERPM}\n", library).split()
    if len(found) != 2:
        return None
    return Package(found[0], found[1], list(map(Path, ask("rpm", "-qL", found[0]).splitlines())))


def copy_notices(library: Path, package: Package | None, folder: Path) -> str:
    """Returns the library's entry for the list of licences."""
    notices = [path for path in package.notices if path.is_file()] if package else []
    if not package or not notices:
        print(f"warning: found no licence notice for {library}", file=sys.stderr)
        return f"NO NOTICE FOUND for {library}: add it before you distribute this wheel"
    (folder / package.name).mkdir(exist_ok=True)
    for path in notices:
        shutil.copyfile(path, folder / package.name / path.name)
    return f"package {package.name}, built from the source package {package.source}"


def write(libraries: dict[str, Path], folder: Path) -> None:
    files = {name: path.resolve() for name, path in sorted(libraries.items())}
    owners = debian_owners(list(files.values()))
    rows = []
    for name, path in files.items():
        package = debian_package(owners[path.name]) if path.name in owners else rpm_package(path)
        rows.append(f"{name}: {copy_notices(path, package, folder)}\n")
    (folder / "README").write_text(PREFACE + "".join(rows))
