"""Import PyTorch once, and run each script that is asked for in a child of its own.

The import is most of a short job. The server prints "ready". Then each line of its input is a
request in JSON, and each line of its output the exit status of a child.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import sys
import traceback
from typing import Any

NO_IMPORT = "--no-import"


def status_of(child: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def import_torch() -> None:
    # Collections would walk PyTorch's objects again and again, and copy their pages in each child.
    gc.disable()
    importlib.import_module("torch._dynamo")  # as optimizers do
    gc.freeze()
    gc.enable()


def children_can_use_cuda() -> bool:
    """Forked children cannot use CUDA if an import has already started the driver."""
    child = os.fork()
    if child == 0:
        try:
            sys.modules["torch"].cuda.init()
            os._exit(0)
        finally:
            os._exit(1)
    return status_of(child) == 0


def serve(answers: int) -> dict[str, Any]:
    """Return only in a child, with its request."""
    os.write(answers, b"ready\n")
    for line in sys.stdin:
        child = os.fork()
        if child == 0:
            os.close(answers)
            request: dict[str, Any] = json.loads(line)
            return request
        os.write(answers, b"%d\n" % status_of(child))
    os._exit(0)


def run(request: dict[str, Any]) -> None:
    signal.alarm(request["seconds"])  # in case gpu-check itself is killed
    for descriptor, path in enumerate([os.devnull, request["log"], request["log"]]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666), descriptor)
    sys.argv = request["argv"]
    sys.path[0] = os.path.dirname(sys.argv[0])
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception:
        # The error must be the log's last line, and a failed job may hang as it ends.
        traceback.print_exc()
        os._exit(1)


def main() -> None:
    answers = os.dup(1)
    os.dup2(2, 1)  # libraries print too
    if NO_IMPORT not in sys.argv:
        import_torch()
        if not children_can_use_cuda():
            print("CUDA does not survive a fork here, so each job imports PyTorch", flush=True)
            os.dup2(answers, 1)
            os.execv(sys.executable, [sys.executable, *sys.argv, NO_IMPORT])
    run(serve(answers))


if __name__ == "__main__":
    main()
