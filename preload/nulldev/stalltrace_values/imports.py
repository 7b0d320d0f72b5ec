"""Changes a module as soon as it is imported, so that a job which never imports it pays nothing."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

Change = Callable[[ModuleType], None]


class Watcher:
    """A finder that leaves the finding to the others."""

    def __init__(self) -> None:
        self.changes: dict[str, list[Change]] = {}
        self.finding: set[str] = set()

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

    def exec_module(self, module: ModuleType) -> None:
        assert self.loader
        self.spec.loader = module.__loader__ = self.loader
        self.loader.exec_module(module)
        for change in self.changes:
            change(module)


watcher = Watcher()


def change_modules(changes: dict[str, Change]) -> None:
    if watcher not in sys.meta_path:
        sys.meta_path.insert(0, watcher)
    for name, change in changes.items():
        if name in sys.modules:
            change(sys.modules[name])
        else:
            watcher.changes.setdefault(name, []).append(change)
