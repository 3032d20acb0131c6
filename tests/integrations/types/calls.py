"""For type checkers only. A line that ends in `# wrong` must be rejected, and every other accepted."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, assert_type

from tenure import (
    App,
    AsyncFlow,
    Call,
    Context,
    Exponential,
    Flow,
    JobEnded,
    JobHandle,
    JobSnapshot,
    Outcome,
    Signal,
    State,
    Worker,
    current,
    task,
    workflow,
)
from tenure.contrib.otel import instrument
from tenure.testing import isolated

app = App("sqlite:///jobs.db", retention={"failed": None})
instrument(app)


@dataclass
class Schema:
    columns: list[str]


REVIEW = Signal[Schema]("review")
COUNT = Signal[int]("count")


@app.task
def alert(outcome: Outcome) -> None: ...


@app.task(queue="emails", timeout="30s", backoff=Exponential(base="2s", cap="5m"), on_failure=alert)
def welcome(user_id: int, locale: str = "en") -> str:
    return f"{locale}:{user_id}"


@app.task(concurrency_key=lambda url: url, backoff=lambda attempt, error: attempt * 2, rate_limit="5/s")
async def fetch(url: str) -> bytes:
    return url.encode()


@task
async def detached(month: int) -> float:
    return month / 2


@app.task(cron="0 5 * * *", tz="Europe/Berlin")
def clean_up() -> None: ...


def detect(file: str) -> Schema:
    return Schema([file])


async def quote(shop: str) -> int:
    return len(shop)


@app.middleware
def around(job: Context) -> Iterator[None]:
    yield


@app.step_middleware
def around_step(job: Context, name: str) -> Iterator[None]:
    yield


@app.on_enqueue
def remember(call: Call[Any]) -> None:
    call.meta["tenant"] = "north"


@app.workflow(concurrency_key="file:{file}")
def ingest(flow: Flow, file: str) -> int:
    assert_type(flow.step("plain", detect, file), Schema)
    assert_type(flow.step("async", quote, shop=file), int)
    assert_type(flow.step("task", welcome, 1), str)
    assert_type(flow.step("async task", detached, 1), float)
    assert_type(flow.call("child", fetch.prepare(file)), bytes)
    assert_type(flow.gather("children", [welcome.prepare(1)]), list[str])
    assert_type(flow.gather("all", [welcome.prepare(1)], return_exceptions=True), list[str | JobEnded])
    assert_type(flow.spawn("detached", welcome.prepare(1)), JobHandle[str])
    assert_type(flow.wait_for("review", REVIEW, timeout="7d"), Schema)
    flow.sleep("rest", timedelta(days=1), hold_key=False)
    flow.step("argument", detect, 1)  # wrong
    flow.step("missing", welcome)  # wrong
    flow.call("unprepared", welcome)  # wrong
    flow.wait_for("by name", "review")  # wrong
    return flow.wait_for("result", REVIEW)  # wrong


@workflow
async def cheapest(flow: AsyncFlow, shops: list[str]) -> int:
    assert_type(await flow.step("plain", detect, "a"), Schema)
    assert_type(await flow.call("child", ingest.prepare("a")), int)
    assert_type(await flow.gather("children", [fetch.prepare("a")]), list[bytes])
    assert_type(await flow.spawn("detached", fetch.prepare("a")), JobHandle[bytes])
    assert_type(await flow.wait_for("review", REVIEW), Schema)
    await flow.sleep("rest", 5)
    await flow.step("argument", quote, 1)  # wrong
    return min(await asyncio.gather(*(flow.step(shop, quote, shop) for shop in shops)))


def plain_forms() -> int:
    assert_type(welcome(42), str)
    assert_type(welcome.enqueue(42, locale="de").result(timeout=10), str)
    assert_type(fetch.enqueue("a").result(), bytes)
    assert_type(detached.job("7").result(), float)
    assert_type(welcome.using(delay="1h", priority=5, tags=["a"]).enqueue(42), JobHandle[str])
    assert_type(fetch.using(connection=object()).prepare("a"), Call[bytes])
    assert_type(app.enqueue_many(welcome.prepare(n) for n in range(9)), list[JobHandle[str]])
    assert_type(ingest.enqueue("a").signal(REVIEW, Schema([]), step="review"), bool)
    assert_type(cheapest.enqueue(["a"]).result(), int)
    assert_type(current().once("key", detect, "a", harmless=ConnectionError), Schema)
    assert_type(app.jobs.get(welcome.job(1)), JobSnapshot)
    assert_type(app.jobs.counts(queue="emails")[State.QUEUED], int)
    assert_type(app.jobs.cancel(task=welcome, arguments={"user_id": 42}), int)
    assert_type(app.tick(budget="40s", max_duration=60).ran, int)
    app.enqueue_many([welcome.prepare(1), fetch.prepare("a"), clean_up.prepare()])
    app.jobs.signal(1, REVIEW, Schema([]))
    app.jobs.signal(1, "review", {"columns": []})
    app.schedules.put("source", fetch.prepare("a"), cron="@daily", on_stop=welcome.prepare(7))
    app.remote("billing.charge").using(queue="billing").enqueue(amount=5)
    with Worker(app, queues=["emails"], concurrency=5), isolated(app) as jobs:
        assert_type(jobs.drain(raise_errors=True), int)

    welcome("42")  # wrong
    welcome.enqueue("42")  # wrong
    welcome.enqueue()  # wrong
    welcome.enqueue(42, language="de")  # wrong
    welcome.using(delay="1h").enqueue("42")  # wrong
    welcome.using(dealy="1h")  # wrong
    fetch.prepare(1)  # wrong
    ingest.enqueue(1)  # wrong
    app.task(retries="many")  # wrong
    app.enqueue_many([welcome])  # wrong
    ingest.job(1).signal(REVIEW, "yes")  # wrong
    ingest.job(1).signal(COUNT, Schema([]))  # wrong
    app.jobs.signal(1, REVIEW, "yes")  # wrong
    current().once("key", detect, 1)  # wrong
    Worker(app, concurency=5)  # wrong
    return welcome.enqueue(42).result()  # wrong


async def async_forms() -> int:
    assert_type(await fetch("a"), bytes)
    assert_type(await (await welcome.aenqueue(42)).aresult(timeout="10s"), str)
    assert_type(await (await fetch.using(priority=1).aenqueue("a")).aresult(), bytes)
    assert_type(await app.aenqueue_many([fetch.prepare("a")]), list[JobHandle[bytes]])
    assert_type(await ingest.job(1).asignal(REVIEW, Schema([])), bool)
    assert_type(await ingest.job(1).aget(), JobSnapshot)
    assert_type(await ingest.job(1).acancel(), bool)
    assert_type(await current().aonce("key", quote, "a"), int)
    assert_type(await current().aonce("key", detect, "a"), Schema)
    assert_type(await app.jobs.alist(state="failed", limit=5), list[JobSnapshot])
    assert_type((await app.ahealth()).ok, bool)
    async with Worker(app) as worker:
        assert_type(await worker.adrain(), bool)

    await welcome.aenqueue("42")  # wrong
    await fetch.aenqueue(1)  # wrong
    await ingest.job(1).asignal(REVIEW, "yes")  # wrong
    await app.jobs.asignal(1, REVIEW, "yes")  # wrong
    await app.jobs.alist(stat="failed")  # wrong
    await current().aonce("key", quote, 1)  # wrong
    return await fetch.job(1).aresult()  # wrong
