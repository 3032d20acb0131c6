"""The documented rules as plainly as they can be put: a dict of jobs, and no import from Tenure.

`due` stands for both `queued` and `blocked`, since which of the two a job is in is the store's affair.
"""

from collections import Counter
from dataclasses import dataclass

RETRIES = 1
RECOVERIES = 1
FINAL = ("succeeded", "failed", "cancelled")


@dataclass(eq=False)
class Job:
    id: int
    task: str
    queue: str = "default"
    priority: int = 0
    state: str = "due"
    key: str | None = None
    limit: int = 0
    ordered: bool = False
    supersede: bool = False
    unique: str | None = None
    unique_until: str = "finish"
    keep: bool = True
    hooked: bool = False
    backs_off: bool = False
    reason: str | None = None
    attempt: int = 0
    failures: int = 0
    recoveries: int = 0
    holds_key: bool = False
    stop: str | None = None
    """Why it is to be cancelled, once its code has stopped."""

    # The one workflow calls a child, and then waits for a signal.
    holds_while_waiting: bool = True
    child: int | None = None
    awaits_child: bool = False
    child_ended: str | None = None
    signalled: bool = False
    awaits_signal: bool = False
    woken: bool = False

    @property
    def final(self):
        return self.state in FINAL


class Model:
    def __init__(self):
        self.jobs = {}
        self.paused = set()
        self.hooks = Counter()
        self.orphans = []

    def unfinished(self):
        return [job for job in self.jobs.values() if not job.final]

    def twin(self, unique):
        return next((job for job in self.unfinished() if unique and job.unique == unique), None)

    def holders(self, key):
        return [job for job in self.jobs.values() if job.holds_key and job.key == key]

    def may_be_claimed(self, job):
        return job.state == "due" and not self.paused & {job.queue, None}

    def has_room(self, job):
        if not job.limit or job.holds_key:
            return True
        if job.ordered and any(other.key == job.key and other.id < job.id for other in self.unfinished()):
            return False
        holders = self.holders(job.key)
        return all(len(holders) < one.limit for one in (job, *holders))

    def supersede(self, job):
        if job.supersede and not job.attempt and not job.final:
            peers = [other for other in self.unfinished() if (other.task, other.key) == (job.task, job.key)]
            newest = max(peer.id for peer in peers if peer.supersede)
            for peer in peers:
                if peer.id < newest and not peer.attempt:
                    self.finish(peer, "cancelled", "superseded")

    def start(self, job):
        job.state, job.holds_key, job.woken = "running", job.limit > 0, False
        job.attempt += 1
        if job.unique_until == "start":
            job.unique = None

    def end_attempt(self, job, how):
        job.holds_key &= job.task == "flow"
        if how == "unstarted":
            job.attempt -= 1
        if job.stop:
            self.finish(job, "cancelled", job.stop)
        elif how == "succeed":
            self.finish(job, "succeeded", "completed")
        elif how in ("fail", "permanent"):
            job.failures += 1
            if how == "permanent" or job.failures > RETRIES:
                self.finish(job, "failed", "permanent" if how == "permanent" else "retries_exhausted")
            else:
                job.state = "scheduled" if job.backs_off else "due"
        elif how == "crash" and job.task != "flow":
            if job.recoveries == RECOVERIES:
                self.finish(job, "failed", "dead_letter")
            else:
                job.state, job.recoveries = "due", job.recoveries + 1
        elif how == "suspend" and not job.woken:
            job.state = "waiting"
            job.holds_key &= job.holds_while_waiting
        else:
            job.state = "scheduled" if how == "snooze" else "due"

    def finish(self, job, state, reason):
        job.state, job.reason, job.stop = state, reason, None
        if job.awaits_child:
            self.orphans.append(job.child)
        job.holds_key = job.awaits_child = False
        if job.hooked:
            self.hooks[job.id, state, reason] += 1
        for parent in self.jobs.values():
            if parent.child == job.id and parent.awaits_child:
                self.deliver(parent, job)
        if reason == "deleted" or (state == "succeeded" and not job.keep):
            del self.jobs[job.id]

    def cancel(self, job, reason="cancelled"):
        if job.final or job.stop in (reason, "deleted"):
            return False
        if job.state == "running":
            job.stop = reason
        else:
            self.finish(job, "cancelled", reason)
        return True

    def delete(self, job):
        return bool(self.jobs.pop(job.id)) if job.final else self.cancel(job, "deleted")

    def retry(self, job):
        if job.state not in ("failed", "cancelled") or self.twin(job.unique):
            return False
        job.state, job.reason, job.failures, job.recoveries = "due", None, 0, 0
        job.awaits_signal = False
        if job.child_ended != "succeeded":
            job.child_ended = None
        return True

    def call_child(self, parent, child):
        """After a retry of the parent, the child that it had before goes on."""
        parent.child, parent.awaits_child = child.id, True
        self.retry(child)
        if child.stop == "parent_ended":
            child.stop = None
        if child.final:
            self.deliver(parent, child)

    def deliver(self, parent, child):
        parent.child_ended, parent.awaits_child, parent.woken = child.state, False, True
        if parent.state == "waiting":
            parent.state = "due"

    def cancel_orphans(self):
        while self.orphans:
            if child := self.jobs.get(self.orphans.pop()):
                self.cancel(child, "parent_ended")

    def signal(self, job):
        job.signalled = job.woken = True
        if job.state == "waiting" and job.awaits_signal:
            job.state = "due"
