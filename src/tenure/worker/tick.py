"""A tick: a worker's engine, run in this process until nothing is due or its budget is spent."""

import asyncio
import math
import signal
import time
from functools import partial
from typing import Any

from msgspec import structs

from tenure.api import ticks
from tenure.api.app import App
from tenure.api.ticks import PastTick, StoppedBy, TickOptions, TickReport
from tenure.engine.budget import Budget
from tenure.engine.engine import Engine
from tenure.engine.settings import read_settings
from tenure.model import text
from tenure.model.attempt import Verdict
from tenure.model.times import moment, positive_seconds, seconds
from tenure.worker.hosts import Embedded

BUDGET = 50.0
_SHARE_OF_MAX_DURATION = 0.8
"""Claiming stops by then, so that the last jobs have time to finish."""
_FAILURES = (Verdict.FAILED, Verdict.PERMANENT, Verdict.TIMEOUT, Verdict.DEADLINE)


def tick(
    app: App, options: TickOptions, loop: asyncio.AbstractEventLoop | None = None, *, signals: bool = False
) -> TickReport:
    """With `signals`, SIGTERM and SIGINT are taken for good: one spends the budget, and another requeues."""
    started = time.monotonic()
    text.refuse_unknown(options, TickOptions.__optional_keys__)
    given: Any = {name: value for name, value in options.items() if value is not None}
    budget = Budget(
        ends_at=started + seconds(given.pop("budget", BUDGET), "budget"),
        jobs=text.whole_number(given.pop("limit"), "limit", 0) if "limit" in given else math.inf,
        timeouts={name: task.options.timeout for name, task in app.tasks.items()},
    )
    if "max_duration" in given:
        longest = positive_seconds(given.pop("max_duration"), "max_duration")
        budget.killed_at = started + longest
        budget.ends_at = min(budget.ends_at, started + longest * _SHARE_OF_MAX_DURATION)
    settings = structs.replace(read_settings(given), burst=True, tick=True, drain_timeout=math.inf)

    engine: Engine = Engine(app, settings, partial(Embedded, app, loop, lambda: engine.hurry()), budget)
    started_at = app.store.now()
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        if received:
            engine.hurry()
        else:
            budget.ends_at = time.monotonic()
            engine.drain()
        received.append(number)

    for number in (signal.SIGTERM, signal.SIGINT) if signals else ():
        signal.signal(number, stop)
    engine.run()
    duration = time.monotonic() - started

    verdicts, done = engine.journal.verdicts, engine.upkeep.done
    stopped_by: StoppedBy = "signal" if received else "limit" if budget.jobs <= 0 else "budget"
    report = TickReport(
        started_at=moment(started_at),
        duration=duration,
        stopped_by="idle" if engine.burst.ran_dry else stopped_by,
        node=settings.node_name,
        queues=settings.queues,
        fired=done["schedules"],
        recovered=done["sweep"],
        purged=done["purge"],
        ran=verdicts.total() - verdicts[Verdict.CRASHED],
        succeeded=verdicts[Verdict.SUCCEEDED],
        failed=sum(verdicts[verdict] for verdict in _FAILURES),
    )
    if engine.ready.is_set() or not received:  # it may have been stopped while it waited for the database
        ticks.record(app.store, PastTick(report, sorted(app.tasks)))
    return report
