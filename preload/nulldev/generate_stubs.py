"""Write a weak stub for every name that a real library exports.

PyTorch binds all of its imports when it loads, so each name must exist, whether or not the null
device implements it. A hand-written function replaces its stub at link time.

An exports file lists names, as `nm -D --defined-only` gives them. Their stubs fail, and say their
name. Lines that start with `inert` hold patterns for the calls that succeed by doing nothing.
Only a call that returns nothing to the host may be inert: an output left unwritten is worse than
a failure.
"""

import fnmatch
import sys
from pathlib import Path

PER_THREAD_SUFFIXES = ("_ptds", "_ptsz")


def read_exports(path: Path) -> tuple[list[str], list[str]]:
    """Return the names, and the patterns of the inert ones."""
    names: list[str] = []
    inert: list[str] = []
    for line in path.read_text().splitlines():
        words = line.partition("#")[0].split()
        if words[:1] == ["inert"]:
            inert += words[1:]
        else:
            names += words
    return names, inert


def stub(name: str, names: set[str], inert: list[str]) -> str:
    if name.endswith(PER_THREAD_SUFFIXES) and name[:-5] in names:
        return f"SAME_AS({name}, {name[:-5]})"
    if any(fnmatch.fnmatchcase(name, pattern) for pattern in inert):
        return f"INERT({name})"
    return f"REFUSED({name})"


def main(exports: Path, output: Path) -> None:
    names, inert = read_exports(exports)
    unused = [pattern for pattern in inert if not fnmatch.filter(names, pattern)]
    if unused:
        sys.exit(f"{exports}: no name matches {', '.join(unused)}")
    known = set(names)
    lines = ['#include "nulldev/stubs.h"'] + [stub(name, known, inert) for name in names]
    output.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
