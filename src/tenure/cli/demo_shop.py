"""The small shop whose jobs fill the dashboard of `tenure demo`. Its work is only sleeping."""

import asyncio
import logging
import math
import random
import threading
import time
from dataclasses import dataclass
from itertools import count

from tenure.api.context import Permanent, current
from tenure.api.flow import Flow
from tenure.api.signal import Signal
from tenure.cli.demo_tasks import app

log = logging.getLogger("shop")

APPROVAL = Signal[bool]("approval")


@dataclass
class Sheet:
    name: str
    rows: int


@app.task(name="mail.send_receipt", queue="emails", backoff="5s")
async def send_receipt(order: int, to: str) -> str:
    await asyncio.sleep(random.uniform(0.05, 0.9))
    if to.endswith(".invalid"):
        raise Permanent(f"the address of order {order} has no mail server")
    return f"Sent to {to}"


@app.task(name="billing.capture", queue="payments", retries=2, backoff="4s", unique="order:{order}")
async def capture(order: int, cents: int, card_token: str) -> dict[str, int]:
    log.info("Capturing %d cents for order %d", cents, order)
    await asyncio.sleep(random.uniform(0.2, 1.5))
    if order % 29 == 0 or random.random() < 0.1:
        log.warning("The gateway is slow to answer")
        raise TimeoutError(f"the gateway took over 1500 ms for order {order}")
    return {"order": order, "captured": cents}


@app.task(name="hooks.deliver", queue="webhooks", retries=1, backoff="8s", concurrency_key="host:{host}")
async def deliver(host: str, event: str, order: int) -> int:
    await asyncio.sleep(random.uniform(0.2, 1.2))
    if host.startswith("legacy"):
        raise ConnectionError(f"{host} answered 503 Service Unavailable")
    return 200


@app.task(name="media.transcode", queue="media", concurrency_limit=2)
def transcode(video: str, segments: int) -> str:
    for segment in range(1, segments + 1):
        current().check()
        current().progress(segment, segments, f"Segment {segment}")
        time.sleep(0.5)
    return video.replace(".mov", ".mp4")


@app.task(name="reports.export", queue="reports")
def export(month: int) -> str:
    time.sleep(0.2)
    return f"sales-{month:02}.csv"


@app.task(name="stock.sync", every="10s")
async def sync_stock() -> int:
    await asyncio.sleep(random.uniform(0.3, 2))
    return random.randrange(40)


@app.task(name="carts.expire", cron="0 5 * * *", tz="Europe/Berlin")
def expire_carts() -> int:
    return random.randrange(200)


@app.task(name="catalog.load_sheet", queue="imports")
def load_sheet(file: str, sheet: Sheet) -> int:
    time.sleep(sheet.rows / 400)
    return sheet.rows


def read_sheets(file: str) -> list[Sheet]:
    time.sleep(1)
    return [Sheet(name, random.randrange(200, 900)) for name in ("products", "prices", "stock")]


def publish(rows: int) -> str:
    time.sleep(0.8)
    return f"Published {rows:,} rows"


@app.workflow(name="catalog.import", queue="imports", concurrency_key="import:{file}")
def import_catalog(flow: Flow, file: str) -> str:
    sheets = flow.step("read-sheets", read_sheets, file)
    rows = flow.gather("load-sheets", [load_sheet.prepare(file, sheet) for sheet in sheets])
    if not flow.wait_for("review", APPROVAL, timeout="7d"):
        return "Rejected"
    flow.sleep("settle", "3s")
    return flow.step("publish", publish, sum(rows))


def open_shop() -> int:
    """Enqueue what is there from the start, and return the id of a workflow that will want an answer."""
    app.queues.pause("reports")
    app.enqueue_many(export.prepare(month) for month in range(1, 7))
    app.schedules.put("monthly-sales", export.prepare(12), cron="0 6 1 * *", stop_after_failures=3)
    send_receipt.using(delay="2h", tags=["reminder"]).enqueue(1999, "orders@example.com")
    send_receipt.enqueue(1998, "orders@example.invalid")
    import_catalog.enqueue("autumn.xlsx").signal(APPROVAL, True)
    return import_catalog.enqueue("spring.xlsx").id


def trade(closing: threading.Event) -> None:
    """Take orders, in waves, until `closing` is set."""
    orders = count(2000)
    for second in count():
        for _ in range(round(random.uniform(0.6, 1.4) * (3 + 1.5 * math.sin(second / 12)))):
            _order(next(orders))
        if second % 9 == 0:
            transcode.enqueue(f"product-{second // 9 + 1}.mov", random.randrange(15, 45))
        if closing.wait(1):
            return


def _order(order: int) -> None:
    domain = "example.invalid" if order % 83 == 0 else "example.com"
    host = "legacy" if order % 47 == 0 else random.choice(["erp", "crm", "depot"])
    app.enqueue_many(
        [
            capture.prepare(order, random.randrange(500, 20_000), f"tok_{random.getrandbits(48):x}"),
            send_receipt.prepare(order, f"customer{order % 400}@{domain}"),
            deliver.prepare(f"{host}.example.com", "order.paid", order),
        ]
    )
