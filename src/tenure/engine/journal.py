"""What a worker says about the jobs that it has ended, and its count of them."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from tenure.errors import Conflict, why_ended
from tenure.model.attempt import Ending, Verdict
from tenure.model.job import Job, State
from tenure.model.times import describe
from tenure.rules import activity
from tenure.rules.activity import Tally
from tenure.rules.transact import transact
from tenure.store.protocol import Claimed, Store

log = logging.getLogger("tenure")

_PUBLISH_INTERVAL = 2.0
_FAILURES = {Verdict.FAILED, Verdict.PERMANENT, Verdict.TIMEOUT, Verdict.DEADLINE, Verdict.CRASHED}
_queue_of = attrgetter("queue")
_SUCCESSES_A_SECOND = 20
"""Past this many, successes are logged as one line a second, unless the level is DEBUG."""


class Journal:
    def __init__(self) -> None:
        self.verdicts: Counter[Verdict] = Counter()
        self._tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self._tallying = threading.Lock()
        self._second = 0.0
        self._successes = 0

    def succeeded(self, jobs: Sequence[Claimed | Job]) -> None:
        self.verdicts[Verdict.SUCCEEDED] += len(jobs)
        with self._tallying:
            for queue, same in groupby(jobs, _queue_of):
                waits = [(job.started_at or 0) - job.run_at for job in same]
                self._tallies[queue].add(Tally(len(waits), len(waits), 0, sum(waits)))
        if not log.isEnabledFor(logging.INFO):
            return
        if time.monotonic() - self._second >= 1:
            self.flush()
        shown = (
            jobs if log.isEnabledFor(logging.DEBUG) else jobs[: max(_SUCCESSES_A_SECOND - self._successes, 0)]
        )
        self._successes += len(jobs)
        for job in shown:
            _say(logging.INFO, job, Verdict.SUCCEEDED, "succeeded.")

    def flush(self) -> None:
        if self._successes > _SUCCESSES_A_SECOND and not log.isEnabledFor(logging.DEBUG):
            log.info("%s more jobs succeeded.", f"{self._successes - _SUCCESSES_A_SECOND:,}")
        self._second, self._successes = time.monotonic(), 0

    def settled(self, settled: Sequence[tuple[Ending, Job | None]]) -> None:
        self.succeeded([job for _, job in settled if job and job.state is State.SUCCEEDED])
        for ending, job in settled:
            if job is None:
                log.warning("Job %d is no longer this worker's, so its outcome here is dropped.", ending.id)
            elif job.state is not State.SUCCEEDED and ending.verdict is not Verdict.UNSTARTED:
                self.verdicts[ending.verdict] += 1
                self._tally(ending, job)
                level, message = _tell(ending, job)
                _say(level, job, ending.verdict, message)

    def _tally(self, ending: Ending, job: Job) -> None:
        with self._tallying:
            self._tallies[job.queue].add(Tally(1, 0, ending.verdict in _FAILURES, ending.waited))

    def publish(self, store: Store) -> float:
        """Add what has ended since the last time to the cluster's activity."""
        with self._tallying:
            tallies, self._tallies = self._tallies, defaultdict(Tally)
        try:
            if tallies:
                transact(store, lambda tx: activity.merge(tx, tallies), _PUBLISH_INTERVAL)
        except Conflict:  # many workers are at it, so these go with the next
            with self._tallying:
                for queue, tally in tallies.items():
                    self._tallies[queue].add(tally)
        return _PUBLISH_INTERVAL


def _tell(ending: Ending, job: Job) -> tuple[int, str]:
    wait = describe(ending.delay or 0)
    if job.state is State.FAILED:
        trace = f"\n{ending.traceback.rstrip()}" if ending.traceback else ""
        return logging.ERROR, f"failed for good {why_ended(job.reason, job.error)}{trace}"
    if job.state is State.CANCELLED:
        return logging.INFO, "was cancelled."
    if ending.verdict is Verdict.CRASHED:
        return logging.WARNING, f"is recovered, and will run again. {ending.error}"
    if ending.verdict is Verdict.SUSPENDED:
        steps = ", ".join(repr(wait.step) for wait in ending.waits[:5])
        return (
            logging.WARNING if ending.error else logging.DEBUG,
            f"waits at {steps}. {ending.error or ''}".strip(),
        )
    if ending.verdict is Verdict.SNOOZED:
        return logging.INFO, f"snoozes for {wait}."
    if ending.error:
        return logging.WARNING, f"failed, and is retried in {wait}: {ending.error}"
    return logging.INFO, "was requeued, free of charge."


def _say(level: int, job: Claimed | Job, verdict: Verdict, message: str) -> None:
    fields = {"job": job.id, "task": job.task, "queue": job.queue, "attempt": job.attempt, "outcome": verdict}
    log.log(level, "Job %d (%s) %s", job.id, job.task, message, extra={"tenure": fields})
