"""Hooks on tests/programs/mocks/mock_torch.cpp, for interpreters that have no PyTorch.

It prints the interpreter's own counts of the functions that --count is given.
"""

import collections
import ctypes
import json
import sys
import threading
import types


class Tensor:
    pass


class Parameter(Tensor):
    pass


sys.modules["torch"] = types.SimpleNamespace(Tensor=Tensor)
sys.modules["torch.nn.parameter"] = types.SimpleNamespace(Parameter=Parameter)
backward = ctypes.PyDLL(sys.argv[1]).backward
backward.argtypes, backward.restype = [ctypes.py_object], None
end_step = ctypes.CDLL(None).stalltrace_step
parameters = [Parameter() for _ in range(24)]
holders = [types.SimpleNamespace(parameter=parameter) for parameter in parameters * 2]
calls, lines = collections.Counter(), []


def scan(_):
    calls["scan"] += 1
    for parameter in parameters:
        id(parameter)


def scan_in_generator(_):
    return sum(1 for parameter in parameters if parameter)


def scan_of_holders(_):
    for holder in holders:
        id(holder)


def loop(_):
    for _ in range(len(parameters)):
        pass


def constant(parameter):
    for _ in range(300):
        id(parameter)


def generator():
    calls["generator"] += 1
    yield from range(5)


class Worker:
    def recurse(self, depth):
        calls["Worker.recurse"] += 1
        return depth and self.recurse(depth - 1)


def tracer(frame, event, argument):
    lines.append(frame.f_lineno)
    return tracer if frame.f_code.co_name == "scan" else None


hooks = [scan, scan_in_generator, scan_of_holders, loop, constant]
for step in range(12):
    if step == 3:
        sys.settrace(tracer)
    backward(tuple((hook, (parameter,)) for parameter in parameters for hook in hooks))
    assert sys.gettrace() is (tracer if step == 3 else None)
    sys.settrace(None)
    list(generator())
    thread = threading.Thread(target=Worker().recurse, args=[2])
    thread.start()
    thread.join()
    end_step()
print("result", json.dumps([calls, lines.count(scan.__code__.co_firstlineno + 3)]))
