"""Typed values as JSON text. A value comes back equal, or is refused when it is encoded."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import msgspec

from tenure.errors import ConfigurationError, InvalidValue
from tenure.model.text import one_line, shown

LARGEST = 1024 * 1024
DEEPEST = 100

_SIMPLE = (int, str, bool, NoneType)
_SIZE_ADVICE = "and the size limit is 1 MiB. Store the data elsewhere and pass its id or path"
_ROOMS = (4096, 128 * 1024, 2 * LARGEST)


def _encode_other(value: Any) -> Any:
    if hasattr(value, "model_dump_json"):
        return msgspec.Raw(value.model_dump_json(by_alias=True, round_trip=True, warnings=False))
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"{type(value).__name__} objects cannot be stored as JSON")


def _decode_other(kind: Any, value: Any) -> Any:
    if hasattr(kind, "model_validate_json"):
        return kind.model_validate_json(msgspec.json.encode(value))
    if kind is object:
        return value
    if isinstance(kind, type) and issubclass(kind, PurePath):
        return kind(value)
    raise TypeError(f"{_label(kind)} objects cannot be rebuilt from JSON")


_encoder = msgspec.json.Encoder(enc_hook=_encode_other)
encode_json = _encoder.encode


def _encode_within_reason(value: Any) -> bytes:
    """A small value can hold one part many times over, and its JSON would then fill the memory."""
    for room in _ROOMS:
        if data := _encode_in(room, value):
            return data
    if not _encode_in(room, None):  # a msgspec that resizes the buffer even for a value that fits
        return encode_json(value)
    raise OverflowError(f"it would take over {room:,} bytes, {_SIZE_ADVICE}")


def _encode_in(room: int, value: Any) -> bytes | None:
    buffer = bytearray(room)
    try:
        with memoryview(buffer):  # a buffer that is being viewed cannot grow
            _encoder.encode_into(value, buffer)
    except BufferError:
        return None
    return bytes(buffer)


class Codec:
    """Stores and rebuilds values of one annotated type. `what` names them in errors."""

    def __init__(self, annotation: Any, what: str) -> None:
        self.what = what
        self._annotation = annotation
        # A value of exactly one of these types needs no trial decoding.
        members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else ()
        # In a union, text may belong to another member, such as a UUID or an Enum.
        members = (annotation, *members) if all(member in _SIMPLE for member in members) else (annotation,)
        self.exact = {kind for kind in _SIMPLE if kind in members or annotation is Any}
        try:
            self._decode: Callable[[Any], Any] = msgspec.json.Decoder(
                annotation, dec_hook=_decode_other
            ).decode
        except TypeError as error:
            self._decode = _pydantic_decoder(annotation, f"{what} is annotated {_label(annotation)}: {error}")

    def require_storable(self) -> None:
        """Refuse an annotation that no value could meet."""
        if kind := _foreign_class(self._annotation):
            raise ConfigurationError(
                f"{self.what} is annotated {_label(kind)}, which cannot be stored as JSON. "
                "Use an id, plain data, a dataclass, or a msgspec or pydantic model."
            )

    def encode(self, value: Any) -> bytes:
        exact = type(value) in self.exact
        try:
            data = encode_json(value) if exact else _encode_within_reason(value)
        except RecursionError:
            raise self._refusal(f"it contains itself, or is nested more than {DEEPEST} deep") from None
        except (TypeError, ValueError, OverflowError, msgspec.EncodeError) as error:
            raise self._refusal(one_line(error)) from None
        if len(data) > LARGEST:
            raise too_large(self.what, len(data))
        if not exact:
            self._check(value, data)
        return data

    def decode(self, data: bytes | str | msgspec.Raw) -> Any:
        try:
            return self._decode(data)
        except (ValueError, ArithmeticError, RecursionError, msgspec.DecodeError) as error:
            label = _label(self._annotation)
            raise InvalidValue(f"{self.what} is not a valid {label}: {one_line(error)}") from None

    def _check(self, value: Any, data: bytes) -> None:
        if data.count(b"[") + data.count(b"{") > DEEPEST and _too_deep(data):
            raise self._refusal(f"it is nested more than {DEEPEST} deep")
        try:
            back = self.decode(data)
        except InvalidValue:
            if not _has_nan(value):
                raise
            back = None
        try:
            if _same(value, back):
                return
        except ArithmeticError:
            pass  # a signalling NaN cannot even be compared
        if _has_nan(value):
            raise self._refusal("JSON has no NaN or infinity")
        raise self._refusal(
            f"this {type(value).__name__} would come back changed, as {shown(back)}. "
            "Annotate it with its exact type, or convert it first"
        )

    def _refusal(self, why: str) -> InvalidValue:
        return InvalidValue(f"{self.what} cannot be stored: {why}.")


def too_large(what: str, size: int) -> InvalidValue:
    return InvalidValue(f"{what} would take {size:,} bytes, {_SIZE_ADVICE}.")


def _pydantic_decoder(annotation: Any, problem: str) -> Callable[[Any], Any]:
    """msgspec cannot tell the members of a union of models apart, and pydantic can."""
    if not _mentions_model(annotation):
        raise ConfigurationError(problem)
    from pydantic import TypeAdapter

    validate = TypeAdapter(annotation).validate_json
    return lambda data: validate(data if isinstance(data, str) else bytes(data))


def _mentions_model(annotation: Any) -> bool:
    inner = getattr(annotation, "__args__", ())
    return hasattr(annotation, "model_validate_json") or any(map(_mentions_model, inner))


def _foreign_class(annotation: Any) -> type | None:
    if not isinstance(annotation, type):
        return next(filter(None, map(_foreign_class, getattr(annotation, "__args__", ()))), None)
    if annotation in (Any, object) or _mentions_model(annotation) or issubclass(annotation, PurePath):
        return None
    from msgspec.inspect import CustomType, type_info

    return annotation if isinstance(type_info(annotation), CustomType) else None


def _label(annotation: Any) -> str:
    return annotation.__name__ if isinstance(annotation, type) else str(annotation).replace("typing.", "")


def _too_deep(data: bytes) -> bool:
    try:
        level = [msgspec.json.decode(data)]
    except RecursionError:
        return True
    for _ in range(DEEPEST):
        level = [
            inner
            for outer in level
            if isinstance(outer, list | dict)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, list | dict)
        ]
    return bool(level)


def _parts(value: Any) -> Iterable[Any] | None:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, list | tuple):
        return value
    if hasattr(type(value), "__dataclass_fields__"):
        from dataclasses import fields

        return [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.astuple(value)
    return None


def _same(value: Any, back: Any) -> bool:
    """Equality, also for what `==` misjudges: classes without it, and times in a repeated hour."""
    if value == back:
        return True
    if type(value) is not type(back):
        return False
    if isinstance(value, datetime):
        return value.tzinfo is not None and value.astimezone(UTC) == back.astimezone(UTC)
    ours, theirs = list(_parts(value) or ()), list(_parts(back) or ())
    return _parts(value) is not None and len(ours) == len(theirs) and all(map(_same, ours, theirs))


def _has_nan(value: Any) -> bool:
    if isinstance(value, float):
        return not math.isfinite(value)
    return any(map(_has_nan, _parts(value) or ()))


def as_json_data(value: object, what: str) -> Any:
    """For a receiver whose annotations are not known here: a UUID becomes text, a dataclass a dict."""
    try:
        data = _encode_within_reason(value)
        if _has_nan(value):
            raise ValueError("JSON has no NaN or infinity")
        return msgspec.json.decode(data)
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        raise InvalidValue(f"{what} cannot be stored: {one_line(error)}.") from None
