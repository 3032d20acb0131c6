"""OpenTelemetry spans for enqueues, attempts and steps. This needs the `otel` extra."""

import contextlib
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any
from weakref import WeakSet

from tenure.api.app import App
from tenure.api.context import Context, Snooze
from tenure.api.task import Call
from tenure.errors import ConfigurationError, Stopped
from tenure.model.text import shown

try:
    from opentelemetry import context, propagate, trace
except ModuleNotFoundError:
    raise ConfigurationError(
        "Tracing needs Tenure's 'otel' extra. In a clone of Tenure, run: pip install \".[otel]\""
    ) from None

CARRIER = "otel"
"""The entry of a job's `meta` that holds the propagator's fields, such as `traceparent`."""

_instrumented: WeakSet[App] = WeakSet()


def instrument(app: App, tracer_provider: trace.TracerProvider | None = None) -> None:
    """Trace this app, with the global provider unless one is given. A second call does nothing."""
    if not isinstance(app, App):
        raise ConfigurationError(f"instrument() takes a tenure.App, not {shown(app)}.")
    if app in _instrumented:
        return
    _instrumented.add(app)
    tracer = trace.get_tracer("tenure", version("tenure"), tracer_provider)

    @app.on_enqueue
    def create(call: Call[Any]) -> None:
        if CARRIER in call.meta:  # the conventions leave a caller's own context as it is
            return
        attributes = _messaging("create", call.queue, call.task.name)
        carrier: dict[str, str] = {}
        with tracer.start_as_current_span(f"create {call.queue}", None, trace.SpanKind.PRODUCER, attributes):
            propagate.inject(carrier)
        if carrier:
            call.meta[CARRIER] = carrier

    @app.middleware
    def process(job: Context) -> Iterator[None]:
        origin = _origin(job)
        created = trace.get_current_span(origin).get_span_context()
        # A schedule's runs all carry the context of its `put`, and would make one trace with no end.
        parent = context.Context() if job.scheduled_for else origin
        attributes = _messaging("process", job.queue, job.task)
        attributes |= {"messaging.message.id": str(job.id), "messaging.tenure.attempt": job.attempt}
        links = [trace.Link(created)] if created.is_valid else []
        span = tracer.start_span(f"process {job.queue}", parent, trace.SpanKind.CONSUMER, attributes, links)
        with _running(span, parent, job):
            yield

    @app.step_middleware
    def step(job: Context, name: str) -> Iterator[None]:
        # A step's name may hold an id, and backends group spans by name.
        span = tracer.start_span(f"step {job.task}", attributes={"messaging.tenure.step": name})
        with _running(span, context.get_current(), job):
            yield


def _messaging(operation: str, queue: str, task: str) -> dict[str, str | int]:
    return {
        "messaging.system": "tenure",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": queue,
        "messaging.tenure.task": task,
    }


def _origin(job: Context) -> context.Context:
    """Anyone may write `meta`, and a bad trace context must not fail a job."""
    carrier = job.meta.get(CARRIER)
    fields = {k: v for k, v in carrier.items() if isinstance(v, str)} if isinstance(carrier, dict) else {}
    return propagate.extract(fields, context.Context())


@contextlib.contextmanager
def _running(span: trace.Span, parent: context.Context, job: Context) -> Iterator[None]:
    token = context.attach(trace.set_span_in_context(span, parent))
    failure: BaseException | None = None
    try:
        yield
    except (Snooze, Stopped):
        raise
    except (Exception, SystemExit) as error:  # a suspension and a cancellation are neither
        failure = error
        raise
    finally:
        if job.timed_out:
            failure = TimeoutError("The attempt ran out of time.")
        if failure is not None:
            kind = type(failure)
            span.set_attribute(
                "error.type", f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
            )
            span.set_status(trace.StatusCode.ERROR, str(failure))
            span.record_exception(failure)
        context.detach(token)
        span.end()
