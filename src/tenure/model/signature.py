"""A function's arguments, stored by name as one JSON object."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from tenure.errors import InvalidValue
from tenure.model.codec import LARGEST, Codec, encode_json, too_large
from tenure.model.text import one_line, shown

_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_Kind = inspect.Parameter


def annotations_of(function: Callable[..., Any], scope: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Resolve a function's annotations. Raises NameError for a name that is not defined yet."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return annotations_of(function.func, scope)
    target = function if inspect.isroutine(function) else type(function).__call__
    return typing.get_type_hints(target, localns=scope, include_extras=True)


class Signature:
    """Checks and encodes calls of one function. `skip` leading parameters are not the caller's."""

    def __init__(
        self, function: Callable[..., Any], name: str, hints: Mapping[str, Any], skip: int = 0
    ) -> None:
        parameters = list(inspect.signature(function).parameters.values())[skip:]
        self._name = name
        self._signature = inspect.Signature(parameters)
        self._codecs = {
            p.name: Codec(_collected(p, hints.get(p.name, Any)), f"Argument {p.name!r} of {name}")
            for p in parameters
        }
        self._labels = {p.name: msgspec.json.encode(p.name) + b":" for p in parameters}
        self._positional = [p.name for p in parameters if p.kind is _Kind.POSITIONAL_OR_KEYWORD]
        self._required = {
            p.name
            for p in parameters
            if p.default is p.empty and p.kind not in (_Kind.VAR_POSITIONAL, _Kind.VAR_KEYWORD)
        }
        self._by_keyword = all(
            p.kind in (_Kind.POSITIONAL_OR_KEYWORD, _Kind.KEYWORD_ONLY) for p in parameters
        )
        self._proven: set[tuple[object, ...]] = set()
        """The types and keywords of calls that fitted and needed no trial decoding."""
        self.names = list(self._codecs)
        returns = hints.get("return", Any)
        self.result = Codec(
            None if returns in (typing.NoReturn, typing.Never) else returns, f"The result of {name}"
        )
        for codec in (self.result, *(self._codecs[required] for required in self._required)):
            codec.require_storable()

    def encode_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        shape: tuple[object, ...] = tuple(map(type, args))
        if kwargs:
            shape += (*map(type, kwargs.values()), *kwargs)
        if shape in self._proven:
            try:
                data = encode_json(dict(zip(self._positional, args), **kwargs))  # noqa: B905
                if len(data) <= LARGEST:
                    return data.decode()
            except ValueError:
                pass  # the long way names the argument
        named = self.bind(args, kwargs)
        text = self.encode(named)
        if self._by_keyword and all(type(value) in self._codecs[k].exact for k, value in named.items()):
            self._proven.add(shape)
        return text

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Name the arguments of a call. Defaults are left out, so they may change with a deploy."""
        # `inspect` takes several times as long, so it is asked only about unusual or wrong calls.
        named = dict(zip(self._positional, args, strict=False), **kwargs)
        if self._by_keyword and len(named) == len(args) + len(kwargs) and self._fits(named):
            return named
        try:
            return self._signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise InvalidValue(f"{self._name}({', '.join(self.names)}): {one_line(error)}.") from None

    def with_defaults(self, named: dict[str, Any]) -> dict[str, Any]:
        bound = inspect.BoundArguments(self._signature, named)
        bound.apply_defaults()
        return bound.arguments

    def encode(self, named: Mapping[str, Any]) -> str:
        data = b"{%b}" % b",".join([self._labels[k] + self._codecs[k].encode(v) for k, v in named.items()])
        if len(data) > LARGEST:
            raise too_large(f"The arguments of {self._name}", len(data))
        return data.decode()

    def decode(self, text: str | bytes) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Rebuild the positional and keyword arguments of a stored call."""
        stored = _split(text)
        if not self._fits(stored):
            problems = [f"takes no argument {shown(k)}" for k in stored if k not in self._codecs]
            problems += [f"needs the argument {k!r}" for k in sorted(self._required - stored.keys())]
            raise InvalidValue(f"{self._name}({', '.join(self.names)}) {one_line(' and '.join(problems))}.")
        named = {k: self._codecs[k].decode(v) for k, v in stored.items()}
        if self._by_keyword:
            return (), named
        bound = inspect.BoundArguments(self._signature, self.with_defaults(named))
        return bound.args, bound.kwargs

    def _fits(self, named: Mapping[str, Any]) -> bool:
        return self._required <= named.keys() <= self._codecs.keys()


def _collected(parameter: inspect.Parameter, annotation: Any) -> Any:
    if parameter.kind is _Kind.VAR_POSITIONAL:
        return tuple[annotation, ...]
    if parameter.kind is _Kind.VAR_KEYWORD:
        return dict[str, annotation]
    return annotation
