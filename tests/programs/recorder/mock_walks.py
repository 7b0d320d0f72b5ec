"""Walks between the backward passes of tests/programs/mocks/mock_torch.cpp, for interpreters that
have no PyTorch. In step 3 another tool traces too."""

import ctypes
import json
import os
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
parameters = [Parameter() for _ in range(16)]
names = [f"name {i}" for i in range(16)]
lines = []


def each():
    yield from parameters


def filters():
    return [p for p in parameters if [q for q in each() if q is p]]


def searches(parameter):
    for index, name in enumerate(names):
        if parameters[index] is parameter:
            return name


def on_another_thread():
    return [[q for q in parameters if q is p] for p in parameters]


def tracer(frame, event, argument):
    lines.append(frame.f_lineno)
    return tracer if frame.f_code.co_name == "searches" else None


def train():
    for step in range(1, 13):
        sys.settrace(tracer if step == 3 else None)
        backward(())
        filters()
        if step == 2 and (child := os.fork()) == 0:
            filters()
            os._exit(7)
        if step == 2:
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
        for parameter in parameters:
            searches(parameter)
        thread = threading.Thread(target=on_another_thread)
        thread.start()
        thread.join()
        assert sys.gettrace() is (tracer if step == 3 else None)
        end_step()


train()
print("result", json.dumps(lines.count(searches.__code__.co_firstlineno + 2)))
