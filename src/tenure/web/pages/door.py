"""Signing in and out, and the page for a request that was refused."""

from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from tenure.web.pages.rendering import here, local, render
from tenure.web.routing import route
from tenure.web.visit import Visit

_TITLES = {
    400: "That did not work",
    403: "Not allowed",
    404: "Not found",
    409: "That cannot be done now",
    503: "The database is not answering",
}


def problem(visit: Visit, status: int, message: str) -> Response:
    """The answer to a request outside the API that was refused or failed."""
    try:
        place = here(visit)
    except HTTPException:  # the form itself is what was wrong
        place = "/"
    if status == 401:
        return _ask(visit, 401, place)
    title = _TITLES.get(status) or HTTPStatus(status).phrase
    if message == HTTPStatus.NOT_FOUND.phrase:
        message = "There is no page at this address."
    way_back = place if visit.request.method == "POST" else "/"
    return render(visit, "problem.html", status, title=title, message=message, here=place, way_back=way_back)


@route("GET", "/sign-in", None)
def sign_in_page(visit: Visit) -> Response:
    """With `token`, this is the link that `tenure dashboard` prints."""
    place = local(visit.query.get("next", ""))
    return _try(visit, visit.query["token"], place) if "token" in visit.query else _ask(visit, 200, place)


@route("POST", "/sign-in", None)
def sign_in(visit: Visit) -> Response:
    return _try(visit, visit.form.get("token", ""), here(visit))


@route("POST", "/sign-out", None)
def sign_out(visit: Visit) -> Response:
    response = RedirectResponse(visit.url("/sign-in"), 303)
    visit.access.sign_out(visit.request, response)
    return response


def _try(visit: Visit, token: str, place: str) -> Response:
    response = RedirectResponse(visit.url(place), 303)
    if visit.access.sign_in(visit.request, response, token):
        return response
    return _ask(visit, 401, place, "That token does not open this dashboard.")


def _ask(visit: Visit, status: int, place: str, refusal: str | None = None) -> Response:
    can_sign_in = visit.access.can_sign_in
    return render(visit, "sign_in.html", status, here=place, problem=refusal, can_sign_in=can_sign_in)


routes = [sign_in_page, sign_in, sign_out]
