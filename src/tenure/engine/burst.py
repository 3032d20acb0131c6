"""When a burst or a tick is over."""

import time
from collections.abc import Callable

from tenure.engine.budget import Budget
from tenure.engine.dispatch import Dispatch
from tenure.engine.ledger import Ledger
from tenure.engine.upkeep import Upkeep

_UPKEEP_TIME = 2.0
"""How far past its budget a tick goes to finish its first round of upkeep."""


class Burst:
    def __init__(
        self, budget: Budget, ledger: Ledger, dispatch: Dispatch, upkeep: Upkeep, poke: Callable[[str], None]
    ) -> None:
        self.ran_dry = False
        """Whether it ended because nothing was due."""
        self._budget = budget
        self._ledger = ledger
        self._dispatch = dispatch
        self._upkeep = upkeep
        self._poke = poke
        self._quiet_since = time.monotonic()

    def is_over(self) -> bool:
        self.ran_dry = self._nothing_is_due()
        return self.ran_dry or self._budget_is_spent()

    def _nothing_is_due(self) -> bool:
        """True once a claim and each kind of upkeep have found nothing, since the last of them found any."""
        idle_since, upkeep = self._dispatch.idle_since, self._upkeep
        if idle_since is None or self._ledger.held:
            self._quiet_since = time.monotonic()
            if not self._ledger.held and not self._dispatch.busy and not self._budget.is_spent():
                self._dispatch.wake()  # after a long job, the next poll may be far off
            return False
        since = max(self._quiet_since, upkeep.last_change)
        behind = [duty for duty, at in upkeep.caught_up.items() if at < since]
        for duty in behind:
            self._poke(duty)
        return not behind and idle_since > upkeep.last_change

    def _budget_is_spent(self) -> bool:
        if time.monotonic() > self._budget.ends_at + _UPKEEP_TIME:
            return True
        with self._ledger.lock:  # a job that is turned away at its gate goes back into the budget
            spent = self._budget.is_spent() and not self._ledger.reserved and not self._dispatch.busy
        return spent and all(self._upkeep.caught_up.values())
