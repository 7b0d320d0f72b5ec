"""Usage: feeding.py CASE [NAME=VALUE...]. Loops that get their input in different ways."""

import ast
import json
import pickle
import queue
import sys
import threading
import time

import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STEPS = 14


def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


class Rows(Dataset):
    def __init__(self, size, delay=0.0):
        self.size, self.delay = size, delay

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        if self.delay:
            time.sleep(self.delay)  # the slow item
        return torch.ones(8)


class Model:
    def __init__(self):
        self.layer = torch.nn.Linear(8, 8, device=DEVICE)
        self.optimizer = torch.optim.SGD(self.layer.parameters())
        self.waits = []
        self.free_at = 0

    def step(self, batch):
        self.waits.append(time.perf_counter() - self.free_at)
        self.layer(batch.to(DEVICE, non_blocking=True)).sum().backward()
        self.optimizer.step()
        self.free_at = time.perf_counter()


def rows(steps, delay=0.0, workers=0, **options):
    pinned = DEVICE == "cuda"
    return DataLoader(Rows(2 * steps, delay), 2, num_workers=workers, pin_memory=pinned, **options)


def loader(model, epochs=1, steps=STEPS, **options):
    batches = rows(steps // epochs, **options)
    for _ in range(epochs):
        for batch in batches:  # asks the loader
            model.step(batch)


def new_loaders(model, **options):
    for _ in range(4):
        for batch in rows(4, **options):  # asks a new loader
            model.step(batch)


def first_batches(model):
    """Each iterator is dropped, so its workers are stopped outside any batch."""
    batches = rows(4, workers=1)
    for _ in range(STEPS):
        iterator = iter(batches)
        model.step(next(iterator))  # asks for a first batch


def two_loaders(model):
    """One line starts the workers of two loaders, once each."""
    loaders = [rows(4, workers=1, persistent_workers=True) for _ in range(2)]
    for batches in 2 * loaders:
        for batch in batches:
            model.step(batch)


def evaluation(model, every=5, **options):
    held_out = rows(2, workers=1, **options)
    for step, batch in enumerate(rows(STEPS), 1):
        model.step(batch)
        if step % every == 0:
            with torch.no_grad():
                for example in held_out:  # asks the evaluation's loader
                    model.layer(example.to(DEVICE, non_blocking=True))


def slow_collate(items):
    spin(0.03)
    return torch.stack(items)


def collate(model):
    for batch in rows(STEPS, collate_fn=slow_collate):
        model.step(batch)


def read_rows(delay):
    for _ in range(STEPS):
        if delay:
            time.sleep(delay)  # the slow read
        yield torch.ones(2, 8, pin_memory=DEVICE == "cuda")


def generator(model, delay=0.0):
    for batch in read_rows(delay):  # asks the generator
        model.step(batch)


def one_line(model):
    batches = read_rows(0.01)
    for _ in range(STEPS):
        model.step(next(batches))  # asks and trains


class SlowStream(IterableDataset):
    def __iter__(self):
        return read_rows(0.01)


def stream(model):
    for batch in DataLoader(SlowStream(), None):
        model.step(batch)


def take_all(waiting):
    while (batch := waiting.get()) is not None:
        yield batch


def prefetcher(model, delay=0.0):
    waiting = queue.Queue()

    def fill():
        for batch in read_rows(delay):
            waiting.put(batch)
        waiting.put(None)

    threading.Thread(target=fill).start()
    for batch in take_all(waiting):  # asks the prefetcher
        model.step(batch)


class Failing(IterableDataset):
    def __iter__(self):
        raise OSError("the shard is missing")
        yield


def failures(model):
    """A batch and a start that raise, and after each a pause that is no input."""
    unpicklable = {"collate_fn": lambda items: items, "multiprocessing_context": "spawn"}
    for step in range(STEPS):
        try:
            next(iter(DataLoader(Failing()) if step % 7 else rows(1, workers=1, **unpicklable)))
        except (OSError, AttributeError, pickle.PicklingError):
            model.step(torch.ones(2, 8))
        time.sleep(0.01)  # no input


if __name__ == "__main__":
    pairs = (argument.split("=") for argument in sys.argv[2:])
    trained = Model()
    globals()[sys.argv[1]](trained, **{name: ast.literal_eval(value) for name, value in pairs})
    print("result", json.dumps(trained.waits))
