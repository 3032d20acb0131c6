import re
import time

import pytest
from starlette.requests import Request
from starlette.responses import Response
from starlette.testclient import TestClient

from tenure import ConfigurationError
from tenure.web import Grant, access, dashboard

OPEN_TO_ALL = re.compile(r"/(sign-in|sign-out|static/.*)")
HOLDS = {"reader": {"read"}, "admin": {"read", "manage", "run"}, "cron": {"run"}}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def session(token):
    response, request = Response(), Request({"type": "http", "scheme": "http", "headers": []})
    assert access.Access(None, read=token, admin="", cron="").sign_in(request, response, token)
    return {"Cookie": response.headers["set-cookie"].partition(";")[0]}


def walk(site):
    """Every route that Starlette serves, with the right that was declared for it."""
    rights = {(one.method, one.path): one.right for one in site.state.endpoints}
    for route in site.routes:
        for method in route.methods - {"HEAD"}:
            yield method, re.sub(r"{.*?}", "1", route.path), rights[method, route.path]


def test_every_route_opens_to_its_right_and_to_no_other(shop):
    def authorize(request):
        return request.headers["x-rights"].split() if "x-rights" in request.headers else None

    site = dashboard(
        shop.app, authorize=authorize, read_token="reader", admin_token="admin", cron_secret="cron"
    )
    callers = [({}, None), (bearer("wrong"), None), (bearer(""), None), ({"x-rights": ""}, set())]
    callers += [(bearer(token), rights) for token, rights in HOLDS.items()]
    callers += [({"x-rights": right}, {right}) for right in ("read", "manage", "run")]
    with TestClient(site, follow_redirects=False) as client:
        for method, path, right in walk(site):
            assert (right is None) == bool(OPEN_TO_ALL.fullmatch(path)), path
            assert right != "read" or method == "GET", path
            assert (right == "run") == path.endswith("/run"), path
            needs = {right, "read"} if right == "run" and path != "/api/run" else {right}
            for headers, rights in callers if right else ():
                status = client.request(method, path, headers=headers).status_code
                expected = {401} if rights is None else {403} if needs - rights else {200, 303, 400, 404}
                assert status in expected, (method, path, headers)


@pytest.mark.parametrize(
    "source",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Origin": "http://testserver"},
        {"Origin": "http://testserver.example"},
        {"Origin": "http://testserver:81"},
        {"Origin": "null"},
        {"Referer": "http://other.example/testserver"},
        {},
    ],
    ids=str,
)
def test_no_change_is_taken_from_another_site(shop, site, source):
    hosted = dashboard(shop.app, authorize=lambda request: "user" in request.cookies)
    for application, cookie in (site, session("admin")), (hosted, {"Cookie": "user=1"}):
        with TestClient(application, headers=cookie | source) as client:
            changes = [(method, path) for method, path, right in walk(site) if right and method != "GET"]
            assert {client.request(method, path).status_code for method, path in changes} == {403}


@pytest.mark.parametrize("source", [{"Sec-Fetch-Site": "same-origin"}, {"Origin": "http://testserver"}])
def test_a_cookie_authorises_a_post_from_the_dashboard_itself(shop, site, source):
    assert TestClient(site).post("/api/pause", headers=session("admin") | source).json() == {"paused": True}
    assert TestClient(site).post("/api/resume", headers=session("reader") | source).status_code == 403
    assert shop.app.queues.is_paused()


def test_a_cookie_never_authorises_a_get_that_changes_anything(shop, site):
    job = shop.add.enqueue(1)
    shop.app.schedules.put("1", shop.add.prepare(1), every="1h")
    before = job.get(), shop.app.schedules.list(), shop.app.queues.list()
    hosted = dashboard(shop.app, authorize=lambda request: True)
    for application, cookie in (site, session("admin")), (hosted, {"Cookie": "user=1"}):
        with TestClient(application, headers=cookie | {"Sec-Fetch-Site": "same-origin"}) as client:
            for path in [path for method, path, _ in walk(site) if method == "GET"]:
                assert client.get(path).status_code < 500
            assert client.get("/api/run").status_code == 403
    assert TestClient(site).head("/api/run", headers=bearer("cron")).status_code == 405
    assert (job.get(), shop.app.schedules.list(), shop.app.queues.list()) == before


@pytest.mark.parametrize("value", [None, "", "  "])
def test_an_unset_or_empty_token_opens_nothing(shop, monkeypatch, value):
    for name in ("TENURE_READ_TOKEN", "TENURE_ADMIN_TOKEN", "CRON_SECRET") if value is not None else ():
        monkeypatch.setenv(name, value)
    client = TestClient(dashboard(shop.app))
    for offered in ("", "Bearer", "Bearer  ", "Bearer None", "Bearer undefined", b"Bearer \xff"):
        for path in ("/api/run", "/api/jobs", "/metrics"):
            response = client.get(path, headers={"Authorization": offered})
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")


def test_tokens_come_from_the_environment_however_they_were_pasted(shop, monkeypatch):
    monkeypatch.setenv("CRON_SECRET", "tock\n")
    client = TestClient(dashboard(shop.app))
    assert client.get("/api/run", headers={"Authorization": "bearer  tock"}).status_code == 200
    with pytest.raises(ConfigurationError, match="different values"):
        dashboard(shop.app, admin_token="tock")


def test_a_session_ends_when_it_expires_or_its_token_changes(site, monkeypatch):
    def status(cookie):
        return TestClient(site).get("/api/jobs", headers=cookie).status_code

    cookie = session("admin")
    assert "admin" not in cookie["Cookie"]
    assert status(cookie) == 200
    assert status({"Cookie": cookie["Cookie"].replace("=", "=9")}) == 401
    assert status(session("an old token")) == status(session("cron")) == 401
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + access.SESSION_SECONDS + 1)  # noqa: B008
    assert status(cookie) == 401


def test_the_cookie_of_another_dashboard_on_the_same_host_locks_nobody_out(site):
    ours, theirs = session("admin")["Cookie"], session("another token")["Cookie"]
    for cookies in f"{ours}; {theirs}", f"{theirs}; {ours}":
        assert TestClient(site).get("/api/jobs", headers={"Cookie": cookies}).status_code == 200


def test_the_audit_trail_names_the_token_or_the_hosts_user(shop, api):
    async def authorize(request):
        return Grant(["Read", "manage"], name="support desk")

    job = shop.add.enqueue(1)
    api.post(f"/api/jobs/{job}/cancel")
    TestClient(dashboard(shop.app, authorize=authorize)).post(f"/api/jobs/{job}/retry")
    deeds = [(deed["actor"], deed["action"]) for deed in api.get(f"/api/jobs/{job}").json()["audit"]]
    assert deeds == [("admin token", "cancel"), ("support desk", "retry")]


@pytest.mark.parametrize("authorize", [lambda request: "alice", lambda request: object(), lambda _: 1 / 0])
def test_a_broken_authorize_opens_nothing(shop, authorize, caplog):
    assert TestClient(dashboard(shop.app, authorize=authorize)).post("/api/pause").status_code == 500
    assert not shop.app.queues.is_paused()
    assert "Traceback" in caplog.text


@pytest.mark.parametrize("path", ["/api/jobs", "/api/nothing", "/", "/metrics"])
def test_every_response_forbids_foreign_scripts_frames_and_caching(api, path):
    headers = api.get(path).headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert (headers["x-frame-options"], headers["cache-control"]) == ("DENY", "no-store")
