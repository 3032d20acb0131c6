"""Keys: how a call gets one, and when a concurrency key has room."""

import hashlib
import inspect
import re
import string
from collections.abc import Callable, Collection, Mapping
from typing import Any

from msgspec import Struct

from tenure.errors import ConfigurationError, InvalidValue
from tenure.model.text import LONGEST_NAME, one_line, shown, storable

KeyRule = str | Callable[..., object]
"""A format string over the arguments, or a function of them."""

Maker = Callable[[Mapping[str, Any]], str | None]

_NO_TEXT = object.__str__, object.__repr__
_WIDE = re.compile(r"\d{4}")


class Line(Struct, array_like=True, frozen=True):
    """Blocked jobs that are all alike: if the first cannot start, none can.

    They are apart by queue and task, so a waiter that no worker will take holds up no other.
    """

    queue: str
    task: str
    limit: int
    period: float = 0.0

    def name(self, kind: str, key: str) -> str:
        parts = f"{kind}\n{key}\n{self.queue}\n{self.task}\n{self.limit}\n{self.period}"
        return hashlib.blake2b(parts.encode(), digest_size=16).hexdigest()


class Holders(Struct, omit_defaults=True):
    """The record of a concurrency key. It exists only while the key is held or waited for."""

    limits: dict[int, int] = {}
    """Each holder's id, and its own limit."""
    lines: list[Line] = []
    ordered: bool = False
    """Ordered jobs wait too. They need no line, as the oldest goes first."""

    def room(self, limit: int) -> int:
        """How many jobs with this limit may start: their own must be met, and no holder's broken."""
        return max(min([limit, *self.limits.values()]) - len(self.limits), 0)


def maker(rule: KeyRule, what: str, parameters: Collection[str]) -> Maker:
    """Check a rule against a task's parameters, and return what makes its keys from all the arguments."""
    make = _formatter(rule, what, parameters) if isinstance(rule, str) else _caller(rule, what, parameters)

    def key(arguments: Mapping[str, Any]) -> str | None:
        try:
            made = make(arguments)
        except Exception as error:
            raise InvalidValue(
                f"{what} could not be made: {type(error).__name__}: {one_line(error)}"
            ) from error
        kind: Any = type(made)
        if isinstance(made, set | frozenset) or (kind.__str__, kind.__repr__) == _NO_TEXT:
            raise InvalidValue(
                f"The {what} function returned a {kind.__name__}, whose text differs from one process "
                "to the next. Return text, a number or a tuple of those."
            )
        return None if made is None else short(str(made))

    return key


def fields(template: str) -> set[str]:
    """The arguments that a format string uses."""
    found = set()
    for _, field, spec, conversion in string.Formatter().parse(template):
        if field is not None:
            string.Formatter().convert_field("", conversion)
            found |= {re.split(r"[.\[]", field)[0], *fields(spec or "")}
    return found


def _formatter(
    template: str, what: str, parameters: Collection[str]
) -> Callable[[Mapping[str, Any]], object]:
    try:
        unknown = sorted(fields(template) - set(parameters))
    except (ValueError, RecursionError) as error:
        raise ConfigurationError(
            f"{what}={shown(template)} is not a format string: {one_line(error)}."
        ) from None
    if unknown:
        raise ConfigurationError(
            f"{what}={shown(template)} uses {{{one_line(unknown[0], 80)}}}, which is not an argument "
            f"of the task. Its arguments are: {', '.join(parameters) or 'none'}."
        )
    specs = [spec for _, _, spec, _ in string.Formatter().parse(template) if spec]
    if any(map(_WIDE.search, specs)):
        raise ConfigurationError(f"{what}={shown(template)} pads a field to 1,000 characters or more.")
    if any("{" in spec for spec in specs):
        return lambda arguments: _NarrowFormatter().vformat(template, (), arguments)
    return template.format_map


class _NarrowFormatter(string.Formatter):
    """For a template whose widths come from the arguments."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if _WIDE.search(format_spec):
            raise ValueError("it pads a field to 1,000 characters or more")
        return format(value, format_spec)


def _caller(
    function: Callable[..., object], what: str, parameters: Collection[str]
) -> Callable[[Mapping[str, Any]], object]:
    """A function gets the arguments that it names; or, if it has other names for them, all in order."""
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise ConfigurationError(f"The {what} function must be a plain `def` that returns the key.")
    try:
        own = inspect.signature(function).parameters
    except ValueError:  # a built-in, such as `str`
        return lambda arguments: function(*arguments.values())
    if any(one.kind is one.VAR_KEYWORD for one in own.values()):
        return lambda arguments: function(**arguments)
    wanted = [name for name, one in own.items() if name in parameters or one.default is one.empty]
    if set(wanted) <= set(parameters):
        placed = [name for name in wanted if own[name].kind is inspect.Parameter.POSITIONAL_ONLY]
        return lambda arguments: function(
            *(arguments[name] for name in placed),
            **{name: arguments[name] for name in wanted if name not in placed},
        )
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        raise ConfigurationError(
            f"The {what} function takes ({', '.join(own)}), but the task's arguments are "
            f"({', '.join(parameters)}). It must name some of them, or take them all."
        ) from None
    return lambda arguments: function(*arguments.values())


def short(key: str) -> str:
    """A key that every store can index. Two keys that differ still do."""
    if key and len(key) <= LONGEST_NAME and key.isprintable():
        return key
    digest = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
    return f"{storable(repr(key[:40]), 80)}#{digest}"
