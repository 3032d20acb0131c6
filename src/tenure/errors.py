"""The errors that Tenure raises."""


class TenureError(Exception):
    """The base of every error below."""


class ConfigurationError(TenureError, ValueError):
    """A URL, option or declaration cannot be used. Nothing was stored."""


class InvalidValue(TenureError, TypeError, ValueError):
    """An argument or result would not come back as it was given. Nothing was stored."""


class SchemaError(TenureError):
    """The database's tables are missing, or are too new for this version of Tenure."""


class StoreError(TenureError):
    """The database could not be reached, or refused the request."""


class CommitInDoubt(StoreError):
    """The connection or the disk failed after a write was sent, so the write may have been committed."""


class Locked(StoreError):
    """Another connection has held the database's only write lock for too long. Nothing was written."""


class Conflict(StoreError):
    """Someone else changed what a transaction had read. None of it was written."""


class JobNotFound(TenureError, LookupError):
    """No job has this id: it never existed, is not committed yet, or was deleted."""

    def __init__(self, job_id: int) -> None:
        super().__init__(job_id)
        self.id = job_id

    def __str__(self) -> str:
        return f"There is no job {self.id}. It was deleted or purged, or its enqueue is not committed."


def why_ended(reason: str | None, error: str | None) -> str:
    """As in "(timeout): ...". The reason `permanent` already says what the error's class would."""
    if error and reason == "permanent":
        error = error.removeprefix("Permanent: ")
    return f"({reason}): {error}" if error else f"({reason})"


class JobEnded(TenureError):
    """A job ended without a result."""

    verb = "ended"

    def __init__(self, job_id: int, task: str, reason: str, error: str | None = None) -> None:
        super().__init__(job_id, task, reason, error)
        self.id = job_id
        self.task = task
        self.reason = reason
        self.error = error

    def __str__(self) -> str:
        return f"Job {self.id} ({self.task}) {self.verb} {why_ended(self.reason, self.error)}"


class JobFailed(JobEnded):
    """The job failed for good."""

    verb = "failed"


class JobCancelled(JobEnded):
    """The job was cancelled."""

    verb = "was cancelled"


class Stopped(TenureError):
    """Raised in a handler by `current().check()` once the attempt has been told to stop."""


class ScheduleNotFound(TenureError, LookupError):
    def __str__(self) -> str:
        return f"There is no schedule {self.args[0]!r}."


class RunInProgress(TenureError):
    """A schedule that skips overlaps was triggered while one of its runs is unfinished."""

    def __init__(self, schedule: str, job_id: int) -> None:
        super().__init__(schedule, job_id)
        self.schedule = schedule
        self.id = job_id

    def __str__(self) -> str:
        return f"A run of the schedule {self.schedule!r} is in progress (job {self.id}), so none was started."


class JobFinished(TenureError):
    """A signal was sent to a job that has already ended."""


class LeaseLost(Stopped):
    """This attempt no longer holds its job, so nothing was recorded. Let the transaction roll back."""

    def __str__(self) -> str:
        return f"This attempt has lost its lease on job {self.args[0]}, or has already completed it."


class StepFailed(TenureError):
    """A step of a workflow has failed for good. That is recorded, so a replay raises this again."""

    def __init__(self, step: str, error: str | None) -> None:
        Exception.__init__(self, step, error)
        self.step = step
        self.error = error

    def __str__(self) -> str:
        return f"The step {self.step!r} failed: {self.error}"


class WaitTimeout(StepFailed):
    """No signal came before the wait's timeout."""


class ChildEnded(JobEnded, StepFailed):
    def __init__(self, step: str, job_id: int, task: str, reason: str, error: str | None = None) -> None:
        Exception.__init__(self, step, job_id, task, reason, error)
        self.step, self.id, self.task, self.reason, self.error = step, job_id, task, reason, error


class ChildFailed(ChildEnded, JobFailed):
    """A workflow's child job has failed for good."""


class ChildCancelled(ChildEnded, JobCancelled):
    """A workflow's child job was cancelled."""


class EffectUnknown(TenureError):
    """An earlier `once` with this key may or may not have had its effect."""

    def __init__(self, key: str, why: str) -> None:
        super().__init__(key, why)
        self.key = key

    def __str__(self) -> str:
        return (
            f"It is not known whether the effect {self.key!r} happened: {self.args[1]}. "
            f"Find out, and to let it run again, use app.effects.forget({self.key!r})."
        )
