"""The recipe in the manual, on the real SDK, whose events go to a list."""

import json

import pytest

from rig.pages import ROOT, blocks

SCENARIO = """
import asyncio, json, sentry_sdk
from tenure import Flow, Snooze, Worker, current
from monitored import app

events = []

class Memory(sentry_sdk.Transport):
    def capture_envelope(self, envelope):
        events.extend(filter(None, [envelope.get_event()]))

sentry_sdk.init(dsn="http://key@127.0.0.1/1", transport=Memory)

@app.task(name="broken", retries=1, backoff=0)
def broken() -> None:
    sentry_sdk.set_tag("own", "broken")
    raise ValueError("no")

@app.task(name="slow", retries=0, timeout="100ms")
async def slow() -> None:
    await asyncio.Event().wait()

@app.task(name="patient")
def patient() -> None:
    if current().attempt == 1:
        raise Snooze(0)

@app.workflow(name="steps", retries=0)
def steps(flow: Flow) -> None:
    flow.call("child", patient.prepare())
    flow.step("divide", lambda: 1 / 0)

app.enqueue_many(task.prepare() for task in (broken, slow, steps))
with Worker(app, poll_interval="20ms"):
    from rig.waiting import wait_until
    wait_until(lambda: app.jobs.counts()["failed"] == 3)
print(json.dumps([[one.get("tags"), one["exception"]["values"][-1]["type"]] for one in events]))
"""


@pytest.mark.backends("sqlite")
def test_sentry_hears_of_each_failure_once_and_of_no_wait(project):
    (recipe,) = [code for code in blocks(ROOT / "docs/tracing.md", "python") if "sentry_sdk" in code]
    project.write(recipe, name="monitored", prelude=False)
    process = project.start("-c", SCENARIO, env={"SENTRY_DSN": None})
    assert process.wait() == 0
    events = sorted(json.loads(process.output.splitlines()[-1]), key=lambda event: event[0]["task"])
    assert events == [
        [{"task": "broken", "job": "1", "attempt": "1", "own": "broken"}, "ValueError"],
        [{"task": "broken", "job": "1", "attempt": "2", "own": "broken"}, "ValueError"],
        [{"task": "slow", "job": "2", "attempt": "1"}, "TimeoutError"],
        [{"task": "steps", "job": "3", "attempt": "2", "step": "divide"}, "ZeroDivisionError"],
        [{"task": "steps", "job": "3", "attempt": "2"}, "StepFailed"],
    ]
