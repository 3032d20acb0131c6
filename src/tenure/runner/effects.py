"""`current().once` and `current().complete`, as a running attempt does them."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from tenure.api.context import Errors
from tenure.errors import ConfigurationError, LeaseLost
from tenure.model import keys
from tenure.rules import effects, receipts
from tenure.rules.transact import transact
from tenure.runner.failures import error_text
from tenure.runner.program import Invoke, Program, persistently, result_codec
from tenure.store.protocol import Entry

if TYPE_CHECKING:
    from tenure.runner.execution import Execution

_POLL = 0.05


def once(
    execution: Execution, key: str, function: Callable[..., Any], args: tuple[Any, ...], harmless: Errors
) -> Program[Any]:
    if not isinstance(key, str) or not key:
        raise ConfigurationError(f"The key of once() must be text, not {key!r:.60}.")
    store, key, codec = execution.runner.app.store, keys.short(key), result_codec(function)
    mine = effects.Effect((execution.job.id, execution.job.token), uuid.uuid4().hex)
    while True:
        execution.check()
        effect = yield persistently(execution, transact, store, partial(effects.begin, key=key, mine=mine))
        if effect.value is not None:
            return codec.decode(effect.value)
        if effect.call == mine.call:
            break
        yield Invoke(time.sleep, (_POLL,))  # a live attempt is doing it now

    def end(*, happened: bool) -> Invoke:
        return persistently(
            execution, transact, store, partial(effects.end, key=key, mine=mine, happened=happened)
        )

    try:
        value = yield Invoke(function, args)
    except BaseException as error:
        mine.error = error_text(error)
        yield end(happened=not isinstance(error, harmless))
        raise
    try:
        mine.value = codec.encode(value).decode()
    except Exception as refusal:
        mine.error = error_text(refusal)
        raise
    finally:
        yield end(happened=True)
    return codec.decode(mine.value)


def complete(execution: Execution, value: object, connection: object) -> tuple[Callable[[], None], object]:
    """The write, and the connection that it goes through."""
    app, job = execution.runner.app, execution.job
    if connection is None and app.ambient_connection:
        connection = app.ambient_connection()
    if connection is None:
        raise ConfigurationError("complete() needs connection=, the handler's own transaction.")
    result = app.result_codec(job.task).encode(value).decode()

    def write() -> None:
        execution.completed = True
        if not app.store.append(
            [(job.token, Entry(job.id, receipts.entry_name(job.attempt), result))], connection
        )[0]:
            raise LeaseLost(job.id)

    return write, connection
