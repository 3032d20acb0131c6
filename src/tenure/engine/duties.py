"""The engine's threads, one for each duty, and noticing when one of them has stalled."""

import logging
import threading
import time
from collections.abc import Callable, Mapping

from tenure.engine.loop import Loop

log = logging.getLogger("tenure")

LISTEN = "listen"
"""This duty blocks for as long as the worker runs, so it never counts as stalled and is not waited for."""
_SLACK = 0.1


class Duties:
    def __init__(self, steps: Mapping[str, Callable[[], float]], stop: threading.Event) -> None:
        self.stalled: list[str] = []
        self._stop = stop
        self._loops = {name: Loop(name, step, stop) for name, step in steps.items()}
        self._checked_at = self._awake_since = time.monotonic()

    def start(self) -> None:
        for loop in self._loops.values():
            loop.thread.start()

    def poke(self, name: str) -> None:
        self._loops[name].poke()

    def any_stalled(self, timeout: float) -> bool:
        now = time.monotonic()
        if now - self._checked_at > timeout / 2 + _SLACK:
            self._awake_since = now  # the whole process stood still, which says nothing about one loop
        self._checked_at, limit = now, now - timeout
        if self._awake_since <= limit:
            for loop in self._watched():
                if (loop.busy_since or limit) < limit:
                    log.critical("The %s loop has stalled, so this worker stops.", loop.name)
                    self.stalled.append(loop.name)
        return bool(self.stalled)

    def trouble(self, timeout: float) -> str | None:
        if self.stalled:
            return f"The {self.stalled[0]} loop has stalled."
        started = any(loop.thread.ident for loop in self._loops.values())
        if started and time.monotonic() - self._checked_at > timeout:
            return "The loop that supervises the others has stalled."
        return None

    def stop(self) -> None:
        self._stop.set()
        for loop in self._loops.values():
            loop.poke()

    def join(self, nudge: Callable[[], None]) -> None:
        for loop in self._watched():
            while loop.thread.is_alive():
                nudge()
                loop.thread.join(0.01)

    def _watched(self) -> list[Loop]:
        return [loop for name, loop in self._loops.items() if name != LISTEN and name not in self.stalled]
