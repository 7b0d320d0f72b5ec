"""What a check is, and how one ends."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


class Failed(Exception):
    """The check could not get its figures: a job crashed or hung."""


class Skipped(Exception):
    """The check neither passed nor failed."""


@dataclass
class Outcome:
    """A check fills this in as it goes, so that what it learnt outlives a later failure."""

    figures: dict[str, Any] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


@dataclass
class Check:
    name: str  # also its folder in the archive
    run: Callable[[Path, Outcome], None]
    timeouts: int = 1  # how many times --timeout it may take
