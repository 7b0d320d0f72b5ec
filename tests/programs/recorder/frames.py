"""Calls CUDA through ctypes from many kinds of Python frame, and prints the stacks Python sees."""

import asyncio
import ctypes
import json
import sys
import threading

native = ctypes.CDLL(sys.argv[1])
stacks = {}


def here():
    frame, frames = sys._getframe(1), []
    while frame:
        name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
        frames.append([name, frame.f_lineno])
        frame = frame.f_back
    stacks[f"{frames[0][0]}:{frames[0][1]}"] = frames
    return native.wait_for_device


def größe_測定_𝓍():
    return here()()


class Model:
    def __init__(self):
        here()()

    def method(self):
        return [here()() for _ in range(1)]


def generator():
    for _ in range(2):
        yield here()()


async def coroutine():
    await asyncio.sleep(0)
    here()()


def in_callback():
    return here()()


def recursive(depth):
    return recursive(depth - 1) if depth else here()()


def in_thread():
    here()()


def with_handlers():
    try:
        raise ValueError
    except ValueError:
        here()()
    finally:
        max(
            0,
            here()(),
        )


def generated(number):
    """Freed code objects are replaced at the same address, by others with far longer tables."""
    source = "x = 1\n" * (300 * number) + f"def made_{number}():\n" + "\n" * 400 + "    here()()"
    namespace = {"here": here}
    exec(compile(source, "<generated>", "exec"), namespace)
    namespace.pop(f"made_{number}")()


def train_step():
    größe_測定_𝓍()
    Model().method()
    list(generator())
    asyncio.run(coroutine())
    native.call_back(ctypes.CFUNCTYPE(ctypes.c_int)(in_callback))
    recursive(100)
    with_handlers()
    for number in range(3):
        generated(number)
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()


# Enough rounds for the interpreter to specialise its bytecode.
for _ in range(20):
    train_step()
print(json.dumps(stacks))
