"""The programs of tests/gate_accuracy, and the patches that stand for pull requests to them."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from gallery_stacks import EXAMPLES, Stack, read_stacks
from shell import ROOT

CASES = ROOT / "tests" / "gate_accuracy"
RANKS = {"gpt": 1, "moe": 1, "ddp": 2, "fsdp2": 2}
REQUIRED_FIELDS = ("Subject", "Program", "Verdict", "Reason")
EXIT_STATUS = {"pass": 0, "fail": 1}


class BadPatch(Exception):
    """A patch has a wrong header, or does not apply."""


@dataclass(frozen=True)
class Program:
    name: str
    entry: Path
    ranks: int
    stack: Stack | None = None


@dataclass(frozen=True)
class Patch:
    folder: str  # the set that it is scored with: blind
    name: str  # its path below the cases, with no suffix: blind/gpt/log-the-rate
    subject: str
    program: Program
    verdict: str
    reason: str
    guilty_line: str | None
    diff: str


def read_programs() -> dict[str, Program]:
    programs = [
        Program(name, CASES / "programs" / name / "train.py", ranks)
        for name, ranks in RANKS.items()
    ]
    programs += [
        Program(f"{EXAMPLES.name}/{name}", stack.example, stack.ranks, stack)
        for name, stack in read_stacks().items()
    ]
    return {program.name: program for program in programs}


def parse_header(text: str) -> dict[str, str]:
    """Reads `Field: value` lines. An indented line continues the value above it."""
    header: dict[str, str] = {}
    field = ""
    for line in filter(str.strip, text.splitlines()):
        if field and line[0].isspace():
            header[field] += f" {line.strip()}"
            continue
        field, _, value = line.partition(":")
        if field not in (*REQUIRED_FIELDS, "Line") or field in header:
            raise BadPatch(f"the header has an unknown or repeated field: {line}")
        header[field] = value.strip()
    if missing := [field for field in REQUIRED_FIELDS if not header.get(field)]:
        raise BadPatch(f"the header lacks {', '.join(missing)}")
    if header["Verdict"] not in EXIT_STATUS:
        raise BadPatch(f"the verdict is {header['Verdict']}, and must be pass or fail")
    if header["Verdict"] == "pass" and "Line" in header:
        raise BadPatch("a harmless change has no guilty Line")
    return header


def read_patch(path: Path, name: Path, programs: dict[str, Program]) -> Patch:
    text, marker, diff = path.read_text().partition("\ndiff --git ")
    if not marker:
        raise BadPatch("there is no `diff --git` under the header")
    header = parse_header(text)
    if header["Program"] not in programs:
        raise BadPatch(f"the program {header['Program']} is none of {', '.join(programs)}")
    return Patch(
        folder=name.parts[0],
        name=str(name),
        subject=header["Subject"],
        program=programs[header["Program"]],
        verdict=header["Verdict"],
        reason=header["Reason"],
        guilty_line=header.get("Line") or None,
        diff=marker.lstrip() + diff,
    )


def read_patches(cases: Path = CASES) -> list[Patch]:
    programs, patches = read_programs(), []
    for path in sorted(cases.glob("*/**/*.patch")):
        try:
            patches.append(read_patch(path, path.relative_to(cases).with_suffix(""), programs))
        except BadPatch as fault:
            raise BadPatch(f"{path}: {fault}") from None
    return patches


def check_out(program: Program, repository: Path, patch: Patch | None = None) -> None:
    """Makes a new git repository that has the program's files at its top, as a user's would."""
    source = program.entry.parent
    shutil.copytree(source, repository, ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run(["git", "init", "--quiet", "--template=", repository], check=True)
    if patch is None:
        return
    depth = 1 + len(source.relative_to(ROOT).parts)  # the first is git's a/ or b/
    command = ["git", "apply", f"-p{depth}"]
    result = subprocess.run(
        command, cwd=repository, input=patch.diff, text=True, capture_output=True
    )
    if result.returncode:
        raise BadPatch(f"{patch.name} does not apply to {program.name}: {result.stderr.strip()}")
