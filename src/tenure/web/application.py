"""The Starlette application, and what happens around every handler."""

import inspect
import os
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tenure.api.app import App
from tenure.errors import ConfigurationError
from tenure.model.text import shown
from tenure.web import api, metrics, pages, problems
from tenure.web.access import Access, Authorize, check
from tenure.web.redaction import SECRET_NAMES, Redactor
from tenure.web.routing import Endpoint
from tenure.web.visit import Visit

HEADERS = {
    # So a page has no inline script, <style> or style attribute.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
"""On every response that does not set its own."""


def dashboard(
    app: App,
    *,
    authorize: Authorize | None = None,
    redact: Iterable[str] = SECRET_NAMES,
    read_token: str | None = None,
    admin_token: str | None = None,
    cron_secret: str | None = None,
) -> Starlette:
    """The pages, `/api` and `/metrics`, to serve alone or to mount under any prefix.

    A token that is not given comes from TENURE_READ_TOKEN, TENURE_ADMIN_TOKEN or CRON_SECRET, and an empty
    one opens nothing. `authorize(request)`, sync or async, is asked about requests that have none of them.
    It returns None or False for a stranger, True for every right, some of "read", "manage" and "run", or a
    `Grant` that also names the user. `redact` lists the names whose values are hidden.
    """
    if not isinstance(app, App):
        raise ConfigurationError(f"dashboard() takes a tenure.App, not {shown(app)}.")
    access = Access(
        authorize,
        read=_token(read_token, "TENURE_READ_TOKEN"),
        admin=_token(admin_token, "TENURE_ADMIN_TOKEN"),
        cron=_token(cron_secret, "CRON_SECRET"),
    )
    begin = partial(Visit, app=app, access=access, redact=Redactor(redact))
    endpoints = [*api.routes, metrics.scrape, *pages.routes]

    async def unrouted(request: Request, error: Exception) -> Response:
        visit = begin(request)
        visit.caller = await access.identify(request)
        response = await _refuse(visit, error)
        if response.status_code == 405:
            path = request.scope["route"].path
            response.headers["allow"] = ", ".join(one.method for one in endpoints if one.path == path)
        return _with_headers(response)

    application = Starlette(
        routes=[Route(one.path, _serving(one, begin), methods=[one.method]) for one in endpoints],
        exception_handlers={HTTPException: unrouted},
    )
    application.state.endpoints = endpoints
    return application


def _token(given: str | None, variable: str) -> str:
    if not isinstance(given, str | None):
        raise ConfigurationError(f"The token for {variable} must be text, not {type(given).__name__}.")
    return os.environ.get(variable, "") if given is None else given


def _serving(endpoint: Endpoint, begin: Callable[[Request], Visit]) -> Callable[..., Awaitable[Response]]:
    async def serve(request: Request) -> Response:
        visit = begin(request)
        try:
            return _with_headers(await _handle(endpoint, visit))
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception as error:
            return _with_headers(await _refuse(visit, error))

    return serve


async def _handle(endpoint: Endpoint, visit: Visit) -> Response:
    request = visit.request
    caller = visit.caller = await visit.access.identify(request)
    check(request, caller, endpoint.needs, changes=endpoint.changes)
    if endpoint.changes and request.method == "HEAD":
        raise HTTPException(405, "HEAD changes nothing. Use GET or POST.", {"allow": "GET, POST"})
    await visit.read_body()
    with visit.app.acting_as(caller.grant.name if caller else "anonymous"):
        response = await run_in_threadpool(endpoint.handler, visit)
        return await response if inspect.isawaitable(response) else response


async def _refuse(visit: Visit, error: Exception) -> Response:
    status, message = problems.describe(error)
    scope = visit.request.scope
    section = scope["path"].removeprefix(scope.get("root_path", "")).strip("/").partition("/")[0]
    if section in ("api", "metrics"):
        response: Response = JSONResponse({"error": message}, status)
    else:
        response = await run_in_threadpool(pages.problem, visit, status, message)
    response.headers.update(getattr(error, "headers", None) or {} if status == 405 else {})
    if status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


def _with_headers(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response
