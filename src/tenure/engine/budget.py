"""How much a tick may take on. A worker's budget has no bounds."""

import math
import time
from collections.abc import Mapping

from msgspec import Struct, structs

from tenure.model.job import read_spec
from tenure.store.protocol import Claim, Claimed

_AFTER_THE_KILL = 1.0


class Budget(Struct):
    """Its times are on this process's monotonic clock."""

    ends_at: float = math.inf
    jobs: float = math.inf
    """How many more may start."""
    killed_at: float | None = None
    """When the platform ends this process without warning. There is then no heartbeat."""
    timeouts: Mapping[str, float | None] = {}
    """Each task's declared timeout."""

    def is_spent(self) -> bool:
        return self.jobs <= 0 or time.monotonic() >= self.ends_at

    def lease(self, usual: float) -> float:
        return (
            usual if self.killed_at is None else max(self.killed_at - time.monotonic(), 0) + _AFTER_THE_KILL
        )

    def shape(self, claim: Claim, limit: int) -> Claim:
        if self.killed_at is None:
            return structs.replace(claim, limit=limit)
        tasks = [task for task in claim.tasks if self._has_time_for(self.timeouts[task])]
        return structs.replace(claim, limit=limit, tasks=tasks, lease=self.lease(claim.lease))

    def fits(self, job: Claimed) -> bool:
        """A call may have a timeout of its own, which only its claim reveals."""
        return self._has_time_for(read_spec(job.spec_json).timeout)

    def _has_time_for(self, timeout: float | None) -> bool:
        return self.killed_at is None or time.monotonic() + (timeout or 0) <= self.killed_at
