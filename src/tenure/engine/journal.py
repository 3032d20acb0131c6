"""What a worker says about the jobs that it has ended, and its count of them."""

import logging
import time
from collections import Counter
from collections.abc import Sequence

from tenure.model.attempt import Ending, Verdict
from tenure.model.job import Job, State
from tenure.model.times import describe
from tenure.store.protocol import Claimed

log = logging.getLogger("tenure")

_SUCCESSES_A_SECOND = 20
"""Past this many, successes are logged as one line a second, unless the level is DEBUG."""


class Journal:
    def __init__(self) -> None:
        self.verdicts: Counter[Verdict] = Counter()
        self._second = 0.0
        self._successes = 0

    def succeeded(self, jobs: Sequence[Claimed | Job]) -> None:
        self.verdicts[Verdict.SUCCEEDED] += len(jobs)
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
                level, message = _tell(ending, job)
                _say(level, job, ending.verdict, message)


def _tell(ending: Ending, job: Job) -> tuple[int, str]:
    wait = describe(ending.delay or 0)
    if job.state is State.FAILED:
        trace = f"\n{ending.traceback.rstrip()}" if ending.traceback else ""
        return logging.ERROR, f"failed for good ({job.reason}): {job.error}{trace}"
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
