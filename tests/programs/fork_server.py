"""Imports PyTorch once, and then runs each script that it is asked for in a child of its own.

The import is three quarters of a short test. A request is a line of JSON, and its answer is the
child's exit status.
"""

import gc
import json
import os
import runpy
import signal
import sys
import traceback

# Collections would walk PyTorch's objects again and again, and copy their pages in every child.
gc.disable()
import torch  # noqa: E402
import torch._dynamo  # noqa: E402, F401 (optimizers import it)

gc.freeze()
gc.enable()


def run(request):
    signal.alarm(300)
    for descriptor, path in enumerate([os.devnull, request["stdout"], request["stderr"]]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), descriptor)
    os.environ.update(request["env"])
    sys.path[1:1] = filter(None, request["env"].get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = request["argv"]
    sys.dont_write_bytecode = bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
    status = 0
    try:
        if sys.argv[0] == "-c":
            exec(sys.argv.pop(1), {"__name__": "__main__"})
        else:
            sys.path[0] = os.path.dirname(sys.argv[0])
            runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)


assert not torch.cuda.is_initialized()
for line in sys.stdin:
    child = os.fork()
    if child == 0:
        run(json.loads(line))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
os._exit(0)  # unloading PyTorch takes a second
