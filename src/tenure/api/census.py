"""Counts that take the same short time however many jobs there are, because they stop at a cap."""

from collections import defaultdict

from tenure.model.job import State
from tenure.store.protocol import Count, Query, Store

CAP = 10_000
_MOST_QUEUES = 50
"""Of a backlog past the cap, this many queues are counted on their own."""


def queued(store: Store) -> list[Count]:
    """Each queue is counted up to the cap. Every queue and task that has a queued job appears."""
    counts = store.counts(Query(states=[State.QUEUED]), CAP)
    if sum(count.jobs for count in counts) < CAP:
        return counts
    tasks = defaultdict(list)
    for queue, task in store.lanes():
        tasks[queue].append(task)
    for queue in list(tasks)[:_MOST_QUEUES] if len(tasks) > 1 else ():
        counts = [count for count in counts if count.queue != queue]
        counts += store.counts(Query(states=[State.QUEUED], queues=[queue]), CAP)
    seen, now = {(count.queue, count.task) for count in counts}, store.now()
    unseen = [(queue, task) for queue in tasks for task in tasks[queue] if (queue, task) not in seen]
    return counts + [Count(State.QUEUED, queue, task, 0, now) for queue, task in unseen]


def others(store: Store) -> list[Count]:
    """Each state but `queued` is counted up to the cap."""
    states = [state for state in State if state is not State.QUEUED]
    return [count for state in states for count in store.counts(Query(states=[state]), CAP)]


def capped(counts: list[Count], queue: str | None = None) -> list[State]:
    """The states in which a queue, or the whole store, may have more jobs than were counted."""
    totals: dict[tuple[State, str | None], int] = defaultdict(int)
    for count in counts:
        totals[count.state, count.queue if count.state is State.QUEUED else None] += count.jobs
    cut = {
        state
        for (state, its), total in totals.items()
        if total >= CAP and (its is None or queue in (its, None))
    }
    cut |= {count.state for count in counts if not count.jobs and queue in (count.queue, None)}
    return [state for state in State if state in cut]
