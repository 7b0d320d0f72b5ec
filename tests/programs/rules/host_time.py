"""Loops whose training thread waits. Each wait is timed by the program itself, as an oracle.

host_time.py CASE [STEPS]
"""

import contextlib
import gc
import json
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict

import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STEPS = int(sys.argv[2]) if len(sys.argv) > 2 else 14
WARM_UP = 2
spent = defaultdict(float)
step = 0


@contextlib.contextmanager
def timed(name):
    began = time.perf_counter()
    yield
    if step >= WARM_UP:
        spent[name] += (time.perf_counter() - began) * 1000 / (STEPS - WARM_UP)


def train(before_step, model=None):
    global step
    model = model or nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    x = torch.randn(4, 8, device=DEVICE)
    for step in range(STEPS):  # noqa: B007
        with timed("step"):
            optimizer.zero_grad()
            before_step()
            model(x).square().mean().backward()
            optimizer.step()


def serve(receive, send):
    """Answers each request after the delay that it names."""

    def loop():
        while request := receive():
            time.sleep(float(request))
            send(b"x")

    threading.Thread(target=loop, daemon=True).start()


def planted(delay=0.005):
    ours, theirs = socket.socketpair()
    serve(lambda: theirs.recv(64), theirs.send)
    requests, replies = queue.Queue(), queue.Queue()
    serve(requests.get, replies.put)
    model = nn.Linear(8, 8).to(DEVICE)

    def in_hook(_):
        with timed("hook"):
            time.sleep(delay)  # hook

    def before_step():
        with timed("sleep"):
            time.sleep(delay)  # sleep
        with timed("socket"):
            _ = ours.send(str(delay).encode()), ours.recv(1)  # socket
        with timed("lock"):
            _ = requests.put(delay), replies.get()  # lock
        if step % 3 == 2:
            with timed("child"):
                subprocess.run(["sleep", str(10 * delay)], check=True)  # child

    model.weight.register_hook(in_hook)
    train(before_step, model)
    spent["least"] = dict.fromkeys(["hook", "sleep", "socket", "lock"], 900 * delay)
    spent["least"]["child"] = 3000 * delay


def planted_50():
    planted(0.05)


def planted_500():
    planted(0.5)


def quiet():
    """What a well-written loop does."""
    log = tempfile.TemporaryFile("w")  # noqa: SIM115

    def before_step():
        print("step", step, file=log, flush=True)
        time.sleep(0)
        gc.collect(0)
        if step % 3 == 0:
            threading.Thread(target=time.sleep, args=(0.02,)).start()
        if step == 7:
            gc.collect()

    train(before_step)


def short_calls():
    """Too short to be seen by a clock, and in every step."""
    log = tempfile.TemporaryFile("w")  # noqa: SIM115

    def before_step():
        os.fsync(log.fileno())  # fsync
        gc.collect()  # collect

    gc.freeze()
    train(before_step)


def slow_checkpoint():
    class SlowStorage:
        def write(self, data):
            return len(data)

        def flush(self):
            time.sleep(0.03)  # storage

    def before_step():
        if step % 4 == 3:
            torch.save({"step": step}, SlowStorage())

    train(before_step)


def polling():
    """Sleeps in more or fewer steps, as by chance."""
    skipped = int(os.environ["PYTHON_SKIPPED_STEP"])
    train(lambda: step == skipped or time.sleep(0.002))


def throttled():
    period = int(os.environ["PYTHON_STEPS_PER_LOG"])
    log = tempfile.TemporaryFile("w")  # noqa: SIM115
    train(lambda: step % period or os.fsync(log.fileno()))


def query_loop():
    def before_step():
        torch.ones(8, device=DEVICE)
        event = torch.cuda.Event()
        event.record()
        while not event.query():
            time.sleep(0.001)

    train(before_step)


def busy_thread():
    requests, started = queue.SimpleQueue(), queue.SimpleQueue()

    def work():
        while True:
            started.put(requests.get())
            sum(range(1_000_000))  # one call, which keeps the GIL

    threading.Thread(target=work, daemon=True).start()
    train(lambda: (requests.put(step), started.get()))


def collections(is_on=True):
    """Makes enough lasting objects in each step for a full collection in most."""
    recent, began = [], []

    def watch(phase, info):
        began.append(time.perf_counter())
        if phase == "stop" and info["generation"] == 2 and step >= WARM_UP:
            spent["full"] += (began[-1] - began[-2]) * 1000 / (STEPS - WARM_UP)

    def before_step():
        recent[:] = [[i] for i in range(100_000)]  # allocation

    gc.freeze()
    gc.collect()
    gc.callbacks.append(watch)
    if not is_on:
        gc.disable()
    train(before_step)


def no_collections():
    collections(is_on=False)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    print("result", json.dumps(spent), flush=True)
