"""Lets a busy worker go on from where its last claim ended.

A claimed job leaves a dead entry at the front of the index until the next vacuum, and a claim
from the front has to step over all of them. So in a long run of full claims, each starts where
the last one ended. What lands in front of that place (a higher priority, a recovered job, another
queue or task) is seen when the bookmark lapses, which is within some tens of milliseconds.
"""

import time

from tenure.store.protocol import Claim, Claimed

_STREAK = 500
"""Until this many jobs were claimed in a row, the order is exact."""
_SHORTEST_LIFE = 0.05
_LONGEST_LIFE = 1.0


class Bookmark:
    def __init__(self) -> None:
        self._streak = 0
        self._lapses_at = 0.0
        self._scope: object = None
        self._tasks: list[str] = []
        self._last: Claimed | None = None

    def place(self, claim: Claim) -> tuple[str, list[str], int, float, int] | None:
        last = self._last
        if (
            last
            and time.monotonic() < self._lapses_at
            and self._scope == (claim.worker, claim.tasks, claim.queues)
        ):
            return last.queue, self._tasks, -last.priority, last.run_at, last.id
        return None

    def move(self, claim: Claim, claimed: list[Claimed], tasks: list[str] | None, took: float) -> None:
        """`tasks` is set if the claim started from the front, and names those of the last queue."""
        self._streak = self._streak + len(claimed) if len(claimed) == claim.limit else 0
        self._last = claimed[-1] if self._streak >= _STREAK else None
        if tasks is not None:
            self._scope, self._tasks = (claim.worker, claim.tasks, claim.queues), tasks
            # Starting from the front may take a tenth of the time at most.
            self._lapses_at = time.monotonic() + min(max(_SHORTEST_LIFE, 10 * took), _LONGEST_LIFE)
