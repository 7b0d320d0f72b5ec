"""The deadline of the whole run, and that of the current check. Every wait polls this clock."""

import math
import signal
import time

from .outcomes import Failed, Skipped

POLL_SECONDS = 0.02


class Clock:
    def __init__(self, seconds: float) -> None:
        self.start = time.monotonic()
        self.end = self.check_end = self.start + seconds
        self.check_seconds = seconds
        self.signal: signal.Signals | None = None

    def stop_on_signals(self) -> None:
        """The handler raises nothing, so a signal cannot tear the archive."""

        def note(number: int, _frame: object) -> None:
            self.signal = signal.Signals(number)

        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, note)

    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def whole_seconds_left(self) -> int:
        return max(0, math.ceil(min(self.end, self.check_end) - time.monotonic()))

    def begin_check(self, seconds: float) -> None:
        self.check_seconds, self.check_end = seconds, time.monotonic() + seconds
        self.raise_if_over()

    def raise_if_over(self) -> None:
        if self.signal:
            raise Skipped(f"stopped by {self.signal.name}")
        if time.monotonic() >= self.end:
            raise Skipped("out of time")
        if time.monotonic() >= self.check_end:
            raise Failed(f"it did not end in {self.check_seconds:g} s")
