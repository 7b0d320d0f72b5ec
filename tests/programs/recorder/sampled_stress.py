"""Changes everything that the sampler reads, as fast as it can, and then leaves in some way.

usage: sampled_stress.py SECONDS return|_exit|exec|thread
"""

import ctypes
import gc
import itertools
import os
import sys
import threading
import time
import warnings

end_step = ctypes.CDLL(None).stalltrace_step
SECONDS, ENDING = float(sys.argv[1]), sys.argv[2]
numbers = itertools.count()
sys.setrecursionlimit(9999)
warnings.simplefilter("error")  # from 3.12, a fork warns if the process has a second thread


class Path(str):
    """Its characters are kept outside the object."""


def fresh_code():
    number = next(numbers)
    source = "\n" * (number % 50) + f"def made_{number}():\n for i in range(300): yield i"
    file = (f"made_{number}.py", f"made_é{number}.py", Path(f"made_\U0001f600{number}.py"))
    names = {}
    exec(compile(source, file[number % 3], "exec"), names)
    for _ in names.pop(f"made_{number}")():
        pass
    # These take the place of the names that were just freed.
    return [f"secret{number + i}" for i in range(8)]


def deep(depth):
    return deep(depth - 1) if depth else fresh_code()


def deep_in_c(depth):
    return list(map(deep_in_c, [depth - 1])) if depth else fresh_code()


def nested(depth):
    yield from nested(depth - 1) if depth else range(50)


def fork():
    if os.fork() == 0:
        for _ in range(3):
            end_step()
            deep(100)
        os._exit(0)
    assert os.wait()[1] == 0


def train(seconds, forks=False):
    end = time.monotonic() + seconds
    for step in itertools.count():
        for _ in range(20):
            fresh_code()
        deep(3000)
        deep_in_c(100)
        sum(nested(30))
        gc.collect(step % 2)
        if forks and step % 20 == 3:
            fork()
        end_step()
        if time.monotonic() > end:
            return


train(SECONDS / 2, forks=True)
for _ in range(2):
    threads = [threading.Thread(target=train, args=[SECONDS / 4]) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
print("done", flush=True)
if ENDING == "thread":
    threading.Thread(target=train, args=[60], daemon=True).start()
train(0.01)
if ENDING == "_exit":
    os._exit(0)
if ENDING == "exec":
    os.execv("/bin/true", ["true"])
