"""Runs a region for many programs at once. Where their paths part, they go on in smaller groups."""

import re
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .registry import BUILDERS, PROGRAMS, Function
from .syntax import VALUE, Block, Operation, Region, Unsupported

Values = dict[str, Tensor]
Runner = Callable[[Values, list[Tensor]], list[Tensor]]

# Builders for operations that have regions, whose functions take all values and their operands.
NESTING: dict[str, Callable[[Operation], Runner]] = {}

ENDINGS = re.compile(r"cf\..*|scf\.yield|scf\.condition|tt\.(.*\.)?return")


class Step(NamedTuple):
    function: Function
    nests: bool
    operands: list[str]
    results: list[str]
    dead: list[str]  # not needed after it; dropping them keeps a group's values in the CPU's cache


def step_of(operation: Operation) -> Step:
    builder = NESTING.get(operation.name) or BUILDERS.get(operation.name)
    if not builder:
        raise Unsupported(f"uses {operation.name}")
    function = builder(operation)
    return Step(function, operation.name in NESTING, operation.operands, operation.results, [])


def only(values: Values, rows: Tensor) -> Values:
    return {name: rows_of(value, rows) for name, value in values.items()}


def rows_of(value: Tensor, rows: Tensor) -> Tensor:
    return value if len(value) == 1 else value.index_select(0, rows)


def rejoin(groups: list[tuple[Tensor, list[Tensor]]]) -> list[Tensor]:
    """Each group has its rows and its results."""
    if len(groups) == 1:
        return groups[0][1]
    order = torch.cat([rows for rows, _ in groups]).argsort()
    joined = []
    for parts in zip(*(results for _, results in groups), strict=True):
        shape = [max(sizes) for sizes in zip(*(part.shape[1:] for part in parts), strict=True)]
        full = [
            part.expand(len(rows), *shape) for part, (rows, _) in zip(parts, groups, strict=True)
        ]
        joined.append(torch.cat(full).index_select(0, order))
    return joined


def by_key(values: Values, key: Tensor, run: Callable[[Values, int], list[Tensor]]) -> list[Tensor]:
    """Runs each group of programs that have the same key."""
    keys = sorted(set(key.tolist()))
    if len(keys) == 1:
        return run(values, keys[0])
    rows = [(key == each).nonzero()[:, 0] for each in keys]
    return rejoin([(r, run(only(values, r), k)) for r, k in zip(rows, keys, strict=True)])


class CompiledBlock:
    def __init__(self, block: Block) -> None:
        operations = list(block.operations)
        has_ending = operations and ENDINGS.fullmatch(operations[-1].name)
        self.ending = operations.pop() if has_ending else Operation("scf.yield", [], [], "")
        self.parameters = block.parameters
        self.steps = [step_of(operation) for operation in operations]
        self.jumps = re.findall(r"(\^\w+)(\([^)]*\))?", self.ending.text)
        if self.jumps and self.ending.name not in ("cf.br", "cf.cond_br"):
            raise Unsupported(f"uses {self.ending.name}")
        if not self.jumps:
            self.find_dead_values(operations)

    def find_dead_values(self, operations: list[Operation]) -> None:
        last_use: dict[str, Step] = {}
        for operation, step in zip(operations, self.steps, strict=True):
            used = (name for inner in operation.walk() for name in inner.operands)
            last_use |= {name: step for name in used if name in last_use}
            last_use |= dict.fromkeys(operation.results, step)
        for name, step in last_use.items():
            if name not in self.ending.operands:
                step.dead.append(name)

    def run(self, values: Values, arguments: list[Tensor]) -> None:
        values.update(zip(self.parameters, arguments, strict=True))
        for function, nests, operands, results, dead in self.steps:
            inputs = [values[name] for name in operands]
            outputs = function(values, inputs) if nests else function(*inputs)
            if isinstance(outputs, list):
                values.update(zip(results, outputs, strict=True))
            else:
                values[results[0]] = outputs
            for name in dead:
                del values[name]


def runner_of(region: Region) -> Runner:
    blocks = {block.label: CompiledBlock(block) for block in region}

    def run(block: CompiledBlock, values: Values, arguments: list[Tensor]) -> list[Tensor]:
        def jump(values: Values, is_first: int) -> list[Tensor]:
            label, names = block.jumps[0 if is_first else 1]
            return run(blocks[label], values, [values[name] for name in VALUE.findall(names)])

        block.run(values, arguments)
        if len(block.jumps) == 2:
            return by_key(values, values[block.ending.operands[0]], jump)
        return jump(values, True) if block.jumps else [values[n] for n in block.ending.operands]

    # A region's own values are gone when it ends.
    return lambda values, arguments: run(blocks[region[0].label], dict(values), arguments)


def programs_in(values: Values) -> int:
    return len(values[PROGRAMS])
