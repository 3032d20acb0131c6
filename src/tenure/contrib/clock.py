"""A clock for serverless deployments: a Tenure app that calls a run endpoint on a schedule.

Each call is a job, so the run history is the list of jobs. The secret is never stored with them.
"""

import hashlib
import json
import logging
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from tenure import App, ConfigurationError, Outcome, Permanent, State
from tenure.model.times import Duration, positive_seconds

log = logging.getLogger("tenure.clock")

_MOST_BYTES = 10_000
_WORTH_RETRYING = (408, 425, 429)
_WEBHOOK_TIMEOUT = 15.0


class NoAnswer(Exception):
    """The other side is down or busy, and may be back soon."""


def clock(
    endpoint: str,
    secret: str,
    *,
    database: str,
    every: Duration | None = None,
    cron: str | None = None,
    tz: str | None = None,
    timeout: Duration = "90s",
    retries: int = 2,
    backoff: Duration = "5s",
    webhook: str | None = None,
) -> App:
    """An app with one schedule, by default every minute. Run it with a `Worker`."""
    endpoint = _checked(endpoint, "The run endpoint")
    hook_url = None if webhook is None else _checked(webhook, "The webhook")
    patience, secret = positive_seconds(timeout, "timeout"), secret.strip()
    if not secret or not (secret.isascii() and secret.isprintable()):
        raise ConfigurationError("Set CRON_SECRET to the secret that the run endpoint has, in plain ASCII.")
    parts = urlsplit(endpoint)
    label = f"{parts.netloc}{parts.path}"[:150]  # the query string may hold a secret
    # A worker claims only the tasks that it knows, so clocks with different names can share a file.
    name = f"{label} {hashlib.sha256(endpoint.encode()).hexdigest()[:6]}"
    app = App(database, retention={"succeeded": "7d"})

    def report(outcome: Outcome) -> None:
        ended = [State.SUCCEEDED, State.FAILED]
        earlier = app.jobs.list(task=call, state=ended, before=outcome.id, limit=1)
        if hook_url and outcome.state is not (earlier[0].state if earlier else State.SUCCEEDED):
            up = outcome.state is State.SUCCEEDED
            text = f"{label} answers again." if up else f"{label} has stopped answering. {outcome.error}"
            news = {"status": "up" if up else "down", "endpoint": label, "error": outcome.error, "text": text}
            _post(hook_url, {"Content-Type": "application/json"}, json.dumps(news), _WEBHOOK_TIMEOUT)

    hook = None
    if hook_url:  # in order, so that "up" never overtakes a "down" that is being retried
        in_order: Any = {"concurrency_key": f"report {name[-6:]}", "ordered": True, "keep": False}
        hook = app.task(report, name=f"report on {name}", retries=8, backoff=backoff, **in_order)

    @app.task(
        name=f"call {name}",
        every="1m" if every is None and cron is None else every,
        cron=cron,
        tz=tz,
        retries=retries,
        backoff=backoff,
        timeout=2 * patience,  # `patience` bounds only each wait for more bytes
        on_success=hook,
        on_failure=hook,
    )
    def call() -> Any:
        answer = _post(endpoint, {"Authorization": f"Bearer {secret}"}, "", patience)
        log.info("%s answered: %s", label, answer[:300])
        try:
            return msgspec.json.decode(answer, type=dict[str, str | int | float | list[str] | None])
        except msgspec.DecodeError:  # it is not a tick's report, and is kept as text
            return answer

    return app


class _StayPut(HTTPRedirectHandler):
    """A redirect would hand the secret to another host, or make a sign-in page look like a success."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _post(url: str, headers: dict[str, str], body: str, timeout: float) -> str:
    request = Request(url, body.encode(), {"User-Agent": "tenure-clock", **headers}, method="POST")
    try:
        with build_opener(_StayPut).open(request, timeout=timeout) as response:
            answer: str = response.read(_MOST_BYTES).decode(errors="replace").replace("\0", "")
            return answer
    except HTTPError as error:
        with error:
            said = f"The answer was {error.code} {error.reason}."
        if error.code >= 500 or error.code in _WORTH_RETRYING:
            raise NoAnswer(said) from None
        if error.code < 400:
            target = error.headers.get("location", "").partition("?")[0]
            raise Permanent(f"{said} Redirects are not followed. If {target} is right, use that.") from None
        refused = error.code in (401, 403) and "Authorization" in headers
        raise Permanent(f"{said} Is CRON_SECRET the same on both sides?" if refused else said) from None
    except (OSError, HTTPException) as error:
        raise NoAnswer(f"There was no answer: {getattr(error, 'reason', error)}.") from None


def _checked(url: str, what: str) -> str:
    try:
        parts = urlsplit(url.strip())
        host = (parts.hostname or "").encode("idna")
        usable = parts.scheme in ("http", "https") and len(host.split()) == 1 and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ConfigurationError(f"{what} must be a whole URL, as in https://example.com/jobs/api/run.")
    if "@" in parts.netloc:
        raise ConfigurationError(f"{what} must not have a user or password in its URL.")
    kept = "%/:=&?~+!$,;'@()*[]"
    return parts._replace(path=quote(parts.path, kept), query=quote(parts.query, kept), fragment="").geturl()
