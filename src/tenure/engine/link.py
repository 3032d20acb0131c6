"""The engine's end of one runner."""

import socket
from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from tenure import wire
from tenure.model.attempt import Verdict
from tenure.store.protocol import Claimed, Lease


class Host(Protocol):
    """Where a runner runs: a child process, or the engine's own."""

    def exit_reason(self) -> str | None:
        """None while the runner is alive."""

    def kill(self) -> bool:
        """End all of its code and wait for that, or return False if that cannot be done."""

    def memory(self) -> int: ...


Launch = Callable[[socket.socket], Host]
"""Starts a runner, which then owns the socket."""


class Ultimatum(Struct):
    """An attempt must have stopped by `at`."""

    at: float
    verdict: Verdict
    told: bool
    """False for a time limit, which the attempt may never reach."""


class Link:
    """Neither sending nor receiving ever blocks, because a runner may be frozen."""

    def __init__(self, launch: Launch, quota: float) -> None:
        self.socket, theirs = socket.socketpair()
        self.socket.setblocking(False)
        try:
            self.host = launch(theirs)
        except BaseException:
            self.socket.close()
            theirs.close()
            raise
        self.quota = quota
        """How many more jobs it may be given. At zero it is closed once it is empty."""
        self.ready = False
        self.problem: str | None = None
        self.alone = False
        self.closed_at: float | None = None
        self.hung_up = False
        self.jobs: dict[Lease, Claimed] = {}
        self.ultimatums: dict[Lease, Ultimatum] = {}
        self.unsent = bytearray()
        self._reader: wire.Reader[wire.ToEngine] = wire.Reader(wire.ToEngine)

    def start(self, jobs: list[Claimed]) -> None:
        self.jobs.update({(job.id, job.token): job for job in jobs})
        self.quota -= len(jobs)
        self.send(wire.Start(jobs))

    def send(self, message: wire.Message) -> None:
        self.unsent += wire.frame(message)
        self.flush()

    def flush(self) -> None:
        try:
            del self.unsent[: self.socket.send(self.unsent)]
        except BlockingIOError:
            return
        except OSError:
            self.unsent.clear()  # it has died, which `receive` finds out

    def receive(self) -> list[wire.ToEngine]:
        messages = []
        while not self.hung_up:
            try:
                data = self.socket.recv(_CHUNK)
            except BlockingIOError:
                break
            except OSError:
                data = b""
            self.hung_up = not data
            try:
                messages += self._reader.feed(data)
            except wire.Garbled as error:
                self.hung_up = True
                self.problem = f"Code in the handler process wrote to its link with the engine. {error}."
            if data and len(data) < _CHUNK:
                break
        return messages


_CHUNK = 65536
