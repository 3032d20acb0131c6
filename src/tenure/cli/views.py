"""Jobs, laid out for people."""

from collections.abc import Sequence

from tenure.api.snapshot import Attempt, JobSnapshot
from tenure.cli import output
from tenure.model.job import Progress, State
from tenure.model.times import describe

_LONGEST_CELL = 200


def job_table(jobs: Sequence[JobSnapshot]) -> None:
    rows = [
        (
            job.id,
            job.state,
            job.task,
            job.queue,
            job.attempt,
            output.relative(job.finished_at or (job.state is State.RUNNING and job.started_at) or job.run_at),
            _cut(_arguments(job)),
            _cut(_detail(job)),
        )
        for job in jobs
    ]
    headings = "ID", "STATE", "TASK", "QUEUE", "RUNS", "WHEN", "ARGUMENTS", "DETAIL"
    output.table(headings, rows, loose=["ARGUMENTS", "DETAIL"])


def job_details(job: JobSnapshot, explanation: str) -> None:
    output.say(f"Job {job.id}: {job.state}", colour=output.colour_of(job.state), bold=True)
    output.say(output.plain(explanation) + "\n")
    output.fields(
        {
            "Task": job.task,
            "Arguments": _arguments(job),
            "Result": output.compact(job.result) if job.state is State.SUCCEEDED else None,
            "Error": job.error,
            "Reason": job.reason,
            "Progress": _progress(job.progress),
            "Queue": job.queue,
            "Priority": job.priority or None,
            "Tags": ", ".join(job.tags),
            "Meta": output.compact(job.meta) if job.meta else None,
            "Parent": job.parent,
            "Failures": job.failures or None,
            "Recoveries": job.recoveries or None,
            "Enqueued": output.moment(job.created_at),
            "Due": output.moment(job.run_at),
            "Deadline": output.moment(job.deadline_at),
            "Finished": output.moment(job.finished_at),
        }
    )
    for attempt in job.attempts:
        _attempt(attempt)


def _attempt(attempt: Attempt) -> None:
    started, finished = attempt.started_at, attempt.finished_at
    took = f" after {describe((finished - started).total_seconds())}" if started and finished else ""
    where = f" on {attempt.worker}" if attempt.worker else ""
    title = f"\nAttempt {attempt.number}: {attempt.outcome}{took}{where}"
    output.say(title, colour=output.colour_of(attempt.outcome), bold=True)
    for line in attempt.logs:
        output.say(f"{line.at.astimezone():%H:%M:%S} {line.level:<7} {line.message}", indent=2)
    if problem := attempt.traceback or attempt.error:
        output.say(problem.rstrip(), indent=2)


def _arguments(job: JobSnapshot) -> str:
    return ", ".join(f"{name}={output.compact(value)}" for name, value in job.arguments.items())


def _detail(job: JobSnapshot) -> str:
    if job.state is State.SUCCEEDED:
        return "" if job.result is None else output.compact(job.result)
    if job.state is State.RUNNING:
        return "cancelling" if job.cancelling else _progress(job.progress)
    return job.error or ""


def _progress(progress: Progress | None) -> str:
    if progress is None:
        return ""
    amount = f"{progress.done:,}" + ("" if progress.total is None else f" of {progress.total:,}")
    return f"{amount}: {progress.message}" if progress.message else amount


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"
