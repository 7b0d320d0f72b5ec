"""Reads TTIR, the first and simplest of the forms that Triton compiles a kernel through.

Its text has one operation on each line, such as `%sum = arith.addf %x, %y : tensor<64xf32>`.
"""

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

DTYPES = {
    "i1": torch.bool,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f8E4M3FN": torch.float8_e4m3fn,
    "f8E5M2": torch.float8_e5m2,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}

STRING = r'"(?:[^"\\]|\\.)*"'
VALUE = re.compile(r"%[\w$.-]+(?:#\d+)?")
TYPE = re.compile(r"(?<![\w%#$.@])((?:\d+x)*)(!tt\.ptr<)?(?:[su](?=i))?(i\d+|b?f\d\w*)")
HEAD = re.compile(r'(?:(%[^=]*) = )?"?([\w.]+)"?(.*)')


class Unsupported(Exception):
    """Its text ends the sentence "It comes from the Triton kernel K, which ..."."""


class Type(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype  # for a pointer, of what it points to
    is_pointer: bool


@dataclass
class Operation:
    name: str
    results: list[str]
    operands: list[str]
    text: str  # all that follows its name
    types: list[Type] = field(default_factory=list)  # as they are written; the result's is last
    regions: list["Region"] = field(default_factory=list)
    is_used: bool = True  # whether anything reads its results

    def attribute(self, name: str) -> str | None:
        found = re.search(rf'\b{name} = "?([\w.-]+)', self.text)
        return found[1] if found else None

    def number(self, name: str) -> int:
        return int(self.attribute(name) or "")

    @property
    def keyword(self) -> str:
        """Such as the `slt` of a comparison."""
        return self.text.split()[0].rstrip(",")

    def walk(self) -> Iterator["Operation"]:
        yield self
        for region in self.regions:
            for block in region:
                for operation in block.operations:
                    yield from operation.walk()


@dataclass
class Block:
    label: str = ""
    parameters: list[str] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)


Region = list[Block]


def without_locations(line: str) -> str:
    kept, depth = [], 0
    for token in re.findall(rf"{STRING}| loc\(|[()]|[^\"() ]+| ", line):
        if depth or token == " loc(":
            depth += (token in ("(", " loc(")) - (token == ")")
        else:
            kept.append(token)
    return "".join(kept).strip()


def types_in(text: str) -> list[Type]:
    types = []
    for sizes, pointer, element in TYPE.findall(re.sub(r"\{[^{}]*\}|array<[^>]*>", "", text)):
        if element not in DTYPES:
            raise Unsupported(f"uses the type {element}")
        shape = tuple(map(int, sizes.split("x")[:-1]))
        types.append(Type(shape, DTYPES[element], bool(pointer)))
    return types


def result_names(text: str) -> list[str]:
    """`%a:2` stands for `%a#0` and `%a#1`."""
    names = []
    for name, count in re.findall(r"(%[\w$.-]+)(?::(\d+))?", text):
        names += [f"{name}#{i}" for i in range(int(count))] if count else [name]
    return names


def read_operation(line: str, lines: Iterator[str]) -> Operation:
    head = HEAD.fullmatch(line)
    if not head:
        raise Unsupported(f"has the line {line}")
    bare = re.sub(STRING, "", head[3])
    operation = Operation(head[2], result_names(head[1] or ""), VALUE.findall(bare), head[3])
    while line.endswith("{"):
        region, line = read_region(lines)
        operation.regions.append(region)
        bare += line.removeprefix("}")
    operation.types = types_in(bare)
    if operation.name in ("tt.func", "scf.for", "scf.while"):
        move_parameters(operation)
    return operation


def move_parameters(operation: Operation) -> None:
    """These name their first block's parameters among their own operands."""
    names = re.findall(r"(%[\w$.-]+)(?::| =)", operation.text)
    operation.regions[0][0].parameters = names
    operation.operands = [name for name in operation.operands if name not in names]


def read_region(lines: Iterator[str]) -> tuple[Region, str]:
    """Also returns the line that closes it, which may open another."""
    blocks = [Block()]
    while not (line := next(lines)).startswith("}"):
        if not line.startswith("^"):
            blocks[-1].operations.append(read_operation(line, lines))
            continue
        if not blocks[-1].operations:
            blocks.pop()
        blocks.append(Block(re.split("[(:]", line)[0], VALUE.findall(line)))
    return blocks, line


def symbol_of(operation: Operation) -> str:
    """The name of a function, or of the one that a call is to."""
    return str(re.findall(rf"@({STRING}|[\w$.]+)", operation.text)[0])


def read_kernel(text: str) -> Operation:
    """The public function. Each call in it gets a copy of its callee's body as a region."""
    lines = (without_locations(line) for line in text.splitlines() if line[:1] not in ("", "#"))
    module = read_operation(next(lines), lines)
    used = {name for operation in module.walk() for name in operation.operands}
    functions = {symbol_of(each): each for each in module.regions[0][0].operations}
    kernel = next(each for each in functions.values() if each.keyword == "public")
    for operation in kernel.walk():
        operation.is_used = not used.isdisjoint(operation.results)
        if operation.name == "tt.call":
            operation.regions = copy.deepcopy(functions[symbol_of(operation)].regions)
    return kernel
