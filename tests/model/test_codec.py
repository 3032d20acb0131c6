import dataclasses
import enum
import functools
import inspect
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenure import InvalidValue
from tenure.model.codec import DEEPEST, LARGEST, Codec
from tenure.model.signature import Signature, annotations_of
from tenure.model.text import storable


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: float | None


@dataclasses.dataclass
class Point3(Point):
    z: int


class Cat(pydantic.BaseModel):
    lives: int = pydantic.Field(9, alias="Lives")
    weight: float | None = None


class Kitten(Cat):
    age: int


class Dog(pydantic.BaseModel):
    tricks: list[str]


ANY_TEXT = st.text(st.characters() | st.sampled_from('\0\ud800\\"'))
PLAIN = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
MESSY = st.recursive(
    PLAIN | st.floats() | ANY_TEXT | st.binary() | st.decimals() | st.uuids() | st.builds(Point, st.floats()),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=4,
)
TYPES = [int, str, float, bytes, UUID, date, Colour, list[int], tuple[int, str], set[str], dict[int, bytes]]


def round_trip(annotation, value):
    codec = Codec(annotation, "x")
    return codec.decode(codec.encode(value))


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth - 1), [])


@settings(max_examples=150)
@given(st.sampled_from([Any, Any, Point, Decimal, float | None, str | None, *TYPES]), MESSY)
def test_a_value_comes_back_equal_or_is_refused_when_encoded(annotation, value):
    codec = Codec(annotation, "x")
    try:
        data = codec.encode(value)
    except InvalidValue:
        return
    assert codec.decode(data) == value
    assert b"\0" not in data


@given(st.recursive(PLAIN, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8))
def test_plain_data_is_never_refused(value):
    assert repr(round_trip(Any, value)) == repr(value)


@given(st.data(), st.sampled_from([kind for kind in TYPES if kind is not float]))
def test_a_value_of_its_annotated_type_is_never_refused(data, annotation):
    value = data.draw(st.from_type(annotation))
    assert round_trip(annotation, value) == value


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Cat, Cat()), (Cat, Cat(Lives=3)), (list[Cat | Dog], [Dog(tricks=["sit"]), Cat()]),
        (dict[str, Cat | None], {"a": Cat(), "b": None}), (timedelta, timedelta(days=-1, microseconds=1)),
        (PurePosixPath, PurePosixPath("a/b")), (Decimal, Decimal("1.10")), (Any, nested(DEEPEST)),
    ],
)  # fmt: skip
def test_rich_values_come_back_as_they_were(annotation, value):
    assert repr(round_trip(annotation, value)) == repr(value)


def test_a_time_in_a_repeated_hour_keeps_its_moment():
    second = datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
    assert round_trip(datetime, second) == datetime(2030, 10, 27, 1, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (int, "1"), (int, True), (int, 1.0), (str, None), (float, 2**53 + 1), (UUID, str(UUID(int=1))),
        (Any, (1, 2)), (Any, {1: 2}), (Any, object()), (Any, Point(1)), (Colour, "red"), (Literal["a"], "b"),
        (Point, Point3(1, 2)), (Point, Point(float("nan"))), (Cat, Kitten(age=1)),
        (Cat, Cat(weight=float("inf"))), (Decimal, Decimal("sNaN")), (Annotated[int, msgspec.Meta(gt=0)], 0),
        (Any, nested(DEEPEST + 1)), (Any, nested(100_000)), pytest.param(str, "x" * LARGEST, id="large"),
        pytest.param(int, 10**5000, id="long"),
    ],
)  # fmt: skip
def test_what_would_change_is_refused_by_name(annotation, value):
    with pytest.raises(InvalidValue, match=r"^Argument 'x' "):
        Codec(annotation, "Argument 'x'").encode(value)


def simple(a: int, b: str = "b", *, c: int | None = None): ...
def every_kind(a: int, /, b: str = "b", *rest: int, c: int = 0, **more: int): ...


SIGNATURES = {f: Signature(f, f.__name__, annotations_of(f)) for f in (simple, every_kind)}


def bound(function, args, kwargs):
    call = inspect.signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    return call.arguments


@settings(max_examples=150)
@given(
    st.sampled_from([simple, every_kind]),
    st.tuples(st.integers(), st.text(), st.integers(), st.integers()),
    st.integers(0, 4),
    st.fixed_dictionaries({}, optional={"b": st.text(), **dict.fromkeys(["a", "c", "rest"], st.integers())}),
)
def test_a_call_is_accepted_and_rebuilt_just_as_python_binds_it(function, values, count, kwargs):
    signature, args = SIGNATURES[function], values[:count]
    try:
        expected = bound(function, args, kwargs)
    except TypeError:
        with pytest.raises(InvalidValue, match=function.__name__):
            signature.encode_call(args, kwargs)
        return
    for _ in range(2):  # a shape that was seen before takes a quicker way
        assert bound(function, *signature.decode(signature.encode_call(args, kwargs))) == expected


@pytest.mark.parametrize("text", ["\ud800", "x" * LARGEST], ids=["surrogate", "large"])
def test_a_familiar_shape_of_call_is_still_checked(text):
    SIGNATURES[simple].encode_call((1, "fine"), {})
    with pytest.raises(InvalidValue, match="'b'"):
        SIGNATURES[simple].encode_call((1, text), {})


@given(ANY_TEXT, st.integers(2, 50))
def test_any_text_can_be_made_storable(text, limit):
    assert b"\0" not in storable(text, limit).encode()
