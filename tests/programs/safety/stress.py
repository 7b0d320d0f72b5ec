"""What a Python job may do between CUDA calls, with no PyTorch: stress.py NAME MOCK_TORCH.

Its output is the same in every run. The syncs that it made go to standard error.
"""

import ctypes
import os
import random
import signal
import sys
import threading
import time
import warnings

process = ctypes.CDLL(None)
process.dlvsym.restype = ctypes.c_void_p
address = process.dlvsym(None, b"cudaDeviceSynchronize", b"libcudart.so.13")
synchronize = ctypes.CFUNCTYPE(ctypes.c_int)(address)
end_step = getattr(process, "stalltrace_step", lambda: None)
backward = ctypes.PyDLL(sys.argv[2]).backward
backward.argtypes, backward.restype = [ctypes.py_object], None
syncs = []


def sync():
    synchronize()
    syncs.append(None)


def busy_pass(hook, last):
    """Calls the hook often enough to be traced from the third pass. The last call gets `last`."""
    backward(((hook, (False,)),) * 20 + ((hook, (last,)),))


def through_c(levels, function):
    """Recurses through C, so that each level has native frames too."""
    return next(map(through_c, [levels - 1], [function])) if levels else function()


def recursion():
    def down(levels):
        return down(levels - 1) + 1 if levels else sync() or 0

    def endless():
        depths[-1] += 1
        endless()

    def hook(goes_deep):
        if not goes_deep:
            return
        print(down(5000))
        through_c(200, sync)
        depths.append(0)
        try:
            endless()
        except RecursionError:
            sync()

    depths = []
    sys.setrecursionlimit(6000)
    for _ in range(5):
        busy_pass(hook, True)
        end_step()
    print(set(depths))


def greenlets():
    """Each greenlet starts deep in a stack, which is then unwound and overwritten."""
    import greenlet

    def body():
        while True:
            through_c(choose(5), sync)
            main.switch()

    def resume(one):
        through_c(choose(40), lambda: sorted([0], key=lambda _: one.switch()))

    choose, main = random.Random(0).randrange, greenlet.getcurrent()
    everyone = [greenlet.greenlet(body) for _ in range(50)]
    for _ in range(40):
        for one in everyone:
            resume(one)
        end_step()


def greenlets_in_hooks():
    """Two passes overlap, and end in the order in which they began."""
    import greenlet

    def hook():
        main.switch()

    main = greenlet.getcurrent()
    for _ in range(12):
        both = [greenlet.greenlet(lambda: backward(((hook, ()),) * 20)) for _ in range(2)]
        while not both[1].dead:
            for one in both:
                one.switch()
        for _ in range(20):
            sync()
        print(sys.gettrace())
        end_step()


def threads():
    """The threads' backward passes overlap, since a sync releases the GIL."""

    def train():
        for _ in range(12):
            backward(((lambda: through_c(2, sync), ()),) * 20)
            end_step()

    everyone = [threading.Thread(target=train) for _ in range(8)]
    for one in everyone:
        one.start()
    for one in everyone:
        one.join()


def lists_libraries(then_execs=False):
    """As threadpoolctl does: its callback runs Python code under the loader's lock."""

    @ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)
    def visit(*_):
        is_listing.set()
        return is_done.wait()

    def train(steps, depth):
        for _ in range(steps):
            backward(((lambda: through_c(depth, sync), ()),) * 2)
            if depth:  # its handler ends the step, under a frame that needs libunwind
                send_signal(signal.SIGUSR1)
            else:
                end_step()

    signal.alarm(100)
    if hasattr(process, "stalltrace_step"):
        process.signal(signal.SIGUSR1, end_step)
    else:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    send_signal = ctypes.PyDLL(None)["raise"]
    is_listing, is_done = threading.Event(), threading.Event()
    train(2, 0)
    lister = threading.Thread(target=ctypes.CDLL("libc.so.6").dl_iterate_phdr, args=[visit, None])
    lister.start()
    is_listing.wait()
    # Older glibc has no way to find a new frame's library without that lock.
    train(10, 3 if hasattr(process, "_dl_find_object") else 0)
    if not then_execs:
        is_done.set()
        return lister.join()
    print("syncs", os.getpid(), len(syncs), file=sys.stderr, flush=True)
    os.execv("/bin/echo", ["echo", "replaced"])


def execs_while_listing():
    lists_libraries(then_execs=True)


def unloads_unseen():
    """Unloads with libc's dlclose, unseen by the recorder. A smaller library takes the address."""
    for path in sys.argv[3:]:
        library = ctypes.CDLL(path)
        syncs.append(library.wait_for_device())
        ctypes.CDLL("libdl.so.2").dlclose(ctypes.c_void_p(library._handle))


def waits():
    def hook(stops):
        if stops:
            input("waiting\n")

    for step in range(1, 13):
        busy_pass(hook, step == 3)
        sync()
        end_step()


def shutdown():
    """Daemon threads are at work, one of them in a traced hook, while the interpreter ends."""

    def work():
        while True:
            through_c(3, synchronize)

    def hook(stays):
        while stays:
            is_in_hook.set()
            time.sleep(0.001)

    class Slow:
        def __del__(self, sleep=time.sleep):
            sleep(0.05)  # the others wake, and are ended

    for _ in range(4):
        threading.Thread(target=work, daemon=True).start()
    for _ in range(2):
        busy_pass(hook, False)
        end_step()
    is_in_hook = threading.Event()
    threading.Thread(target=busy_pass, args=[hook, True], daemon=True).start()
    is_in_hook.wait()
    sys.modules["slow"] = Slow()


def forks_alone():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(20):
            sync()
            end_step()
            if os.fork() == 0:
                os._exit(0)
            os.wait()
    print([str(warning.message) for warning in caught])


globals()[sys.argv[1]]()
print("syncs", os.getpid(), len(syncs), file=sys.stderr)
