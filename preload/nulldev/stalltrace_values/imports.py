"""Changes a module as soon as it is imported, so that a job which never imports it pays nothing."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

from .intrusion import hidden_from_dynamo

Change = Callable[[ModuleType], None]


def apply(change: Change, module: ModuleType) -> None:
    """A later PyTorch may lack what is changed. The job's import must still succeed."""
    try:
        change(module)
    except AttributeError as error:
        print(
            f"stalltrace: the null device does not know this version of {module.__name__} "
            f"({error}). Do not share Inductor's or Triton's cache with a GPU",
            file=sys.stderr,
        )


class Watcher:
    """A finder that leaves the finding to the others."""

    def __init__(self) -> None:
        self.changes: dict[str, list[Change]] = {}
        self.finding: set[str] = set()

    @hidden_from_dynamo
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.changes or name in self.finding:
            return None
        self.finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.finding.remove(name)
        if spec and spec.loader:
            spec.loader = ChangingLoader(spec, self.changes[name])  # type: ignore[assignment]
        return spec


class ChangingLoader:
    def __init__(self, spec: ModuleSpec, changes: list[Change]) -> None:
        self.spec, self.loader, self.changes = spec, spec.loader, changes

    def __getattr__(self, name: str) -> object:
        return getattr(self.loader, name)

    @hidden_from_dynamo
    def exec_module(self, module: ModuleType) -> None:
        assert self.loader
        self.spec.loader = module.__loader__ = self.loader
        self.loader.exec_module(module)
        for change in self.changes:
            apply(change, module)


watcher = Watcher()


def change_modules(changes: dict[str, Change]) -> None:
    if watcher not in sys.meta_path:
        sys.meta_path.insert(0, watcher)
    for name, change in changes.items():
        if name in sys.modules:
            apply(change, sys.modules[name])
        else:
            watcher.changes.setdefault(name, []).append(change)


def replace(owner: type, name: str, function: object) -> None:
    """Raises AttributeError if there is nothing to replace."""
    getattr(owner, name)
    setattr(owner, name, function)
