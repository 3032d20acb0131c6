"""The app that the lab's workers run. Each attempt records itself, and returns its own number."""

import asyncio
import contextlib
import functools
import os
import time
import uuid

from lab import CHILDREN, DELAY, FLAKY_RETRIES, LEASE, SLOT, patches
from lab.payments import open_payments
from lab.record import note
from tenure import App, EffectUnknown, Flow, Outcome, Signal, WaitTimeout, current

patches.apply()
app = App()
payments = open_payments(os.environ["TENURE_DATABASE_URL"])
APPROVAL = Signal[str]("approval")
_LONG = 1.5 * LEASE


@functools.cache
def _process():
    note("ready", os.getppid())
    return os.getppid(), os.getpid()


@contextlib.contextmanager
def attempt():
    job = current()
    note("start", job.id, job.attempt, *_process())
    how = "returned"
    try:
        yield job.attempt
    except BaseException as error:
        # What is not an `Exception` is a cancellation, or a workflow's suspension.
        how = "raised" if isinstance(error, Exception) else "left"
        raise
    finally:
        note("end", job.id, job.attempt, how)


def task(**options):
    """Producers name a job by its `batch` and its `index` there. They add keys with `using`."""
    return lambda function: app.task(function, name=function.__name__, **options)


@task(queue="bulk")
async def plain(batch: str, index: int) -> int:
    with attempt() as number:
        return number


@task()
def slow(batch: str, index: int) -> int:
    """Outlasts its lease, and never asks whether it should stop."""
    with attempt() as number:
        time.sleep(_LONG)
        return number


@task()
def delayed(batch: str, index: int) -> int:
    with attempt() as number:
        return number


@task()
async def keyed(batch: str, index: int) -> int:
    with attempt() as number:
        await asyncio.sleep(0.03)
        return number


@task()
async def holder(batch: str, index: int) -> int:
    """Holds a key past its lease. It counts short sleeps, so it has work left after a freeze."""
    with attempt() as number:
        for _ in range(int(_LONG / 0.1)):
            await asyncio.sleep(0.1)
        return number


@task(retries=1, backoff=0.02)
async def ordered(batch: str, index: int) -> int:
    with attempt() as number:
        if index == 0 and number == 1:
            raise RuntimeError("A retry must keep its place.")
        return number


@task()
async def unique(batch: str, index: int) -> int:
    with attempt() as number:
        await asyncio.sleep(0.2)
        return number


@task()
async def hook(outcome: Outcome) -> int:
    with attempt() as number:
        return number


@task(retries=FLAKY_RETRIES, backoff=0.05, on_success=hook)
def flaky(batch: str, index: int) -> int:
    with attempt() as number:
        if not current().is_last_attempt:
            raise RuntimeError("Only the last retry succeeds.")
        return number


@task(every=SLOT, missed="all", overlap="allow")
async def scheduled() -> int:
    with attempt() as number:
        return number


def _charge(key: str) -> str:
    note("effect", key, receipt := uuid.uuid4().hex)
    time.sleep(0.05)
    return receipt


@task()
def once(batch: str, index: int) -> int:
    """The jobs of a batch share one effect."""
    with attempt() as number:
        try:
            receipt = current().once(batch, _charge, batch)
        except EffectUnknown:
            receipt = None
        note("receipt", batch, receipt)
        return number


@task(retries=1000, backoff=0.2)
def complete(batch: str, index: int) -> int:
    with attempt() as number:
        with payments.transaction() as connection:
            payments.add(connection, current().id, number)
            current().complete(number, connection=connection)
        time.sleep(0.1)  # a crash here must not repeat the payment
        return number


@task()
async def child(parent: int, index: int) -> int:
    with attempt() as number:
        return number


def _step(name: str) -> int:
    note("step", current().id, name, current().attempt)
    time.sleep(0.03)
    return current().attempt


@app.workflow(name="workflow")
def workflow(flow: Flow, batch: str, index: int) -> int:
    me = current().id
    with attempt() as number:
        note("saw", me, "first", flow.step("first", _step, "first"))
        note("saw", me, "children", flow.gather("children", [child.prepare(me, n) for n in range(CHILDREN)]))
        try:
            approval = flow.wait_for("approval", APPROVAL, timeout=2 * DELAY)
        except WaitTimeout:
            approval = None
        note("saw", me, "approval", approval)
        flow.spawn("detached", child.prepare(me, CHILDREN))
        note("saw", me, "last", flow.step("last", _step, "last"))
        return number
