"""Jobs, laid out for people."""

from collections.abc import Callable, Sequence

from tenure.api.snapshot import Attempt, JobSnapshot
from tenure.api.steps import StepSnapshot, Waiting
from tenure.cli import output
from tenure.model.job import Progress, Reason, State
from tenure.model.times import describe

_LONGEST_CELL = 200
_MOST_STEPS = 50
_MOST_CHILDREN = 10

Fetch = Callable[[list[int]], list[JobSnapshot]]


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


def job_details(job: JobSnapshot, explanation: str, fetch: Fetch) -> None:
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
            "Concurrency key": job.concurrency_key,
            "Unique key": job.unique_key,
            "Schedule": job.schedule,
            "Slot": output.moment(job.scheduled_for),
            "Parent": job.parent,
            "Children": ", ".join(
                f"{job.children[state]:,} {state}" for state in State if state in job.children
            ),
            "Waits for": _cut(_waits(job)),
            "Failures": job.failures or None,
            "Recoveries": job.recoveries or None,
            "Enqueued": output.moment(job.created_at),
            "Due": output.moment(job.run_at),
            "Deadline": output.moment(job.deadline_at),
            "Finished": output.moment(job.finished_at),
        }
    )
    if job.steps:
        _steps(job.steps, fetch)
    for attempt in job.attempts:
        if attempt.outcome != "suspended" or attempt.logs:  # the steps say more about those
            _attempt(attempt)
    if job.audit:
        output.say()
        output.table(("WHEN", "WHO", "DID"), [(output.moment(r.at), r.actor, r.action) for r in job.audit])


def _waits(job: JobSnapshot) -> str:
    return "; ".join(map(_wait, job.waiting_for))


def _wait(wait: Waiting) -> str:
    what = {"signal": f"the signal {wait.signal!r}", "sleep": "a sleep", "retry": "a retry"}
    return f"{what.get(wait.kind, wait.kind)} at {wait.step!r}"


def _steps(steps: Sequence[StepSnapshot], fetch: Fetch) -> None:
    """Of many steps or children, those that did not succeed are shown before any other."""
    ranked = sorted(enumerate(steps), key=lambda pair: (pair[1].state == "succeeded", -pair[0]))
    shown = [step for _, step in sorted(ranked[:_MOST_STEPS], key=lambda pair: pair[0])]
    rows: list[tuple[object, ...]] = []
    for step in shown:
        took = step.finished_at and describe(max((step.finished_at - step.started_at).total_seconds(), 0))
        rows.append((step.name, step.kind, step.state, took or "", _cut(_step_detail(step))))
        children = fetch(step.jobs) if step.jobs else []
        children.sort(key=lambda job: (job.state is State.SUCCEEDED, job.state is not State.FAILED, job.id))
        more = len(children) - _MOST_CHILDREN
        for job in sorted(children[:_MOST_CHILDREN], key=lambda job: job.id):
            call, detail = f"{job.task}({_arguments(job)})", _detail(job)
            rows.append(
                (f"  └ job {job.id}", "", job.state, "", _cut(f"{call}: {detail}" if detail else call))
            )
        if more > 0:
            rows.append((f"  └ {more:,} more", "", "", "", ""))
    output.say()
    output.table(("STEP", "KIND", "STATE", "TOOK", "DETAIL"), rows, loose=["DETAIL"])
    if len(shown) < len(steps):
        output.say(f"{len(steps) - len(shown):,} earlier steps are left out. --json has them all.")
    for step in shown:
        if step.traceback and step.state != "succeeded":
            output.say(f"\nStep {step.name!r}: {step.state}", colour="red", bold=True)
            output.say(step.traceback.rstrip(), indent=2)


def _step_detail(step: StepSnapshot) -> str:
    if step.kind in ("children", "spawn"):
        return output.count(len(step.jobs)) + (f", {step.failures:,} unsuccessful" if step.failures else "")
    if step.state == "succeeded":
        return "" if step.value is None else output.compact(step.value)
    ends = f"ends {output.relative(step.until)}" if step.until and step.state == "waiting" else None
    again = f"next try {output.relative(step.until)}" if step.state == "retrying" else None
    return ", ".join(filter(None, [step.signal and f"for {step.signal!r}", ends, again, step.error]))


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
    if job.state is State.CANCELLED and job.reason != Reason.CANCELLED:
        return job.reason or ""
    return job.error or _waits(job)


def _progress(progress: Progress | None) -> str:
    if progress is None:
        return ""
    amount = f"{progress.done:,}" + ("" if progress.total is None else f" of {progress.total:,}")
    return f"{amount}: {progress.message}" if progress.message else amount


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"
