"""A named, typed message to a workflow."""

from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar, get_args

from tenure.errors import InvalidValue
from tenure.model import text
from tenure.model.codec import Codec

T = TypeVar("T")


class Signal(Generic[T]):
    """`REVIEW = Signal[Schema]("review")`. Without a type it carries plain JSON values."""

    declared: ClassVar[dict[str, list["Signal[Any]"]]] = {}
    """By name, so that a signal which arrives as JSON can be checked before it is sent."""

    def __init__(self, name: str) -> None:
        self.name = text.name(name, "signal")
        known = Signal.declared.setdefault(self.name, [])
        known[:] = [*known[-9:], self]  # a signal may be made anew in each call of a function

    @cached_property
    def codec(self) -> Codec:
        (annotation,) = get_args(getattr(self, "__orig_class__", None)) or (Any,)
        return Codec(annotation, f"The signal {self.name!r}")

    def __repr__(self) -> str:
        return f"Signal({self.name!r})"


def encode_signal(signal: Signal[Any] | str, value: object) -> tuple[str, bytes]:
    if isinstance(signal, Signal):
        return signal.name, signal.codec.encode(value)
    name = text.name(signal, "signal")
    data = Codec(Any, f"The signal {name!r}").encode(value)
    refusals = []
    for declared in Signal.declared.get(name, []):
        try:
            declared.codec.decode(data)
        except InvalidValue as refusal:
            refusals.append(refusal)
    if refusals and len(refusals) == len(Signal.declared[name]):
        raise refusals[-1]
    return name, data
