"""From calls to stored jobs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

from msgspec import structs

from tenure.api.handle import JobHandle
from tenure.api.options import META
from tenure.api.task import Call
from tenure.errors import ConfigurationError, InvalidValue, StoreError
from tenure.model.job import Template, read_spec, to_json
from tenure.model.text import shown
from tenure.rules import audit, expiry
from tenure.rules.backlog import BATCH
from tenure.rules.transact import transact, transact_each
from tenure.store.awaiting import carry
from tenure.store.protocol import Batch, Inserted
from tenure.store.waits import on_loop

if TYPE_CHECKING:
    from tenure.api.app import App

MOST_CALLS = 1_000_000
MOST_BYTES = 192 * 1024 * 1024
_TEMPLATE_BYTES = 400


class Enqueue:
    """One `enqueue_many`. It is put together on the caller's thread, and may be sent from another."""

    def __init__(self, app: App, calls: Iterable[Call[Any]], connection: object) -> None:
        self._app = app
        self._calls = list(islice(calls, MOST_CALLS + 1))
        self._batches: list[Batch] = []
        self.connection = connection
        template, hooked, size = None, bool(app.enqueue_hooks), 0
        for call in self._calls:
            if type(call) is not Call:
                raise ConfigurationError(f"Expected a call, made with task.prepare(...), not {shown(call)}.")
            if call.template is not template or hooked:
                template = call.template
                self._join(call.task.options.connection)
                self._batches.append(batch := Batch(with_meta(app, call), []))
                size += _TEMPLATE_BYTES + len(batch.template.spec_json)
            batch.args.append(call.args)
            size += len(call.args)
        if size > MOST_BYTES or len(self._calls) > MOST_CALLS:
            raise InvalidValue(f"One enqueue takes at most {MOST_CALLS:,} calls and 192 MiB. Split it up.")
        if self.connection is None and self._calls:
            self.connection = app.ambient_connection()

    def _join(self, connection: object) -> None:
        if connection is not None and connection is not self.connection:
            if self.connection is not None:
                raise ConfigurationError(
                    "These calls name different connections, so they cannot be all or none."
                )
            self.connection = connection

    def send(self) -> list[JobHandle[Any]]:
        if not self._calls:
            return []
        app = self._app
        handles = self._handles(app.store.insert(self._batches, self.connection))
        if self.connection is None and audit.actor.get() is not None:
            self._audit([handle.id for handle in handles if handle.created])
        if self.connection is None and self._supersedes:
            self._review([handle.id for handle in handles])
        return handles

    async def asend(self) -> list[JobHandle[Any]]:
        """A thread would cost a third of the time, so the loop does the waiting where the store allows."""
        only_inserts = self.connection is None and audit.actor.get() is None and not self._supersedes
        if self._calls and only_inserts and os.name == "posix":
            insert = getattr(self._app.store, "insert_without_blocking", None)
            if insert and (inserted := await on_loop(insert(self._batches))):
                return self._handles(inserted)
        return await carry(self.send, self.connection)

    @property
    def _supersedes(self) -> bool:
        return any(batch.template.review for batch in self._batches)

    def _handles(self, inserted: Inserted) -> list[JobHandle[Any]]:
        app, pairs = self._app, zip(self._calls, inserted.ids, strict=True)
        handles: list[JobHandle[Any]] = [
            JobHandle(app, call.task.declaration, id, True) for call, id in pairs
        ]
        for position in inserted.existing:
            handles[position].created = False
        return handles

    def _audit(self, ids: list[int]) -> None:
        """The jobs are stored, so if this fails, the enqueue must not seem to have."""
        with contextlib.suppress(StoreError):
            transact(self._app.store, lambda tx: audit.note(tx, ids, "enqueue"))

    def _review(self, ids: list[int]) -> None:
        """Supersede older jobs now. The jobs are stored, so if this fails, a worker does it instead."""
        with contextlib.suppress(StoreError):
            for start in range(0, len(ids), BATCH):
                transact_each(self._app.store, ids[start : start + BATCH], expiry.advance)


def with_meta(app: App, call: Call[Any]) -> Template:
    """The call's template, with what the app's `on_enqueue` functions add to its meta."""
    if not app.enqueue_hooks:
        return call.template
    spec = read_spec(call.template.spec_json)
    shown: Call[Any] = Call(call.task, call.template, call.args, spec.meta)
    for hook in app.enqueue_hooks:
        hook(shown)
    spec.meta = META.decode(META.encode(shown.meta))
    return structs.replace(call.template, spec_json=to_json(spec))
