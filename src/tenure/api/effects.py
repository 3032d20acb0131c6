"""`app.effects`: the keys of `current().once`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tenure.model import keys
from tenure.rules import effects
from tenure.rules.transact import transact
from tenure.threads import to_async

if TYPE_CHECKING:
    from tenure.api.app import App


class Effects:
    def __init__(self, app: App) -> None:
        self._app = app

    def forget(self, key: str) -> bool:
        """Let the next `once` with this key run its function again. Returns whether the key was known."""
        return transact(self._app.store, lambda tx: effects.forget(tx, keys.short(str(key))))

    aforget = to_async(forget)
