"""The order in which a claim visits queues and tasks, for backends that claim in several steps."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from tenure.store.protocol import Claim


def lanes(
    claim: Claim,
    paused: Collection[str],
    next_queue: Callable[[str], str | None],
    next_task: Callable[[str, str], str | None],
) -> Iterator[tuple[str, list[str]]]:
    """Each queue that the claim may take from, in turn, with its known tasks that have queued jobs.

    `next_queue(after)` and `next_task(queue, after)` give the next name that has a queued job, each in
    one step down an index. So a paused queue or an unknown task costs the same however long it is.
    """
    if "" in paused:
        return
    for queue in _in_turn(claim, next_queue):
        if queue not in paused:
            tasks = [task for task in _walk(partial(next_task, queue), "") if task in claim.tasks]
            if tasks:
                yield queue, tasks


def all_lanes(
    next_queue: Callable[[str], str | None], next_task: Callable[[str, str], str | None]
) -> Iterator[tuple[str, str]]:
    return ((queue, task) for queue in _walk(next_queue, "") for task in _walk(partial(next_task, queue), ""))


def _in_turn(claim: Claim, next_queue: Callable[[str], str | None]) -> Iterator[str]:
    if claim.queues is not None:
        yield from sorted(claim.queues, key=lambda queue: (queue <= claim.after, queue))
        return
    yield from _walk(next_queue, claim.after)
    for queue in _walk(next_queue, ""):
        if queue > claim.after:
            return
        yield queue


def _walk(following: Callable[[str], str | None], after: str) -> Iterator[str]:
    while (name := following(after)) is not None:
        yield name
        after = name
