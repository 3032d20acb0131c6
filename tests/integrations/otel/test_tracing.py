"""Spans, as the real SDK exports them."""

import asyncio
import json
import subprocess
import sys
import time

import pytest
from opentelemetry import baggage, context
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from tenure import App, AsyncFlow, ConfigurationError, Flow, Snooze, Worker, current
from tenure.contrib.otel import instrument


class Traces:
    def __init__(self, app):
        self.exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.span = provider.get_tracer("test").start_as_current_span
        instrument(app, provider)

    def spans(self, prefix=""):
        return [span for span in self.exporter.get_finished_spans() if span.name.startswith(prefix)]

    def errors(self):
        failed = [span for span in self.spans() if span.status.status_code is StatusCode.ERROR]
        return [(span.name, span.attributes["error.type"]) for span in failed]

    def path(self, span):
        parents = [one for one in self.spans() if span.parent and one.context.span_id == span.parent.span_id]
        return [*(self.path(parents[0]) if parents else []), span.name]


@pytest.fixture
def app(tenure_jobs):
    return tenure_jobs.app


@pytest.fixture
def traces(app):
    return Traces(app)


def test_each_attempt_continues_the_trace_of_its_enqueue(app, traces, tenure_jobs):
    @app.task(name="welcome", queue="emails")
    def welcome(secret: str) -> object:
        if current().attempt == 1:
            raise ValueError("not yet")
        return baggage.get_baggage("tenant")

    instrument(app)
    token = context.attach(baggage.set_baggage("tenant", "north"))
    with traces.span("request"):
        job = welcome.enqueue("hunter2")
    context.detach(token)
    tenure_jobs.drain()
    tenure_jobs.advance("1h")
    tenure_jobs.drain()

    (create,), (first, second) = traces.spans("create"), traces.spans("process")
    assert traces.path(first) == traces.path(second) == ["request", "create emails", "process emails"]
    assert (create.kind, second.kind) == (SpanKind.PRODUCER, SpanKind.CONSUMER)
    assert [link.context.span_id for link in second.links] == [create.context.span_id]
    assert second.attributes == {
        "messaging.system": "tenure",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": "emails",
        "messaging.message.id": str(job.id),
        "messaging.tenure.task": "welcome",
        "messaging.tenure.attempt": 2,
    }
    assert traces.errors() == [("process emails", "ValueError")]
    assert first.events[0].attributes["exception.message"] == "not yet"
    assert job.result() == "north"
    assert not [span for span in traces.spans() if "hunter2" in span.to_json()]


@pytest.mark.parametrize("name", ["sync", "async"])
def test_steps_and_children_are_in_the_trace_and_waiting_is_no_error(app, traces, name):
    def query() -> None:
        with traces.span("query"):
            pass

    async def fetch() -> None:
        await asyncio.sleep(0)
        query()

    @app.task(queue="children")
    def child() -> None:
        if current().attempt == 1:
            raise Snooze(0)

    @app.workflow(name="sync")
    def plain(flow: Flow) -> None:
        flow.step("one", query)
        flow.step("two", fetch)
        flow.call("child", child.prepare())

    @app.workflow(name="async")
    async def side_by_side(flow: AsyncFlow) -> None:
        await asyncio.gather(flow.step("two", fetch), flow.step("one", query))
        await flow.call("child", child.prepare())

    with Worker(app, poll_interval="20ms"):
        app.tasks[name].enqueue().result(timeout=20)

    run = ["create default", "process default"]
    assert [traces.path(span) for span in traces.spans("query")] == [[*run, f"step {name}", "query"]] * 2
    assert sorted(span.attributes["messaging.tenure.step"] for span in traces.spans("step")) == ["one", "two"]
    children = [traces.path(span) for span in traces.spans("process children")]
    assert children == [[*run, "create children", "process children"]] * 2
    assert len(traces.spans("process default")) == 2
    assert len({span.context.trace_id for span in traces.spans()}) == 1
    assert traces.errors() == []


def test_a_step_that_fails_is_an_error_and_its_workflow_only_once_it_gives_up(app, traces, tenure_jobs):
    @app.workflow(name="divide", retries=1, backoff=0)
    def divide(flow: Flow) -> None:
        flow.step("by zero", lambda: 1 / 0)

    divide.enqueue()
    tenure_jobs.drain()
    step = ("step divide", "ZeroDivisionError")
    assert traces.errors() == [step, step, ("process default", "tenure.errors.StepFailed")]


def test_a_timeout_is_an_error_and_a_cancel_is_not(app, traces, wait_until):
    @app.task(retries=0)
    async def hang() -> None:
        with traces.span("begun"):
            pass
        await asyncio.Event().wait()

    @app.task(retries=0, timeout="200ms", queue="sync")
    def overrun() -> None:
        while not current().stopping:
            time.sleep(0.01)

    with Worker(app, poll_interval="20ms"):
        job = hang.enqueue()
        wait_until(lambda: traces.spans("begun"))
        job.cancel()
        hang.using(timeout="200ms", queue="async").enqueue()
        overrun.enqueue()
        wait_until(lambda: len(traces.spans("process")) == 3)
    assert sorted(traces.errors()) == [("process async", "TimeoutError"), ("process sync", "TimeoutError")]


def test_each_run_of_a_schedule_has_a_trace_of_its_own(app, traces, tenure_jobs):
    app.schedules.put("hourly", app.task(name="poll")(lambda: None).prepare(), every="1h")
    for _ in range(2):
        tenure_jobs.advance("1h")
        tenure_jobs.drain()
    (put,), runs = traces.spans("create"), traces.spans("process")
    assert len({span.context.trace_id for span in [put, *runs]}) == 3
    assert [span.links[0].context.span_id for span in runs] == [put.context.span_id] * 2


def test_a_callers_own_context_is_kept_and_a_bad_one_fails_no_job(app, traces, tenure_jobs):
    task = app.task(name="nothing")(lambda: None)
    carriers = [{"traceparent": f"00-{7:032x}-{9:016x}-01"}, {"traceparent": 5}, {"traceparent": "x"}, None]
    for carrier in carriers:
        task.using(meta={"otel": carrier}).enqueue()
    tenure_jobs.drain(raise_errors=True)
    assert [span.parent and span.parent.trace_id for span in traces.spans()] == [7, None, None, None]


def test_with_no_sdk_nothing_is_stored(app):
    instrument(app)
    assert app.task(name="nothing")(lambda: None).enqueue().get().meta == {}


def test_mistakes_in_setting_up_are_named():
    with pytest.raises(ConfigurationError, match=r"takes a tenure\.App"):
        instrument(TracerProvider(shutdown_on_exit=False))
    with pytest.raises(ConfigurationError, match=r"def around\(job, name\)"):
        App().step_middleware(lambda job, name: None)


def test_a_program_that_does_not_trace_imports_none_of_it():
    code = "import sys, tenure.cli, tenure.worker; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tenure.runner.replay" in modules
    assert not [name for name in modules if name.startswith(("opentelemetry", "sentry"))]


@pytest.mark.backends("sqlite")
def test_the_trace_crosses_processes_and_a_worker_exports_its_last_batch(project):
    project.write("""
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
        from tenure.contrib.otel import instrument

        lines = ConsoleSpanExporter(out=open("spans", "a"), formatter=lambda span: span.to_json(None) + "\\n")
        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(lines, schedule_delay_millis=600_000))
        instrument(app, provider)

        @app.task
        def ping() -> None: ...
    """)
    assert project.cli("enqueue", "ping").returncode == 0
    assert project.worker("--burst").wait() == 0
    create, process = map(json.loads, (project.folder / "spans").read_text().splitlines())
    assert (process["name"], process["parent_id"]) == ("process default", create["context"]["span_id"])
