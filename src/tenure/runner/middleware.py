"""Entering the middleware of an attempt or of a step."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext

_NOTHING = nullcontext()


def around(
    middlewares: Sequence[Callable[..., AbstractContextManager[None]]], *arguments: object
) -> AbstractContextManager[object]:
    """The first is the outermost."""
    if not middlewares:
        return _NOTHING
    with ExitStack() as stack:
        for middleware in middlewares:
            stack.enter_context(middleware(*arguments))
        return stack.pop_all()
