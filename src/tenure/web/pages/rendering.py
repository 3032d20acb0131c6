"""Turning a template into a response, and answering a form."""

import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote, unquote

import jinja2
from starlette.responses import HTMLResponse, RedirectResponse, Response

from tenure.model.times import moment
from tenure.web.access import Right
from tenure.web.pages import assets, wording
from tenure.web.visit import Visit

_FLASH = "tenure_flash"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent.parent / "templates"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(wording.FILTERS)


def page(visit: Visit, template: str, section: str, **values: Any) -> Response:
    """With a `problem`, it shows what was typed again, and is a 400."""
    now = moment(visit.app.store.now())
    return render(visit, template, 400 if values.get("problem") else 200, section=section, now=now, **values)


def render(visit: Visit, template: str, status: int, **values: Any) -> Response:
    """This never needs the database, so it can also say that the database is down."""
    # A live update, perhaps of another tab, must not use up the message.
    flash = "" if "x-refresh" in visit.request.headers else visit.request.cookies.get(_FLASH, "")
    tone, _, message = unquote(flash).partition(":")
    shared = {
        "url": visit.url,
        "static": lambda name: visit.url(f"/static/{name}", v=assets.VERSION),
        "can": SimpleNamespace(**{right.value: visit.may(right) for right in Right}),
        "signed_in": visit.caller and visit.caller.by == "session",
        "here": here(visit),
        "refreshes": visit.request.method == "GET" and status == 200,
        "flash": {"tone": tone, "text": message} if tone in ("good", "warn") else None,
    } | values
    ui = _TEMPLATES.get_template("parts.html").make_module(shared)
    html = _TEMPLATES.get_template(template).render(shared, ui=ui)
    # A browser drops NUL without a trace, and UTF-8 has no lone surrogates.
    response = HTMLResponse(html.replace("\0", "\\x00").encode(errors="backslashreplace"), status)
    if tone:
        _flash(visit, response, "")
    return response


def done(visit: Visit, message: str, to: str | None = None, *, changed: object = True) -> Response:
    """Go back to the page of the form, or on `to` another, and say there what happened."""
    response = RedirectResponse(to or visit.url(here(visit)), 303)
    _flash(visit, response, f"{'good' if changed else 'warn'}:{message[:300]}")
    return response


def here(visit: Visit) -> str:
    """The page that the user is on, without the prefix. A form says which that is."""
    scope = visit.request.scope
    if visit.request.method == "POST":
        return local(visit.form.get("back", ""))
    path = quote(scope["path"].removeprefix(scope.get("root_path", "").rstrip("/")))
    return local(f"{path}?{scope['query_string'].decode('latin-1')}".removesuffix("?"))


def local(path: str) -> str:
    """Only a path of this site, so that no link can send someone who signs in to another."""
    return path if re.fullmatch(r"/(\w+(/\w+)*(\?.*)?|\?.*)", path, re.ASCII) else "/"


def _flash(visit: Visit, response: Response, text: str) -> None:
    value = quote(text, safe="", errors="backslashreplace")
    response.set_cookie(_FLASH, value, 30 if text else 0, path=visit.prefix or "/", httponly=True)
