"""The program whose database is stored here. Its tasks must go on reading what every format holds."""

import logging
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from unittest import mock

from tenure import App, Flow, Outcome, Permanent, Signal, current, task, workflow
from tenure.rules import effects
from tenure.store.protocol import Claim

FAR = "2100-01-01T00:00Z"
ran = []
"""The effects and steps that have run in this process."""


@dataclass
class Invoice:
    total: Decimal
    due: date


INVOICE = Invoice(Decimal("10.50"), date(2030, 1, 31))
APPROVAL = Signal[Invoice]("approval")
NOTE = Signal[str]("note")


def effect(name: str) -> str:
    ran.append(name)
    return name.upper()


@task(name="echo")
def echo(word: str) -> str:
    return word


@task(name="alert")
def alert(outcome: Outcome) -> str:
    return f"{outcome.arguments} {outcome.state}"


@task(name="bill", backoff=0)
def bill(invoice: Invoice) -> Invoice:
    logging.getLogger("sample").warning("Billing %s €", invoice.total)
    current().progress(1, 2, "half")
    if current().attempt == 1:
        raise ConnectionError("the bank is closed")
    return invoice


@task(name="refuse")
def refuse() -> None:
    raise Permanent("no such account")


@task(name="pay")
def pay() -> str:
    return current().once("charge:7", effect, "charge")


@workflow(name="review", concurrency_key="file:{file}")
def review(flow: Flow, file: int) -> list[str]:
    first = flow.step("read", effect, "read")
    sheets = flow.gather("sheets", [echo.prepare("a"), echo.prepare("b")])
    before = flow.wait_for("first note", NOTE)
    approved = flow.wait_for("approve", APPROVAL)
    late = flow.call("late", echo.prepare("c"))
    return [first, *sheets, before, str(approved.total), late, flow.wait_for("second note", NOTE)]


@workflow(name="fan_out")
def fan_out(flow: Flow) -> list[str]:
    return flow.gather("parts", [echo.prepare("done"), echo.using(queue="held").prepare("held")])


def open_app(url):
    """Nothing is purged, however old the stored jobs have become."""
    forever = dict.fromkeys(["succeeded", "failed", "cancelled"])
    return App(url, retention=forever, include=[echo, alert, bill, refuse, pay, review, fan_out])


def fill(app):
    """Leave jobs in every state, each tagged with its part in the test."""

    def tagged(task, tag, **options):
        return task.using(tags=[tag], **options)

    app.queues.pause("held")
    tagged(bill, "retried", priority=5, meta={"tenant": "north"}).enqueue(INVOICE)
    tagged(refuse, "failed").enqueue()
    tagged(pay, "paid").enqueue()
    tagged(fan_out, "parent").enqueue()
    tagged(echo, "unique", queue="held", unique="word:{word}", on_success=alert).enqueue("once")
    tagged(echo, "scheduled", run_at=FAR).enqueue("later")
    with app.acting_as("ada"):
        tagged(echo, "cancelled").enqueue("never").cancel()
    suspended = tagged(review, "suspended").enqueue(1)
    suspended.signal(NOTE, "taken")
    suspended.signal(NOTE, "kept")
    with mock.patch.object(effects, "KEPT_FOR", 100 * 365 * 86400.0):
        app.tick(node_name="writer", concurrency=1)
    tagged(echo, "blocked", concurrency_key="file:1").enqueue("behind")
    app.tick(node_name="writer", concurrency=1)

    tagged(echo, "running").enqueue("lost")
    app.store.exchange([], Claim("writer#dead", ["echo"], None, 1, lease=0.001))
    app.schedules.put("pulse", echo.prepare("pulse"), every="1s")
    app.schedules.put("nightly", echo.prepare("night"), cron="0 5 * * *", tz="Europe/Berlin")
    app.schedules.pause("nightly")
