"""Write a weak stub for every name that a real library exports.

PyTorch binds all of its imports when it loads, so each name must exist, whether or not the null
device implements it. A hand-written function replaces its stub at link time.

An exports file lists names, as `nm -D --defined-only` gives them. Their stubs fail, and say their
name. Lines that start with `inert` hold patterns for the calls that succeed by doing nothing.
Only a call that returns nothing to the host may be inert: an output left unwritten is worse than
a failure.

A line like `cublas?trsm_v2 = out(11)` gives patterns for calls that succeed, and what they do with
their arguments, counted from 1. math/arguments.h has the choices. Such a call must take only
integers and pointers.

If a newer PyTorch fails to import with an undefined symbol, add that name to its library's file.
"""

import fnmatch
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

PER_THREAD_SUFFIXES = ("_ptds", "_ptsz")

Roles = list[tuple[str, list[int]]]


@dataclass
class Exports:
    names: list[str] = field(default_factory=list)
    roles: dict[str, Roles] = field(default_factory=dict)  # by pattern; an inert call has none

    def roles_of(self, name: str) -> Roles | None:
        matches = (pattern for pattern in self.roles if fnmatch.fnmatchcase(name, pattern))
        return self.roles.get(next(matches, ""))


def read_role(word: str) -> tuple[str, list[int]]:
    parts = re.fullmatch(r"(\w+)\(([\d,]+)\)", word)
    if not parts:
        sys.exit(f"{word} is not like out(3)")
    return parts[1], [int(place) for place in parts[2].split(",")]


def read_exports(path: Path) -> Exports:
    exports = Exports()
    for line in path.read_text().splitlines():
        left, equals, right = line.partition("#")[0].partition("=")
        words = left.split()
        if words[:1] == ["inert"]:
            exports.roles |= dict.fromkeys(words[1:], [])
        elif equals:
            exports.roles |= dict.fromkeys(words, [read_role(word) for word in right.split()])
        else:
            exports.names += words
    return exports


def stub_with(name: str, roles: Roles) -> str:
    last = max(place for _, places in roles for place in places)
    parameters = ", ".join(f"void *a{place}" for place in range(1, last + 1))
    actions = [
        f"argument_{role}(__func__, {', '.join(f'a{place}' for place in places)})"
        for role, places in roles
    ]
    return f"DESCRIBED({name}, ({parameters}), {' && '.join(actions)})"


def stub(name: str, exports: Exports) -> str:
    if name.endswith(PER_THREAD_SUFFIXES) and name[:-5] in exports.names:
        return f"SAME_AS({name}, {name[:-5]})"
    roles = exports.roles_of(name)
    if roles is None:
        return f"REFUSED({name})"
    return stub_with(name, roles) if roles else f"INERT({name})"


def main(source: Path, output: Path) -> None:
    exports = read_exports(source)
    unused = [pattern for pattern in exports.roles if not fnmatch.filter(exports.names, pattern)]
    if unused:
        sys.exit(f"{source}: no name matches {', '.join(unused)}")
    lines = ['#include "nulldev/stubs.h"'] + [stub(name, exports) for name in exports.names]
    output.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
