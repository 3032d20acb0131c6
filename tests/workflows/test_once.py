"""`current().once`."""

import asyncio
import threading
import time
from decimal import Decimal

import pytest

from tenure import current
from tenure.rules.effects import EFFECT

sqlite_only = pytest.mark.backends("sqlite")


def test_concurrent_callers_share_one_effect_and_its_typed_value(app, work):
    charges, together, key = [], threading.Barrier(6), "é\0\ud800" + "k" * 10_000

    def charge() -> Decimal:
        charges.append(1)
        time.sleep(0.1)  # so that the others find it in progress
        return Decimal("1.10")

    @app.task
    def pay() -> Decimal:
        together.wait(20)
        return current().once(key, charge)

    @app.task
    async def apay() -> Decimal:
        return await current().aonce(key, charge)

    jobs = app.enqueue_many([*[pay.prepare()] * 6, *[apay.prepare()] * 3])
    work()
    assert ([job.result(0) for job in jobs], charges) == ([Decimal("1.10")] * 9, [1])
    (record,) = app.store.records(EFFECT)
    assert round((record.due_at - app.store.now()) / 86400) == 30
    assert (app.effects.forget(key), app.effects.forget(key)) == (True, False)


@pytest.mark.parametrize(("harmless", "calls"), [((), 1), (OSError, 2)])
def test_exception_leaves_an_effect_unknown_unless_it_is_harmless(app, work, harmless, calls):
    tries = []

    def send() -> None:
        tries.append(1)
        raise ConnectionRefusedError

    @app.task(retries=1, backoff=0)
    def mail() -> None:
        current().once("mail", send, harmless=harmless)

    job = mail.enqueue()
    work()
    assert len(tries) == calls
    assert job.get().error.startswith("ConnectionRefusedError" if harmless else "EffectUnknown")


@sqlite_only
@pytest.mark.parametrize("delay", [0, 0.1])
def test_cancelled_caller_leaves_no_doubt_about_a_function_in_a_thread(app, work, delay):
    calls = []

    def send() -> int:
        calls.append(1)
        time.sleep(0.2)
        return 7

    @app.task(retries=0)
    async def mail() -> int:
        first = asyncio.create_task(current().aonce("mail", send))
        await asyncio.sleep(delay)
        first.cancel()
        await asyncio.wait([first])
        assert first.cancelled()
        return await current().aonce("mail", send)

    job = mail.enqueue()
    work()
    assert (job.result(0), calls) == (7, [1])


MISTAKES = {
    "must be text": lambda: current().once(7, int),
    "an exception class": lambda: current().once("a", int, harmless=[OSError]),
    "Expected a function": lambda: current().once("b", None),
    "that same key": lambda: current().once("c", lambda: current().once("c", int)),
}


@sqlite_only
def test_misuse_gets_an_error_and_never_hangs(app, work):
    @app.task(retries=0)
    def wrong(mistake: str) -> None:
        MISTAKES[mistake]()

    @app.task(retries=0)
    async def blocking() -> None:
        began = asyncio.Event()

        async def slow() -> None:
            began.set()
            await asyncio.sleep(0.05)

        first = asyncio.create_task(current().aonce("d", slow))
        await began.wait()
        try:
            current().once("d", int)
        finally:
            await first

    jobs = {mistake: wrong.enqueue(mistake) for mistake in MISTAKES} | {"aonce": blocking.enqueue()}
    work()
    assert [mistake for mistake, job in jobs.items() if mistake not in job.get().error] == []


def test_outside_a_job_the_function_is_just_called():
    assert [current().once("key", str, n) for n in range(2)] == ["0", "1"]
