"""A loop of CUDA calls, with no PyTorch, whose file names, function names and source lines would
break any output that did not treat them as text. It writes its sources into the folder that is its
first argument, and works there. With `clean` after that, it uploads nothing."""

import ctypes
import os
import sys
from functools import partial

# Each names a function, and with ".py" its file.
NAMES = [
    "quotes \"double\" 'single' \\ back\\",
    "</script><script>alert(1)</script><!-- &amp; ]]>",
    "a|b `tick` ``two`` ``` \\| *bold* _x_ $math$ ~~gone~~",
    "@octocat #1 [link](https://example.com) www.example.com <img src=x> :smile:",
    "::error file=x,line=1::forged ##[error]forged 100%0A; {0}",
    "line\nbreak\r\n::warning::forged\n# heading\n</details>\ttab",
    "\x1b[31mred\x1b]0;title\x07 \u009b2J \u202eflipped \u2028 \uffff",
    os.fsdecode(b"not \xff\xfe UTF-8, but caf\xc3\xa9"),
]
SOURCE = (
    "def work():\n    upload()  # </script> ``` | ::error:: ##[error] @octocat \x1b[2J ]]> \\\n"
)


def cuda_call(name):
    process.dlvsym.restype = ctypes.c_void_p
    address = process.dlvsym(None, name.encode(), b"libcudart.so.13")
    return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 2)(address)


def define(name, upload):
    path = os.path.abspath(name + ".py")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        file.write(SOURCE)
    os.utime(path, (1, 1))  # a source that is newer than the job is not shown
    scope = {"upload": upload}
    exec(compile(SOURCE, path, "exec"), scope)
    work = scope["work"]
    qualified = {"co_qualname": name} if sys.version_info >= (3, 11) else {}
    work.__code__ = work.__code__.replace(co_name=name, **qualified)
    return work


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    process = ctypes.CDLL(None)
    device, host = ctypes.c_void_p(), ctypes.create_string_buffer(4)
    cuda_call("cudaMalloc")(ctypes.byref(device), 4)
    fill = partial(cuda_call("cudaMemsetAsync"), device, 0, 4, None)
    upload = partial(cuda_call("cudaMemcpy"), device, host, 4, 1)
    functions = [define(name, fill if "clean" in sys.argv[2:] else upload) for name in NAMES]
    for _ in range(14):
        for function in functions:
            function()
        process.stalltrace_step()
