"""Keeping runners alive, and ending those that must end. Nothing here waits for the database."""

import logging
import math
import time

from tenure import wire
from tenure.engine.ledger import Ledger
from tenure.engine.link import Link
from tenure.engine.runners import Runners
from tenure.engine.settings import Settings
from tenure.errors import ConfigurationError
from tenure.model.attempt import Verdict

log = logging.getLogger("tenure")

MOST_LONERS = 8
"""The most processes that run a single job, at one time."""
_CLOSING_TIME = 5.0
_RESTART_DELAY = 1.0


class Supervisor:
    """One thread must make every call: on Linux a child dies with the thread that started it."""

    def __init__(self, settings: Settings, ledger: Ledger, runners: Runners) -> None:
        self.stuck: list[int] = []
        self.has_started = False
        """Whether any runner has ever been ready."""
        self._settings = settings
        self._ledger = ledger
        self._runners = runners
        self._next_start = 0.0

    def step(self, *, claiming: bool) -> None:
        """Raises if the first runner cannot start."""
        runners = self._runners
        with self._ledger.lock:
            before = len(runners.links), runners.room(), len(self._ledger.endings)
            heard = [runners.hear(link) for link in runners.links]
            self.has_started |= any(link.ready for link in runners.links)
            self.stuck = [job for link in list(runners.links) for job in self._inspect(link)]
            self._staff(claiming=claiming)
            if any(heard) or before != (len(runners.links), runners.room(), len(self._ledger.endings)):
                runners.ring()

    def _inspect(self, link: Link) -> list[int]:
        """Deal with one runner, and return the jobs that are stuck in it."""
        now = time.monotonic()
        overdue = [lease for lease, ultimatum in link.ultimatums.items() if ultimatum.at <= now]
        if link.closed_at is not None:
            if link.host.exit_reason() or (now - link.closed_at > _CLOSING_TIME and link.host.kill()):
                self._runners.remove(link)
        elif link.hung_up or link.host.exit_reason():
            link.host.kill()
            self._bury(link, killed=False)
        elif overdue and link.host.kill():
            log.warning("Job %d did not stop when it was told to, so its process is replaced.", overdue[0][0])
            self._bury(link, killed=True)
        elif overdue:
            for job_id, _ in overdue:
                if job_id not in self.stuck:
                    log.warning("Job %d is stuck: it did not stop, and a thread cannot be killed.", job_id)
            return [job_id for job_id, _ in overdue]
        elif link.quota <= 0 and not link.jobs:
            self._close(link)
        return []

    def _bury(self, link: Link, *, killed: bool) -> None:
        while self._runners.hear(link):
            pass
        self._runners.remove(link)
        cause = link.problem or f"The handler process {link.host.exit_reason()}."
        if not link.ready and not self.has_started:
            raise ConfigurationError(cause)
        if not link.ready:
            self._next_start = time.monotonic() + _RESTART_DELAY
        if not killed:
            log.error("%s It had %d jobs.", cause, len(link.jobs))
        late = time.monotonic() + self._settings.stop_grace
        for lease, job in link.jobs.items():
            ultimatum = link.ultimatums.get(lease)
            if not link.ready or (ultimatum and ultimatum.verdict is Verdict.RELEASED):
                self._ledger.end(lease, Verdict.RELEASED)
            elif not killed:
                self._ledger.end(lease, Verdict.CRASHED, cause)
            elif ultimatum is None or (not ultimatum.told and ultimatum.at > late):
                self._ledger.end(lease, Verdict.EVICTED)
            elif ultimatum.verdict is Verdict.TIMEOUT:
                self._runners.unjudged.append(job)
            else:
                self._ledger.end(lease, ultimatum.verdict)

    def _staff(self, *, claiming: bool) -> None:
        runners, settings = self._runners, self._settings
        shared = [link for link in runners.links if link.quota > 0]
        if time.monotonic() >= self._next_start:
            wanted = max(settings.processes, 1) if claiming else bool(runners.unplaced or runners.unjudged)
            try:
                for _ in range(wanted - len(shared)):
                    runners.add(settings.max_jobs or math.inf)
                while runners.loners and sum(link.alone for link in runners.links) < MOST_LONERS:
                    link = runners.add(1)
                    link.alone = True
                    link.start([runners.loners.popleft()])
            except OSError as error:
                if not self.has_started:
                    raise
                log.error("Could not start a handler process: %s", error)
                self._next_start = time.monotonic() + _RESTART_DELAY
        runners.place([])
        for link in shared:
            while link.ready and runners.unjudged:
                job = runners.unjudged.pop()
                link.jobs[job.id, job.token] = job
                link.send(wire.Judge(job))

    def _close(self, link: Link) -> None:
        link.quota, link.closed_at = 0, time.monotonic()
        link.send(wire.Close())

    def close(self, patience: float) -> None:
        """Let idle runners leave their lifespans, and end the rest."""
        runners = self._runners
        with self._ledger.lock:
            links = list(runners.links)
            for link in links:
                if link.ready and not link.jobs:
                    self._close(link)
        give_up_at = time.monotonic() + patience
        for link in links:
            while link.closed_at and not link.host.exit_reason() and time.monotonic() < give_up_at:
                time.sleep(0.005)
            link.host.kill()
            with self._ledger.lock:
                runners.remove(link)
