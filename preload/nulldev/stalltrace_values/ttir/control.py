"""Branches, loops and calls."""

import itertools

import torch
from torch import Tensor

from .execution import (
    NESTING,
    Runner,
    Values,
    by_key,
    only,
    programs_in,
    rejoin,
    rows_of,
    runner_of,
)
from .syntax import Operation, Unsupported

LONGEST_WAIT = 1000  # turns of a loop, after which it must show some progress


def branch(operation: Operation) -> Runner:
    then, *otherwise = map(runner_of, operation.regions)

    def take(values: Values, holds: int) -> list[Tensor]:
        if holds:
            return then(values, [])
        return otherwise[0](values, []) if otherwise else []

    return lambda values, operands: by_key(values, operands[0], take)


def counted_loop(operation: Operation) -> Runner:
    if operation.keyword == "unsigned":
        raise Unsupported("has an unsigned loop")
    body = runner_of(operation.regions[0])

    def repeat(values: Values, turns: int) -> list[Tensor]:
        counter, _, step, *carried = (values[name] for name in operation.operands)
        for _ in range(turns):
            carried = body(values, [counter, *carried])
            counter = counter + step
        return carried

    def run(values: Values, operands: list[Tensor]) -> list[Tensor]:
        start, end, step = (operand.long() for operand in operands[:3])
        if step.min() <= 0:
            raise Unsupported("has a loop whose step is not positive")
        return by_key(values, ((end - start + step - 1) // step).clamp(min=0), repeat)

    return run


def while_loop(operation: Operation) -> Runner:
    test, body = map(runner_of, operation.regions)

    def run(values: Values, carried: list[Tensor]) -> list[Tensor]:
        rows, finished = torch.arange(programs_in(values)), []
        for turn in itertools.count():
            goes_on, *state = test(values, carried)
            if not goes_on.any():
                break
            if not goes_on.all():
                done, left = (~goes_on).nonzero()[:, 0], goes_on.nonzero()[:, 0]
                finished.append((rows[done], [rows_of(value, done) for value in state]))
                rows, values = rows[left], only(values, left)
                state = [rows_of(value, left) for value in state]
            before, carried = carried, body(values, state)
            if turn > LONGEST_WAIT and all(map(torch.equal, before, carried)):
                raise Unsupported("waits for a program that has not started")
        return rejoin([*finished, (rows, state)])

    return run


def call(operation: Operation) -> Runner:
    return runner_of(operation.regions[0])


NESTING.update(
    {"scf.if": branch, "scf.for": counted_loop, "scf.while": while_loop, "tt.call": call}
)
