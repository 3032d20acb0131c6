"""Checking in, holding roles, and knowing whether the database has been there all along."""

import logging
import time
from collections.abc import Callable

from tenure.engine.settings import LEASE, Settings
from tenure.rules import presence
from tenure.rules.transact import transact
from tenure.rules.transaction import Transaction
from tenure.store.protocol import Store

log = logging.getLogger("tenure")

_TICK_GRACE = 0.75
_SLOW_WRITE = 0.3
_TIME_TO_RENEW = 0.5
"""After a slow write. Other workers may have far shorter leases than this one, and were held up too."""


class Leadership:
    def __init__(self, store: Store, settings: Settings, describe: Callable[[], presence.Node]) -> None:
        self._store = store
        self._settings = settings
        self._describe = describe
        roles = () if settings.tick else presence.ROLES
        self._wanted = [role for role in roles if settings.scheduling or role != presence.SCHEDULER]
        self._fences: dict[str, int] = {}
        self._leads_until = 0.0
        self.interval = min(settings.sweep_interval, settings.leader_lease / 3, 1.0)
        self._grace = _TICK_GRACE if settings.tick else max(min(settings.lease, LEASE) / 3, 0.5)
        self._written_at = self._steady_since = self._slow_at = -1e9
        self._writing_since: float | None = None

    def leads(self, role: str) -> bool:
        return role in self._fences and time.monotonic() < self._leads_until

    def in_touch(self) -> bool:
        """Whether its latest check-in was written, and not long ago."""
        return time.monotonic() - self._written_at <= self.interval + self._grace

    def steady(self) -> bool:
        """Whether this node could write, without a gap, for long enough that every live worker has renewed.

        A lease that ran out during an outage or a long write lock says nothing about its worker.
        """
        now = time.monotonic()
        if now - (self._writing_since or now) > _SLOW_WRITE or now - self._slow_at < _TIME_TO_RENEW:
            return False
        return (
            now - self._written_at <= self.interval + self._grace and now - self._steady_since >= self._grace
        )

    def check_in(self) -> float:
        started, node, lease = time.monotonic(), self._describe(), self._settings.leader_lease

        def rule(tx: Transaction) -> dict[str, int]:
            if not self._wanted:
                presence.check_out(tx, node.id)
            return presence.check_in(tx, node, self._wanted, self._fences, lease)

        self._writing_since = started
        try:
            fences = transact(self._store, rule)
        except BaseException:
            self._written_at = -1e9
            raise
        now = time.monotonic()
        if now - started > _SLOW_WRITE:
            self._slow_at = now
        self._writing_since = None
        if now - self._written_at > self.interval + self._grace:
            self._steady_since = now
        for role in fences.keys() - self._fences.keys():
            log.debug("This worker is now the %s, with fence %d.", role, fences[role])
        self._fences, self._leads_until, self._written_at = fences, started + lease, now
        return self.interval

    def resign(self) -> None:
        """The next check-in releases the roles, and keeps the node in the registry."""
        self._wanted, self._fences = [], {}

    def check_out(self) -> None:
        self._fences = {}
        transact(self._store, lambda tx: presence.check_out(tx, self._describe().id))
