"""Entering `App(lifespan=...)`."""

import contextlib
import inspect
from typing import Any

from tenure.api.app import App


async def enter(app: App, stack: contextlib.AsyncExitStack) -> Any:
    """A lifespan takes the app or nothing. It is a generator or gives a context manager, sync or async."""
    lifespan = app.lifespan
    if lifespan is None:
        return None
    arguments = [app] if inspect.signature(lifespan).parameters else []
    if inspect.isasyncgenfunction(lifespan):
        lifespan = contextlib.asynccontextmanager(lifespan)
    elif inspect.isgeneratorfunction(lifespan):
        lifespan = contextlib.contextmanager(lifespan)
    manager = lifespan(*arguments)
    if isinstance(manager, contextlib.AbstractAsyncContextManager):
        return await stack.enter_async_context(manager)
    return stack.enter_context(manager)
