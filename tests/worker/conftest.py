import textwrap

import pytest

TASKS = """
import ctypes, logging

def begin(tag):
    emit("start", tag=tag, job=current().id, attempt=current().attempt)

@app.task
def quick(tag: int = 0) -> int:
    begin(tag)
    return tag

@app.task
def gated(tag: int = 0) -> int:
    "Runs until the test emits 'go' with its tag, and takes no notice of being told to stop."
    begin(tag)
    events.wait("go", tag=tag, timeout=100)
    emit("end", tag=tag)
    return current().attempt

@app.task
def polite(tag: int = 0) -> int:
    begin(tag)
    while not events.read("go", tag=tag):
        if current().stopping:
            emit("stopped", tag=tag)
        current().check()
        time.sleep(0.02)
    return current().attempt

@app.task
async def waiting(tag: int = 0) -> int:
    begin(tag)
    try:
        while not events.read("go", tag=tag):
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        emit("stopped", tag=tag)
        raise
    return current().attempt
"""


@pytest.fixture
def declare(project):
    """`declare(source)` gives a module with the tasks above, and those of `source`."""
    return lambda source="", **options: project.module(TASKS + textwrap.dedent(source), **options)


@pytest.fixture
def tasks(declare):
    return declare()


@pytest.fixture
def ended(wait_until):
    """`ended(job)` waits until the job is final, and returns its snapshot."""

    def ended(job):
        wait_until(lambda: job.get().finished_at, timeout=40)
        return job.get()

    return ended


@pytest.fixture
def outlast(app, wait_until):
    """`outlast(seconds)` lets that much time pass on the database's clock, for leases to run out in."""

    def outlast(seconds):
        until = app.store.now() + seconds
        wait_until(lambda: app.store.now() > until)

    return outlast
