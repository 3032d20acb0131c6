"""Declaring apps and tasks. Mistakes show here, before any database is opened."""

import io
import subprocess
import sys
import textwrap
from datetime import datetime

import pytest

import tenure
from tenure import App, ConfigurationError, Exponential, InvalidValue
from tenure.api.loading import load_app


def python(folder, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def add(a: int, b: int = 0) -> int:
    return a + b


async def later(attempt, error): ...


def test_importing_tenure_loads_no_driver_cli_asyncio_or_web_library(tmp_path):
    loaded = {
        name.partition(".")[0] for name in python(tmp_path, "-c", "import tenure, sys; print(*sys.modules)")
    }
    heavy = "sqlite3 psycopg pymongo typer click rich asyncio uvloop starlette psutil pydantic logging"
    assert loaded.isdisjoint(heavy.split())


def test_a_task_has_one_name_as_a_script_a_module_an_import_and_in_a_spawned_process(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").touch()
    source = """
        import multiprocessing, tenure
        @tenure.task
        def ship(): ...
        print(ship.name, flush=True)
        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process().start()
    """
    (tmp_path / "shop/jobs.py").write_text(textwrap.dedent(source))
    ways = [["shop/jobs.py"], ["-m", "shop.jobs"], ["-c", "import shop.jobs"]]
    assert [name for way in ways for name in python(tmp_path, *way)] == ["shop.jobs.ship"] * 5


@pytest.mark.backends("sqlite")
def test_tasks_of_a_module_that_has_no_app_can_be_included(project, other_app, work):
    source = """
        import dataclasses, tenure
        @dataclasses.dataclass
        class Order:
            line: "Line"
        @tenure.task
        def price(order: Order) -> int:
            return order.line.price
        @dataclasses.dataclass
        class Line:
            price: int
    """
    module = project.module(source, prelude=False)
    order = module.Order(module.Line(3))
    with pytest.raises(ConfigurationError, match=r"app\.include"):
        module.price.enqueue(order)
    for include in module, module.price, [module.__name__]:
        app = other_app(include=include)
        assert app.tasks == {f"{module.__name__}.price": module.price}
    job = module.price.enqueue(order)
    work(app)
    assert job.result(0) == 3


@pytest.mark.parametrize(
    "option",
    [
        {"retries": -1}, {"retries": "3"}, {"retry": 3}, {"priority": 1.5}, {"priority": 2**40},
        {"queue": ""}, {"queue": "a,b"}, {"queue": "a\0"}, {"name": "n" * 10_000}, {"timeout": 0},
        {"deadline": "soon"},
        {"keep": "no"}, {"on_failure": add}, {"delay": 5}, {"backoff": "fast"}, {"backoff": Exponential},
        {"backoff": lambda attempt: 1}, {"backoff": later},
    ],
    ids=lambda option: next(iter(option)),
)  # fmt: skip
def test_a_bad_task_option_is_refused_by_name(option):
    with pytest.raises(ConfigurationError, match=next(iter(option))):
        App().task(**option)


@pytest.mark.parametrize(
    "option",
    [
        {"run_at": datetime.fromisoformat("2030-01-01")}, {"delay": -1}, {"name": "other"}, {"tags": [1]},
        {"delay": 1, "run_at": "2030-01-01T00:00Z"}, {"meta": {"a": object()}}, {"backoff": lambda n, e: 1},
    ],
    ids=lambda option: next(iter(option)),
)  # fmt: skip
def test_a_bad_call_option_is_refused_by_name(option):
    with pytest.raises(tenure.TenureError, match=next(iter(option)).removesuffix("s")):
        App().task(add).using(**option)


@pytest.mark.parametrize(
    "option",
    [
        {"retention": False}, {"retention": "7d"}, {"retention": {"queued": 1}}, {"migrate": "no"},
        {"lifespan": 1}, {"connection": later}, {"include": [add]},
    ],
    ids=lambda option: next(iter(option)),
)  # fmt: skip
def test_a_bad_app_option_is_refused_by_name(option):
    with pytest.raises(ConfigurationError, match=next(iter(option))):
        App(**option)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        (["1"], {}, "'a'.*not a valid int"),
        ([], {}, "missing.*'a'"),
        ([1], {"c": 1}, "'c'"),
        ([1], {"a": 1}, "'a'"),
    ],
)
def test_a_wrong_call_is_refused_by_name(args, kwargs, message):
    with pytest.raises(InvalidValue, match=message):
        App().task(add).enqueue(*args, **kwargs)


def test_what_cannot_be_a_task_or_a_hook_is_refused():
    def generator():
        yield

    def reads(file: io.StringIO): ...

    for function, message in (
        (generator, "generator"),
        (reads, "StringIO"),
        ("a", "function"),
        (lambda: 1, "name="),
    ):
        with pytest.raises(ConfigurationError, match=message):
            App().task(function)
    with pytest.raises(ConfigurationError, match="Outcome"):
        App().task(add, name="hooked", on_success=tenure.task(add))


def test_one_name_never_stands_for_two_functions():
    app = App()

    def multiplier(factor):
        @app.task(name="multiply")
        def multiply(n: int) -> int:
            return factor * n

    multiplier(2)
    multiplier(2)
    for declare in lambda: multiplier(3), lambda: app.task(add, name="multiply"):
        with pytest.raises(ConfigurationError, match="Two tasks are named 'multiply'"):
            declare()


def test_an_app_with_no_url_names_the_fix_and_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigurationError, match="TENURE_DATABASE_URL"):
        App().task(add).enqueue(1)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.backends("sqlite")
def test_an_app_that_does_not_import_says_why(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    good, broken = project.module("").__name__, project.write("import not_installed")
    for target, message in [
        ("absent:app", "no module 'absent'"),
        (f"{broken}:app", r"not_installed.*\.py, line \d"),
        (f"{good}:ap", f"Try {good}:app"),
    ]:
        with pytest.raises(ConfigurationError, match=message):
            load_app(target)
    assert load_app(good) is load_app(f"{good}.app") is load_app(f"{good}.py:app")
