import json

import pytest

TASKS = """
    import datetime, decimal, enum, logging
    from dataclasses import dataclass

    class Size(enum.Enum):
        SMALL = "small"

    @dataclass
    class Point:
        x: int

    @app.task(name="shop.add")
    def add(a: int, b: int = 0) -> int:
        return a + b

    @app.task(name="shop.refuse", queue="mail")
    def refuse(text: str) -> None:
        logging.info("saw %s", text)
        raise Permanent(text)

    @app.task(name="shop.typed")
    def typed(code: str, on: bool, day: datetime.date, size: Size, price: decimal.Decimal, point: Point,
              note: str | None, *rest: int, **more) -> str:
        return repr((code, on, day.year, size.name, str(price), point.x, note, rest, more))

    @app.task(name="shop.hold")
    def hold() -> None:
        emit("holding")
        events.wait("go", timeout=60)
"""


@pytest.fixture
def tasks(project):
    return project.module(TASKS)


@pytest.fixture
def ok(project):
    """Run a command that must succeed, and return its output, parsed if it was asked for as JSON."""

    def ok(*arguments, **options):
        done = project.cli(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return ok


@pytest.fixture
def refused(project):
    """Run a command that must fail with a message and nothing else, and return the message."""

    def refused(*arguments, status=2, **options):
        done = project.cli(*arguments, **options)
        assert (done.returncode, done.stdout) == (status, ""), done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr

    return refused
