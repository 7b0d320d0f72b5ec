"""Ways to wait for the GPU, and near misses that do not: waits.py [--steps=N] WAY...

A line that waits ends in a comment with the name of its way.
"""

import argparse
import os
import queue
import tempfile
import threading
import time
from datetime import timedelta

import torch
from torch import distributed

parser = argparse.ArgumentParser()
parser.add_argument("ways", nargs="*")
parser.add_argument("--steps", type=int, default=16)
options = parser.parse_args()
if "blocking_wait" in options.ways:
    os.environ["TORCH_NCCL_BLOCKING_WAIT"] = "1"

model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 8)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
values = torch.ones(8, device="cuda")
pageable, pinned = torch.ones(8), torch.ones(8).pin_memory()
side = torch.cuda.Stream()
jobs = queue.Queue()
timers, fetches = [], []


def marked():
    values.add_(1)
    return torch.cuda.current_stream().record_event()


def pageable_download(step):
    for _ in range(3):
        pageable.copy_(values * 2, non_blocking=True)  # pageable_download


def pinned_download(step):
    pinned.copy_(values * 2, non_blocking=True)


def small_upload(step):
    values.copy_(pageable, non_blocking=True)


def pageable_upload(step):
    values.copy_(pageable)  # pageable_upload


def pinned_upload(step):
    values.copy_(pinned)  # pinned_upload


def spin(step):
    done = marked()
    while not done.query():  # spin
        pass


def spin_on_stream(step):
    with torch.cuda.stream(side):
        values.add_(1)
    while not side.query():  # spin_on_stream
        time.sleep(0.0001)


def spin_on_many(step):
    events = [marked() for _ in range(3)]
    values.add_(1)
    while not all(event.query() for event in events):  # spin_on_many
        pass


def spin_on_too_many_to_keep(step):
    events = [marked() for _ in range(40)]
    while events := [event for event in events if not event.query()]:  # spin_on_too_many_to_keep
        pass


def spin_after_a_check(step):
    done = marked()
    if not done.query():
        while not done.query():  # spin_after_a_check
            pass


def spin_beside_a_busy_cache(step):
    torch.empty(64, device="cuda").record_stream(side)
    done = marked()
    for _ in range(20):
        values.sum()
    while not done.query():  # spin_beside_a_busy_cache
        pass


def spin_on_work(step):
    work = distributed.all_reduce(values, async_op=True)
    while not work.is_completed():  # spin_on_work
        pass


def spin_that_is_often_done(step):
    done = marked()
    if step % 2:
        pageable.copy_(values, non_blocking=True)
    while not done.query():  # spin_that_is_often_done
        pass


def ask_and_go_on(step):
    done = marked()
    done.query()
    done.query()
    done.query()
    for event in [marked() for _ in range(5)]:
        event.query()
    for _ in range(5):
        done.query()
        values.add_(1)


def callbacks_that_check(step):
    pending = [marked()]
    for _ in range(4):
        while pending and pending[0].query():
            pending.pop()


def ask_then_wait(step):
    done = marked()
    values.add_(1)
    torch.cuda.Event().record()
    done.query()
    done.synchronize()  # ask_then_wait


def back_pressure(step):
    fetches.append(marked())
    if len(fetches) > 1:
        oldest = fetches.pop(0)
        if not oldest.query():
            oldest.synchronize()


def wait_if_busy(step):
    if not torch.cuda.current_stream().query():
        torch.cuda.current_stream().synchronize()  # wait_if_busy


def busy_caches(step):
    """Both caches ask about the same event again and again, from one line."""
    torch.empty(64, device="cuda").record_stream(side)
    for _ in range(6):
        torch.empty(1 << 12, device="cuda")
    torch.ones(8).pin_memory().cuda(non_blocking=True)
    for _ in range(6):
        torch.empty(8, pin_memory=True)


def rarely_busy_cache(step):
    """In two steps, the pinned cache needs a second block because its first is still in use."""
    for size in 5, 14:
        for _ in range((step == 0) + 2 * (step == size)):
            torch.rand(1 << size).pin_memory().cuda(non_blocking=True)


def late_timer(step):
    if timers:
        timers[0].elapsed_time(timers[1])
    timers[:] = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    for timer in timers:
        timer.record()


def timer_after_slow_loading(step):
    late_timer(step)
    time.sleep(0.002)
    timers[0].elapsed_time(timers[1])


def empty_cache(step):
    for size in 1, 1 << 22, 1 << 23:
        torch.zeros(size, device="cuda").record_stream(side)
    torch.cuda.empty_cache()  # empty_cache


def rare_empty_cache(step):
    torch.zeros(1 << 23, device="cuda")
    if step % 7 == 6:
        torch.cuda.empty_cache()  # rare_empty_cache


def two_reads(step):
    first, second = values.sum(), values.max()
    first.item()  # first read
    second.item()  # second read


def read_by_item(step, as_float=False):
    return float(values.sum()) if as_float else values.sum().item()


def read_by_float(step):
    read_by_item(step, as_float=True)


def wait_lightly(step, for_device=False):
    pinned.copy_(values, non_blocking=True)
    copied = torch.cuda.current_stream().record_event()
    values.add_(1)
    return torch.cuda.synchronize() if for_device else copied.synchronize()


def wait_heavily(step):
    wait_lightly(step, for_device=True)


def collective_then_sync(step):
    distributed.all_reduce(values)
    torch.cuda.synchronize()


def serve():
    for stream, done in iter(jobs.get, None):
        while not done.query():
            pass
        with torch.cuda.stream(stream):
            (values * 2).cpu()  # the thread's download
        jobs.task_done()


def thread_on_own_stream(step):
    jobs.put((side, marked()))
    jobs.join()


def thread_on_training_stream(step):
    jobs.put((torch.cuda.current_stream(), marked()))
    jobs.join()


def barrier(step):
    distributed.barrier()  # barrier


def collective(step):
    distributed.all_reduce(values, async_op=True).wait()


def blocking_wait(step):
    distributed.all_reduce(values, async_op=True).wait()  # blocking_wait


def wait_with_timeout(step):
    work = distributed.all_reduce(values, async_op=True)
    model(values).sum()
    work.wait(timedelta(seconds=60))  # wait_with_timeout


def objects(step):
    distributed.all_gather_object([None], {"step": step})  # objects


ways = [globals()[name] for name in options.ways]
folder = tempfile.TemporaryDirectory()
with_ranks = {barrier, collective, blocking_wait, wait_with_timeout, objects}
if {*with_ranks, spin_on_work, collective_then_sync} & {*ways}:
    store = f"file://{folder.name}/store"
    distributed.init_process_group("nccl", store, rank=0, world_size=1, device_id=values.device)
server = threading.Thread(target=serve)
server.start()
try:
    for step in range(options.steps):
        model(values).sum().backward()
        for way in ways:
            way(step)
        optimizer.step()
finally:
    jobs.put(None)
    server.join()
if distributed.is_initialized():
    distributed.destroy_process_group()
folder.cleanup()
