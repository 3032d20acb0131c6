"""Whether the work is getting done, and what is in its way."""

from msgspec import Struct

from tenure.api import census, ticks
from tenure.api.ticks import TickReport
from tenure.api.workers import WorkerSnapshot, live_workers
from tenure.model.job import State
from tenure.model.times import describe
from tenure.rules import schedules
from tenure.store.protocol import PAUSE, Count, Query, Store

PAST_DUE = 300.0
"""A job is past due once it has been due for this long without starting."""
TICK_GAP = 600.0
_MOST_STOPPED = 100


class Health(Struct, frozen=True):
    ok: bool
    problems: list[str]
    """One sentence each. `ok` means that there are none."""
    nodes: list[WorkerSnapshot]
    leaders: dict[str, str]
    """The name of each role's holder."""
    last_tick: TickReport | None
    paused: bool
    paused_queues: list[str]
    past_due: int
    """The number of jobs, outside paused queues. A long backlog is counted only up to a cap."""
    unserved_queues: list[str]
    unserved_tasks: list[str]
    stopped_schedules: list[str]
    """Those that were paused by their own failures, up to 100."""


def check(store: Store, queued: list[Count]) -> Health:
    now = store.now()
    nodes = live_workers(store, now)
    past_ticks = ticks.recent(store)
    # Ticks serve their queues as a worker would, so long as they keep coming.
    servers = [(node.queues, node.tasks) for node in nodes]
    servers += [
        (t.report.queues, t.tasks) for t in past_ticks if now - t.report.started_at.timestamp() < TICK_GAP
    ]
    paused = {record.name for record in store.records(PAUSE)}
    unserved_queues = sorted({count.queue for count in queued if not _tasks_served(servers, count)})
    unserved_tasks = sorted(
        {count.task for count in queued if count.task not in _tasks_served(servers, count)}
    )
    late = [] if "" in paused else [c for c in _late(store, queued, now - PAST_DUE) if c.queue not in paused]
    past_due = sum(count.jobs for count in late)

    problems = []
    if not servers:
        last = past_ticks and f"was {describe(now - past_ticks[-1].report.started_at.timestamp())} ago"
        problems.append(
            f"No worker is running, and the last tick {last}." if last else "No worker is running."
        )
    else:
        problems += [f"No worker serves the queue {name!r}, which has jobs." for name in unserved_queues]
        unknown = {count.task for count in queued if count.queue not in unserved_queues} & {*unserved_tasks}
        problems += [
            f"No worker of its queue knows the task {name!r}, which has jobs." for name in sorted(unknown)
        ]
    if late:
        wait = describe(now - min(count.oldest for count in late))
        problems.append(
            f"{past_due:,} {'job is' if past_due == 1 else 'jobs are'} past due, the oldest by {wait}."
        )
    for node in nodes:
        problems += [
            f"Job {job} is stuck on {node.name}: it was told to stop, and has not." for job in node.stuck
        ]
        problems += [f"The {loop} loop of {node.name} has stalled." for loop in node.stalled]
    stopped = schedules.stopped(store, _MOST_STOPPED)
    if len(stopped) == 1:
        problems.append(f"The schedule {stopped[0]!r} was stopped by its failures.")
    elif stopped:
        many = f"{len(stopped)}{' or more' * (len(stopped) == _MOST_STOPPED)}"
        problems.append(f"{many} schedules were stopped by their failures, such as {stopped[0]!r}.")
    problems += store.warnings()
    return Health(
        ok=not problems,
        problems=problems,
        nodes=nodes,
        leaders={role: node.name for node in nodes for role in node.roles},
        last_tick=past_ticks[-1].report if past_ticks else None,
        paused="" in paused,
        paused_queues=sorted(paused - {""}),
        past_due=past_due,
        unserved_queues=unserved_queues,
        unserved_tasks=unserved_tasks,
        stopped_schedules=stopped,
    )


def _late(store: Store, queued: list[Count], before: float) -> list[Count]:
    """Scheduled jobs are late too, if no worker is there to queue them."""
    late = [
        Count(job.state, job.queue, job.task, 1, job.run_at)
        for job in store.expiring([State.SCHEDULED], -PAST_DUE, 500)
    ]
    for queue in {count.queue for count in queued if count.oldest < before}:
        late += store.counts(Query(states=[State.QUEUED], queues=[queue], due_before=before), census.CAP)
    return [count for count in late if count.oldest < before]


def _tasks_served(servers: list[tuple[list[str] | None, list[str]]], count: Count) -> set[str]:
    return {task for queues, tasks in servers if queues is None or count.queue in queues for task in tasks}
