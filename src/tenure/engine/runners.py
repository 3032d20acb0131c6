"""Handing jobs to runners and hearing back from them."""

import contextlib
import logging
import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Iterable

from tenure import wire
from tenure.engine.ledger import Ledger
from tenure.engine.link import Launch, Link, Ultimatum
from tenure.engine.settings import Settings
from tenure.model.attempt import Verdict
from tenure.model.job import read_status
from tenure.store.protocol import Claimed, Lease

log = logging.getLogger("tenure")


class Runners:
    def __init__(self, settings: Settings, ledger: Ledger, launch: Launch) -> None:
        self.links: list[Link] = []
        self.unplaced: deque[Claimed] = deque()
        """Jobs that wait for a shared runner with room."""
        self.loners: deque[Claimed] = deque()
        """Jobs that wait for a process of their own."""
        self.unjudged: list[Claimed] = []
        self.attention = threading.Event()
        """Set when the supervisor has something to do."""
        self._settings = settings
        self._ledger = ledger
        self._launch = launch
        self._selector = selectors.DefaultSelector()
        self._bell, self._rope = socket.socketpair()
        self._bell.setblocking(False)
        self._rope.setblocking(False)
        self._selector.register(self._bell, selectors.EVENT_READ)

    def add(self, quota: float) -> Link:
        link = Link(self._launch, quota)
        self.links.append(link)
        self._selector.register(link.socket, selectors.EVENT_READ, link)
        return link

    def remove(self, link: Link) -> None:
        self.links.remove(link)
        with contextlib.suppress(KeyError):
            self._selector.unregister(link.socket)
        link.socket.close()

    def room(self) -> float:
        """How many jobs could start now."""
        return sum(link.quota for link in self.links if link.ready and not link.hung_up) - len(self.unplaced)

    def place(self, jobs: list[Claimed]) -> None:
        with self._ledger.lock:
            for job in jobs:
                if job.status_json and self._settings.processes and read_status(job.status_json).alone:
                    self.loners.append(job)
                    self.attention.set()
                else:
                    self.unplaced.append(job)
            while self.unplaced and (
                links := [k for k in self.links if k.ready and k.quota > 0 and not k.hung_up]
            ):
                emptiest = min(links, key=lambda link: len(link.jobs))
                fair = -(-(len(self.unplaced) + sum(len(link.jobs) for link in links)) // len(links))
                count = int(min(len(self.unplaced), emptiest.quota, max(fair - len(emptiest.jobs), 1)))
                emptiest.start([self.unplaced.popleft() for _ in range(count)])
                if emptiest.unsent:
                    self.ring()  # only `wait` sends the rest
                if emptiest.quota <= 0:
                    self.attention.set()

    def stop(self, lease: Lease, verdict: Verdict, grace: float) -> None:
        """Tell an attempt to stop. The supervisor enforces it after `grace`."""
        with self._ledger.lock:
            for waiting in self.unplaced, self.loners:
                if (job := self._ledger.held.get(lease)) and job in waiting:
                    waiting.remove(job)
                    self._ledger.end(lease, verdict)
                    self.ring()
            for link in self.links:
                if lease in link.jobs:
                    before = link.ultimatums.get(lease)
                    if before is None or not before.told:
                        link.send(wire.Stop(lease, verdict))
                    if before is None or time.monotonic() + grace < before.at:
                        kept = before.verdict if before and before.told else verdict
                        link.ultimatums[lease] = Ultimatum(time.monotonic() + grace, kept, told=True)

    def tell(self, links: Iterable[Link], message: wire.Message) -> None:
        with self._ledger.lock:
            for link in links:
                if link in self.links:
                    link.send(message)

    def ring(self) -> None:
        """End the present or the next `wait`."""
        with contextlib.suppress(OSError):
            self._rope.send(b"!")

    def wait(self, timeout: float) -> None:
        """Sleep until a runner reports, someone rings or the time is up, and take in what was reported."""
        with self._ledger.lock:
            for link in self.links:
                if link.unsent:
                    link.flush()
                    timeout = min(timeout, 0.001)
        for key, _ in self._selector.select(timeout):
            if key.data is None:
                self._bell.recv(4096)
            else:
                self.hear(key.data)

    def hear(self, link: Link) -> bool:
        """Take in a runner's reports, and say whether there were any."""
        ledger = self._ledger
        with ledger.lock:
            if link.hung_up or link not in self.links:
                return False
            messages = link.receive()
            for message in messages:
                if isinstance(message, wire.Ready):
                    link.ready, link.problem = message.problem is None, message.problem
                    self.attention.set()
                else:
                    self._take(link, message)
            if link.hung_up:
                self._selector.unregister(link.socket)
            if link.hung_up or (link.quota <= 0 and not link.jobs):
                self.attention.set()
        return bool(messages)

    def _take(self, link: Link, report: wire.Report) -> None:
        ledger, most_memory = self._ledger, self._settings.max_memory
        for limit in report.limits:
            at = time.monotonic() + limit.seconds + self._settings.stop_grace
            link.ultimatums.setdefault(limit.lease, Ultimatum(at, limit.verdict, told=False))
        ledger.notes.update({(note.id, note.token): note for note in report.notes})
        ledger.steps += [(link, *step) for step in report.steps]
        ledger.done += report.done
        ledger.endings += report.endings
        for lease in [(d.id, d.token) for d in report.done] + [(e.id, e.token) for e in report.endings]:
            link.jobs.pop(lease, None)
            link.ultimatums.pop(lease, None)
        if most_memory and link.quota > 0 and (memory := link.host.memory()) > most_memory:
            log.info(
                "A handler process uses %d MB, so it is replaced once its jobs are done.", memory // 10**6
            )
            link.quota = 0
            self.attention.set()

    def close(self) -> None:
        self._selector.close()
        self._bell.close()
        self._rope.close()
