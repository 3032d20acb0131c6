import json
import re

import pytest
from starlette.testclient import TestClient

from tenure import Outcome
from tenure.web import dashboard

SECRET = "s3cr3t-value"


def test_no_route_shows_a_secret_wherever_it_is_kept(shop, site, api):
    @shop.app.task(name="after")
    def after(outcome: Outcome) -> None: ...

    @shop.app.workflow(name="connect", concurrency_key="account:{api_key}")
    def connect(flow, api_key: str) -> None:
        flow.step("log-in", lambda: {"accessToken": api_key})
        flow.sleep("rest", "1h")

    shop.echo.using(meta={"Authorization": SECRET}).enqueue({"deep": [{"X-Api-Key": [SECRET]}]}, SECRET)
    shop.log_in.using(on_success=after, unique="once:{password}").enqueue("shown", SECRET)
    connect.enqueue(SECRET), connect.enqueue(SECRET)
    shop.app.schedules.put("1", shop.log_in.prepare("shown", SECRET), every="1h")
    shop.app.tick()
    assert shop.app.jobs.counts(state="blocked")["blocked"] == len(shop.app.jobs.list(task="after")) == 1

    paths = [one.path for one in site.state.endpoints if one.method == "GET" and one.right == "read"]
    filled = {re.sub("{.*?}", id, path) for path in paths for id in "12345"}
    shown = {path: api.get(path).text for path in filled}
    assert [path for path, text in shown.items() if SECRET in text] == [], (
        "Show explain() through visit.redact.explanation."
    )
    assert shown["/api/jobs/5"].count('{"user":"shown","password":"[redacted]"}') == 2


def test_search_cannot_find_out_a_secret(shop, api):
    job = shop.log_in.enqueue("shown", SECRET)
    for guess in ({"search": SECRET[:3]}, {"search": SECRET}, {"arg": f"password={SECRET}"}):
        assert api.get("/api/jobs", params=guess).json() == {"jobs": [], "before": None}
        assert not any(api.get("/api/jobs/counts", params=guess).json().values())
        assert api.post("/api/jobs/cancel", params=guess).json() == {"changed": 0}
    assert api.get("/api/jobs?search=shown").json()["jobs"][0]["id"] == job.id
    assert api.post("/api/jobs/cancel?search=shown").json() == {"changed": 1}


@pytest.mark.parametrize(
    ("names", "shown"),
    [(["USER"], ["[redacted]", SECRET]), ("user, pass", ["[redacted]"] * 2), ([], ["shown", SECRET])],
)
def test_the_list_of_secret_names_can_be_set(shop, names, shown):
    job = shop.log_in.enqueue("shown", SECRET)
    client = TestClient(dashboard(shop.app, authorize=lambda request: "read", redact=names))
    assert list(client.get(f"/api/jobs/{job}").json()["arguments"].values()) == shown


def test_editing_a_schedule_keeps_the_secret_that_was_not_shown(shop, api):
    shop.app.schedules.put("sync", shop.log_in.prepare("old", SECRET), every="1h")
    edited = api.get("/api/schedules/sync").json()["arguments"] | {"user": "new"}
    api.put("/api/schedules/sync", json={"task": "log_in", "arguments": edited, "every": "2h"})
    assert shop.app.schedules.get("sync").arguments == {"user": "new", "password": SECRET}


def test_a_hidden_value_is_neither_handed_to_another_task_nor_saved_as_its_mask(shop, api):
    @shop.app.task(name="tell")
    def tell(user: str, password: str) -> str:
        return password

    shop.app.schedules.put("sync", shop.log_in.prepare("old", SECRET), every="1h")
    before, shown = shop.app.schedules.list(), {"user": "old", "password": "[redacted]"}
    form = {"editing": "yes", "name": "sync", "task": "tell", "when": "1h", "arguments": json.dumps(shown)}
    for refused in (
        api.put("/api/schedules/sync", json={"task": "tell", "arguments": shown, "every": "1h"}),
        api.put("/api/schedules/copy", json={"task": "log_in", "arguments": shown, "every": "1h"}),
        api.post("/schedule/edit", data=form),
    ):
        assert (refused.status_code, "Type each [redacted] again" in refused.text) == (400, True)
    assert shop.app.schedules.list() == before
