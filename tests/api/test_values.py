"""Arguments and results, through a real database and a worker."""

import dataclasses
import enum
import functools
import logging
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import msgspec
import pydantic
import pytest

from tenure import InvalidValue, JobFailed, Permanent, current


class Size(enum.Enum):
    LARGE = 2


@dataclasses.dataclass
class Line:
    price: Decimal


class Order(msgspec.Struct):
    lines: list[Line]


class User(pydantic.BaseModel):
    id: UUID
    name: str = "Ünï"


def test_typed_values_reach_the_handler_and_come_back(app, work):
    values = [
        Line(Decimal("1.10")), Order([Line(Decimal(2))]), User(id=UUID(int=7)), UUID(int=1), Size.LARGE,
        datetime(2030, 1, 2, 3, 4, 5, 6, UTC), Decimal("0.10"), b"\0\xff", 0.1, None,
    ]  # fmt: skip
    seen = {}

    def declare(kind):
        @app.task(name=kind.__name__)
        def same(value: kind) -> kind:
            seen[kind] = value
            return value

        return same

    jobs = [declare(type(value)).enqueue(value) for value in values]
    work()
    assert [repr(seen[type(value)]) for value in values] == list(map(repr, values))
    assert [job.result(0) for job in jobs] == [job.get().result for job in jobs] == values


def test_every_kind_of_parameter_is_rebuilt(app, work):
    @app.task
    def gather(first: UUID, /, second: int = 2, *rest: Decimal, flag: bool = False, **more: Size) -> str:
        return repr((first, second, rest, flag, more))

    calls = [((UUID(int=1),), {}), ((UUID(int=1), 3, Decimal(4)), {"flag": True, "self": Size.LARGE})]
    jobs = [gather.enqueue(*args, **kwargs) for args, kwargs in calls]
    work()
    assert [job.result(0) for job in jobs] == [gather(*args, **kwargs) for args, kwargs in calls]


def test_annotations_are_read_through_partials_and_wrapping_objects(app, work):
    def total(factor: int, price: Decimal) -> Decimal:
        return factor * price

    class Traced:
        def __init__(self, function):
            functools.update_wrapper(self, function)

        def __call__(self, *args, **kwargs):
            return self.__wrapped__(*args, **kwargs)

    jobs = [
        app.task(functools.partial(total, 2), name="double").enqueue(Decimal(3)),
        app.task(Traced(total)).enqueue(2, Decimal(3)),
    ]
    work()
    assert [job.result(0) for job in jobs] == [6, 6]


def test_awkward_values_come_back_exactly_and_can_be_searched_for(app, echo, work):
    values = [
        "\0",
        "\\u0000",
        "NULL",
        "null",
        "'\"\\{,}\n\t\x7f\u2028😀%s$1",
        2**53 + 1,
        2**64,
        -(2**200),
        5e-324,
    ]
    values += [{"k" * 10_000: 1, "\0": "\0"}, "x" * 1_000_000]
    jobs = app.enqueue_many(echo.using(meta={"m": value}).prepare(value) for value in values)
    work()
    for job, value in zip(jobs, values, strict=True):
        (found,) = app.jobs.list(arguments={"value": value})
        assert (found.id, found.arguments, found.meta) == (job.id, {"value": value}, {"m": value})
        assert job.result(0) == value


def test_unstorable_arguments_are_refused_by_name_and_nothing_is_stored(app, echo):
    loop = []
    loop.append(loop)
    for value in "\ud800", float("nan"), [float("inf")], "x" * 2**20, loop, object(), {1: 2}:
        with pytest.raises(InvalidValue, match="Argument 'value' of echo"):
            app.enqueue_many(echo.prepare(one) for one in (1, value))
    assert app.jobs.list() == []


def test_an_unstorable_result_fails_its_own_job_once(app, work):
    results = [float("nan"), "\ud800", "x" * 2**20, object(), "fine"]
    pick = app.task(lambda n: results[n], name="pick")
    *bad, good = app.enqueue_many(pick.prepare(n) for n in range(len(results)))
    work()
    assert good.result(0) == "fine"
    for job in bad:
        with pytest.raises(JobFailed, match="The result of pick"):
            job.result(0)
        assert job.get().attempt == 1


def test_any_text_in_an_error_a_log_or_progress_is_stored(app, echo, work, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [logging.NullHandler()])  # pytest could not report the text
    text = "nul \0 half \ud800 " + "x" * 100_000

    @app.task
    def fail():
        logging.getLogger("mine").warning(text)
        current().progress(2**64, 2**53 + 1, text)
        raise Permanent(text)

    job, neighbour = fail.enqueue(), echo.enqueue(1)
    work()
    found = job.get()
    for stored in found.error, found.attempts[0].logs[0].message, found.progress.message:
        assert "nul \\x00 half \\ud800 xx" in stored
        assert len(stored) < 5000
    assert (found.progress.total, neighbour.result(0)) == (2**53 + 1, 1)


def test_queued_arguments_survive_a_new_parameter_in_the_middle(app, other_app, work):
    job = app.task(lambda a, flag: None, name="f").enqueue(1, True)
    deployed = other_app()
    deployed.task(lambda a, site=None, flag=False: [a, site, flag], name="f")
    work(deployed)
    assert job.result(0) == [1, None, True]


def test_an_argument_that_is_gone_fails_clearly_and_can_be_retried(app, other_app, work):
    job = app.task(lambda a, flag: flag, name="f").enqueue(1, True)
    deployed = other_app()
    deployed.task(lambda a: None, name="f", retries=0)
    work(deployed)
    with pytest.raises(JobFailed, match=r"f\(a\) takes no argument 'flag'"):
        job.result(0)
    assert app.jobs.retry(job) == 1
    work()
    assert job.result(0) is True
