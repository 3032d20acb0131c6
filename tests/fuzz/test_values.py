"""Arguments, as objects and as JSON text, are stored faithfully or refused in a sentence."""

import dataclasses
import enum
import subprocess
import sys
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Any
from uuid import UUID

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzz.inputs import EXTREMES, REFUSED, fuzz, made_of, nested, read
from tenure import App


@dataclasses.dataclass
class Tree:
    below: "Tree | None" = None


class Order(pydantic.BaseModel):
    price: Decimal = Decimal(0)
    extra: Any = None


class Size(enum.IntEnum):
    SMALL = 1


def task_of(annotation, **options):
    def work(x): ...

    work.__annotations__ = {"x": annotation}
    return App().task(**options)(work)


KINDS = [Any, int, float, str, bytes, Decimal, datetime, timedelta, UUID, PurePosixPath, Size, Tree, Order]
KINDS += [list[Any], set[Any], set[Decimal], dict[int, Any], dict[Decimal, int], list[Order | Tree]]
TASKS = {str(kind): task_of(kind, unique=True) for kind in KINDS}

LITERALS = st.sampled_from(
    [
        "null", "true", "1", "-0", "1.5", "1e308", "1e999", "1e-999", "1e999999999", "9" * 400, "9" * 5000,
        "NaN", '"1e999999999"', '"1e9999999999999999999"', '"sNaN"', '"NaN"', '"\\ud800"', '"\\u0000"',
        '""', '"AA=="', '"0001-01-01T00:00:00+23:59"', '"9999-12-31T23:59:59.9999999-23:59"',
        '"P999999999D"', '"P9999999999D"',
    ]
)  # fmt: skip
NAMES = st.sampled_from(['"below"', '"price"', '"extra"', '"1"', '"\\n"']) | LITERALS
JSON = st.recursive(
    LITERALS,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{','.join(items)}]")
        | st.builds("{{{}:{}}}".format, NAMES, inner)
    ),
    max_leaves=4,
)
DEEP_JSON = st.builds(
    lambda ends, depth: ends[0] * depth + "null" + ends[1] * depth,
    st.sampled_from([("[", "]"), ('{"below":', "}"), ('{"extra":', "}"), ("[", "")]),
    st.sampled_from([99, 101, 300, 900, 100_000]),
)


@fuzz
@given(st.sampled_from(sorted(TASKS)), JSON | JSON | DEEP_JSON | made_of([*'{}[]":,x1\\']), st.booleans())
def test_json_makes_a_call_that_reads_back_or_is_refused(kind, value, as_bytes):
    task, text = TASKS[kind], f'{{"x":{value}}}'
    call = read(task.prepare_json, text.encode(errors="surrogatepass") if as_bytes else text)
    if call is not REFUSED:
        assert task.prepare_json(call.args).template.unique_key == call.template.unique_key


def ring():
    tree = Tree()
    tree.below = tree
    return tree


def model_ring():
    order = Order()
    order.extra = [order]
    return order


VALUES = EXTREMES | {
    "ring": ring,
    "ring of models": model_ring,
    "deep tree": lambda: nested(400, lambda inner: Tree(inner or None)),
    "deep model": lambda: Order(extra=nested(5000)),
    "long key": lambda: {10**5000: 1},
    "long name": lambda: {"x" * 100_000: (1,)},
    "exponent in a model": lambda: Order(price=Decimal("1e999999999")),
    "exponents in a set": lambda: {Decimal("1e999999999"), Decimal("1e-999999999")},
}


@pytest.mark.parametrize("name", VALUES)
def test_an_extreme_argument_comes_back_equal_or_is_refused(name):
    value = VALUES[name]()
    for task in TASKS.values():
        if (call := read(task.prepare, value)) is not REFUSED:
            assert task.declaration.signature.decode(call.args) == ((), {"x": value})


MULTIPLYING = """
import dataclasses, resource, tenure

@dataclasses.dataclass
class Pair:
    left: object
    right: object

task = tenure.App().task(name="work")(lambda x: None)
lists = dicts = pairs = 0
for _ in range(60):
    lists, dicts, pairs = [lists, lists], {"a": dicts, "b": dicts}, Pair(pairs, pairs)
resource.setrlimit(resource.RLIMIT_DATA, (500_000_000, 500_000_000))
for value in lists, dicts, pairs, ["x" * 1_000_000] * 100_000:
    try:
        task.prepare(value)
    except tenure.InvalidValue as error:
        print(error)
"""


def test_a_small_value_whose_json_would_fill_the_memory_is_refused():
    """One part may be in a value many times over, as after loading YAML with aliases."""
    ran = subprocess.run([sys.executable, "-c", MULTIPLYING], capture_output=True, text=True, timeout=60)
    assert ran.stdout.count("the size limit is 1 MiB") == 4, ran.stderr
