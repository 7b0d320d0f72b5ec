"""Burns time in each kind of place, a few steps in each, and prints what its own clock measured.

usage: sampled.py STEPS MILLISECONDS [PLACE...]
"""

import asyncio
import contextlib
import ctypes
import json
import sys
import time

end_step = ctypes.CDLL(None).stalltrace_step
STEPS, SECONDS = int(sys.argv[1]), float(sys.argv[2]) / 1000
burnt = 0.0


def burn(item=None):
    global burnt
    start = time.perf_counter()
    while time.perf_counter() < start + SECONDS:
        pass
    burnt += time.perf_counter() - start
    return item


def finish_step():
    time.sleep(0.004)
    end_step()


def items(count=STEPS):
    for item in range(count):
        yield burn(item)


class Items:
    def __iter__(self):
        self.left = STEPS
        return self

    def __next__(self):
        if not self.left:
            raise StopIteration
        self.left -= 1
        return burn()

    def __getitem__(self, index):
        return burn(index)


@contextlib.contextmanager
def context():
    yield burn()


async def coroutine():
    burn()


def generator():
    for _ in items():
        finish_step()


def next_method():
    for _ in Items():
        finish_step()


def mapped():
    for _ in map(burn, range(STEPS)):
        finish_step()


def until_sentinel():
    for _ in zip(range(STEPS), iter(burn, 1), strict=False):
        finish_step()


def expression():
    for _ in (burn(item) for item in range(STEPS)):
        finish_step()


def next_of_generator():
    batches = items()
    for _ in range(STEPS):
        next(batches)
        finish_step()


def next_of_expression():
    batches = (burn(item) if item >= 100 else item for item in range(100 + STEPS))
    for item in range(100 + STEPS):
        next(batches)
        if item >= 100:
            finish_step()


def plain_call():
    for _ in range(STEPS):
        burn()
        finish_step()


def subscript():
    table = Items()
    for index in range(STEPS):
        table[index]
        finish_step()


def counting():
    for _ in range(STEPS):
        end = time.perf_counter() + SECONDS
        while time.perf_counter() < end:
            for _ in range(1000):
                pass
        finish_step()


def context_manager():
    for _ in range(STEPS):
        with context():
            finish_step()


def awaited():
    async def caller():
        await coroutine()

    for _ in range(STEPS):
        asyncio.run(caller())
        finish_step()


def summed():
    for _ in range(STEPS):
        sum(burn(item) for item in range(1))
        finish_step()


def held_loop():
    def steps():
        for _ in range(STEPS):
            burn()
            finish_step()
            yield

    for _ in steps():
        pass


PLACES = [generator, next_method, mapped, until_sentinel, expression, next_of_generator]
PLACES += [next_of_expression, plain_call, subscript, counting, context_manager, awaited, summed]
PLACES += [held_loop]

finish_step()
finish_step()
measured = {}
for place in PLACES:
    if place.__name__ in sys.argv[3:] or not sys.argv[3:]:
        burnt = 0.0
        place()
        measured[place.__name__] = burnt
print(json.dumps(measured))
