"""`current().once` and `current().complete`, as a running attempt does them."""

from __future__ import annotations

import asyncio
import time
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any

from tenure.api.context import Errors
from tenure.errors import ConfigurationError, LeaseLost
from tenure.model import keys
from tenure.model.text import shown
from tenure.rules import effects, receipts
from tenure.rules.transact import transact
from tenure.runner.failures import error_text
from tenure.runner.program import Invoke, NotBegun, Program, persistently, result_codec
from tenure.store.protocol import Entry

if TYPE_CHECKING:
    from tenure.runner.current import Current

_POLL = 0.05

_inside: ContextVar[tuple[str, ...]] = ContextVar("tenure_effects", default=())
"""The calls of `once` that this code runs within."""


def once(
    current: Current,
    key: str,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    harmless: Errors,
    *,
    blocking: bool,
) -> Program[Any]:
    if not isinstance(key, str) or not key:
        raise ConfigurationError(f"The key of once() must be text, not {shown(key)}.")
    kinds = harmless if isinstance(harmless, tuple) else (harmless,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
        raise ConfigurationError(
            f"harmless={shown(harmless)} must be an exception class, or a tuple of them."
        )
    store, key, codec = current.runner.app.store, keys.short(key), result_codec(function)
    mine = effects.Effect((current.job.id, current.job.token), uuid.uuid4().hex)
    while True:
        current.check()
        effect = yield persistently(current, transact, store, partial(effects.begin, key=key, mine=mine))
        if effect.value is not None:
            return codec.decode(effect.value)
        if effect.call == mine.call:
            break
        if effect.call in _inside.get():
            raise ConfigurationError(f"The function of the effect {key!r} calls once() with that same key.")
        if blocking and asyncio._get_running_loop() and current.runner.runs_on_loop(effect.lease):
            raise ConfigurationError(
                f"once() would block the event loop that is running the effect {key!r}. "
                "In an async handler, use `await current().aonce(...)`."
            )
        yield Invoke(time.sleep if blocking else asyncio.sleep, (_POLL,))  # a live attempt is doing it now

    def end(*, happened: bool) -> Invoke:
        return persistently(
            current, transact, store, partial(effects.end, key=key, mine=mine, happened=happened)
        )

    inside = _inside.set((*_inside.get(), mine.call))
    try:
        value = yield Invoke(function, args)
    except BaseException as error:
        mine.error = error_text(error)
        yield end(happened=not isinstance(error, (NotBegun, *kinds)))
        raise
    finally:
        _inside.reset(inside)
    try:
        mine.value = codec.encode(value).decode()
    except Exception as refusal:
        mine.error = error_text(refusal)
        raise
    finally:
        yield end(happened=True)
    return codec.decode(mine.value)


def complete(current: Current, value: object, connection: object) -> tuple[Callable[[], None], object]:
    """The write, and the connection that it goes through."""
    app, job = current.runner.app, current.job
    if connection is None:
        connection = app.ambient_connection()
    if connection is None:
        raise ConfigurationError("complete() needs connection=, the handler's own transaction.")
    result = app.result_codec(job.task).encode(value).decode()

    def write() -> None:
        current.completed = True
        if not app.store.append(
            [(job.token, Entry(job.id, receipts.entry_name(job.attempt), result))], connection
        )[0]:
            raise LeaseLost(job.id)

    return write, connection
