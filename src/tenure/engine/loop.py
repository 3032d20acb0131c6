"""One duty of the engine, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable

from tenure.errors import StoreError

log = logging.getLogger("tenure")

_RETRY = 0.25
_COMPLAIN_EVERY = 30.0


class Loop:
    """Calls `step` again and again, whatever it raises. `step` returns how long to rest."""

    def __init__(self, name: str, step: Callable[[], float], stop: threading.Event) -> None:
        self.name = name
        self.busy_since: float | None = None
        self._step = step
        self._stop = stop
        self._poked = threading.Event()
        self._complained_at: float | None = None
        self.thread = threading.Thread(target=self._run, name=f"tenure-{name}", daemon=True)

    def poke(self) -> None:
        """Cut the rest short."""
        self._poked.set()

    def _run(self) -> None:
        while not self._stop.is_set():
            self.busy_since = time.monotonic()
            try:
                rest = self._step()
            except BaseException as error:
                self._complain(error)
                self.busy_since = None
                self._stop.wait(_RETRY)
                continue
            self.busy_since = None
            if self._complained_at is not None and not self._stop.is_set():
                self._complained_at = None
                log.info("The %s loop is working again.", self.name)
            if rest > 0 and self._poked.wait(rest):
                self._poked.clear()

    def _complain(self, error: BaseException) -> None:
        now = time.monotonic()
        if self._stop.is_set() or (
            self._complained_at is not None and now - self._complained_at < _COMPLAIN_EVERY
        ):
            return
        self._complained_at = now
        if isinstance(error, StoreError):
            log.warning("The %s loop keeps trying: %s", self.name, error)
        else:
            log.error("The %s loop failed, and starts again.", self.name, exc_info=error)
