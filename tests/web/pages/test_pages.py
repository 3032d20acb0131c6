"""What pages say and what forms do, without a browser."""

import logging
import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient

from tenure import Permanent, current
from tenure.api import census, search
from tenure.web import dashboard
from tenure.web.pages.job import _timeline


def words(node):
    return " ".join(node.get_text(" ").split())


def listed(page):
    return [int(box["value"]) for box in page.select("[name=id]")]


def test_awkward_values_are_shown_exactly(url, shop, read, monkeypatch):
    # pytest's handlers would copy the lone surrogate into this test's report, which xdist cannot send.
    monkeypatch.setattr(logging.root, "handlers", [])

    @shop.app.workflow
    def awkward(flow, numbers: list[int], text: str) -> list[int]:
        logging.getLogger("shop").warning("logged \0 and \ud800")
        current().progress(2**53 + 1, 2**53 + 3)
        flow.step("keep", lambda: [number + 2 for number in numbers])
        if text:
            raise Permanent("raised \0 and \ud800")
        return [number + 4 for number in numbers]

    failing, passing = (awkward.enqueue([2**53 + 1, 2**64], text) for text in ("a\0b", ""))
    shop.app.tick()

    shown = words(read(f"/jobs/{failing.id}"))
    for number in 2**53 + 1, 2**64, 2**53 + 3, 2**64 + 2:
        assert str(number) in shown
    for text in r'"a\u0000b"', r"logged \x00 and \ud800", r"raised \x00 and \ud800":
        assert text in shown
    result = read(f"/jobs/{passing.id}").select_one("[aria-label=Result]")
    assert words(result) == f"[ {2**53 + 5}, {2**64 + 4} ]"
    assert f"numbers=[{2**53 + 1}, {2**64}]" in words(read("/jobs"))
    assert r"raised \x00 and \ud800" in words(read("/failures"))


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("/", "No worker is running"),
        ("/jobs", "Enqueue a job"),
        ("/jobs?state=Blocked", "behind a concurrency key"),
        ("/jobs?state=failed&reason=dead_letter", "keeps crashing"),
        ("/jobs?search=x", "Clear the filters"),
        ("/failures", "No failures"),
        ("/schedules", "@app.task(cron="),
        ("/workers", "tenure worker --app"),
    ],
)
def test_an_empty_page_says_what_would_fill_it(read, path, advice):
    assert advice in words(read(path).main)


def test_the_overview_charts_what_ran_and_warns_of_what_did_not(shop, read):
    shop.app.enqueue_many(
        [shop.add.prepare(1), shop.add.prepare(2), shop.add.prepare(3), shop.refuse.prepare()]
    )
    shop.app.tick()
    late = shop.add.using(run_at=datetime.now(UTC) - timedelta(hours=1)).enqueue(4)
    shop.add.enqueue(5)

    for period in "5m", "1h", "24h", "7d":
        page = read("/", period=period)
        throughput, failures, _ = map(words, page.select("figcaption b"))
        assert throughput.startswith("3 succeeded")
        assert failures == "1 25.0% of 4 attempts"
    assert "1 job is past due" in words(page.select_one("#health"))
    assert listed(read(page.find("a", string="See the past-due jobs")["href"])) == [late.id]


def test_the_banner_warns_of_a_stopped_schedule_until_it_is_resumed_or_deleted(url, shop, read):
    schedules = shop.app.schedules
    for name, patience in ("a", 1), ("b", 1), ("patient", 9):
        schedules.put(name, shop.refuse.prepare(), every="1h", stop_after_failures=patience)
        schedules.trigger(name)
    schedules.pause("patient")
    shop.app.tick()
    schedules.edit("a", every="2h", stop_after_failures=1)

    banner = read("/").select_one("#health")
    assert "2 schedules were stopped by their failures" in words(banner)
    stopped = read(banner.find("a", string="See the stopped schedules")["href"])
    assert [words(link) for link in stopped.select("td a")] == ["a", "b"]
    schedules.delete("b")
    assert shop.app.health().problems == ["The schedule 'a' was stopped by its failures."]
    schedules.resume("a")
    assert "Healthy" in words(read("/").select_one("#health"))


def test_a_count_that_stopped_at_the_cap_says_so(shop, read, monkeypatch):
    monkeypatch.setattr(census, "CAP", 3)
    shop.app.enqueue_many(shop.add.prepare(n) for n in range(5))
    assert "Queued 3+" in words(read("/").select_one("#counts"))
    assert "Queued 3+" in words(read("/jobs", queue="default").select_one("#tabs"))


def test_paging_keeps_the_filter_and_reaches_every_job(shop, read):
    wanted = [shop.add.using(tags=["odd"] * (n % 2)).enqueue(n).id for n in range(10)][1::2]
    pages = [read("/jobs", tag="odd", limit=2)]
    while older := pages[-1].select_one("[rel=next]"):
        pages.append(read(older["href"]))
    assert [one for page in pages for one in listed(page)] == wanted[::-1]


def test_a_search_that_stopped_early_offers_to_go_on(shop, read, monkeypatch):
    shop.add.enqueue(77)
    monkeypatch.setattr(search, "_PATIENCE", 0)
    page = read("/jobs", search="77")
    assert "No match so far" in words(page)
    monkeypatch.undo()
    assert listed(read(page.select_one("[rel=next]")["href"])) == [1]


def test_a_bulk_action_passes_over_a_selected_job_that_left_the_filter(shop, submit):
    stays, leaves = (shop.add.using(delay="1h").enqueue(n) for n in range(2))
    shop.app.jobs.run_now(leaves)
    page = submit("/jobs/bulk?state=scheduled", action="cancel", id=[stays.id, leaves.id])
    assert "Cancelled 1 job. 1 had moved on" in words(page)
    assert "Select some jobs" in words(submit("/jobs/bulk", action="delete"))
    assert [job.get().state for job in (stays, leaves)] == ["cancelled", "queued"]
    assert "Deleted 2 jobs" in words(submit("/jobs/bulk", action="delete", everything="on"))


def test_a_workflow_links_to_its_children_and_they_to_it(shop, read):
    @shop.app.workflow
    def fan_out(flow) -> None:
        flow.gather("all", [shop.refuse.prepare(), *map(shop.add.prepare, range(9))], return_exceptions=True)

    job = fan_out.enqueue()
    shop.app.tick()
    steps = read(f"/jobs/{job.id}").select_one("#steps")
    assert len(listed(read(steps.find("a", string="and 2 more")["href"]))) == 10
    child = read(steps.select_one("li a.failed")["href"])
    assert "Traceback (most recent call last)" in words(child)
    assert child.select_one(f"dd a[href='/jobs/{job.id}']")


def test_a_wait_of_days_leaves_room_on_the_timeline_for_a_step_of_seconds():
    at = [datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=n) for n in (0, 5, 7 * 86400)]
    steps = [SimpleNamespace(started_at=start, finished_at=end) for start, end in pairwise(at)]
    brief, long = _timeline(SimpleNamespace(finished_at=None), steps, at[-1])
    assert 10 < brief.width == long.left < long.width


def test_the_workers_page_shows_roles_and_load(shop, read, wait_until):
    from tenure import Worker

    with Worker(shop.app, node_name="north", concurrency=7, queues=["mail"]):
        wait_until(lambda: len(shop.app.health().leaders) == 2)
        row = words(read("/workers").select_one("tbody tr"))
    for part in "north", "Scheduler", "Sweeper", "mail", "0 of 7":
        assert part in row


def test_the_enqueue_form_takes_options_as_people_type_them(shop, submit):
    submit(
        "/enqueue", task="add", arguments='{"a": 1}', when="2999-01-31 09:00 utc", priority="-2", tags="a, b,"
    )
    job = shop.app.jobs.get(1)
    assert (job.run_at, job.priority, job.tags) == (datetime(2999, 1, 31, 9, tzinfo=UTC), -2, ["a", "b"])


@pytest.mark.parametrize(
    ("path", "mistake", "cause"),
    [
        ("/enqueue", {"arguments": '{"a": "one"}'}, "Argument 'a'"),
        ("/enqueue", {"arguments": "a=1"}, "JSON object"),
        ("/enqueue", {"task": "ad"}, "Did you mean 'add'"),
        ("/enqueue", {"when": "2030-01-31T09:00"}, "time zone"),
        ("/enqueue", {"priority": "high"}, "whole number"),
        ("/schedule/edit", {"when": "61 * * * *"}, "cron"),
        ("/schedule/edit", {"when": "soon"}, "not a duration"),
        ("/schedule/edit", {"name": "taken"}, "already a schedule"),
    ],
)
def test_a_mistake_in_a_form_is_explained_and_nothing_typed_is_lost(shop, submit, path, mistake, cause):
    shop.app.schedules.put("taken", shop.add.prepare(7), every="1d")
    fields = {"name": "new", "task": "add", "arguments": '{"a": 1}', "when": "1h"} | mistake
    page = submit(path, 400, **fields)
    assert cause in words(page.select_one("[role=alert]"))
    assert (page.textarea.string, page.select_one("[name=when]")["value"]) == (
        fields["arguments"],
        fields["when"],
    )
    assert shop.app.jobs.list() == []
    assert [one.arguments for one in shop.app.schedules.list()] == [{"a": 7}]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/jobs?state=done", 400, "not a state"),
        ("/jobs?older_than=%00", 400, "not a duration"),
        ("/jobs/99", 404, "99"),
        ("/schedule?name=none", 404, "none"),
        ("/?period=1y", 400, "must be one of"),
        ("/static/..%2Faccess.py", 404, "no page"),
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(read, path, status, cause):
    assert cause in words(read(path, status).select_one("[role=alert]"))


def test_editing_a_schedule_keeps_what_the_form_does_not_show(url, shop, read, submit):
    @shop.app.task(name="locked")
    def locked(user: str, password: str) -> None:
        raise Permanent("no")

    call, on_stop = locked.using(priority=4).prepare("a", "hunter2"), shop.add.prepare(5)
    shop.app.schedules.put("s", call, every="1h", stop_after_failures=1, on_stop=on_stop)
    shown = read("/schedule/edit", name="s").textarea.string
    assert "hunter2" not in shown
    fields = {"editing": "yes", "name": "s", "task": "locked", "when": "@daily", "stop_after_failures": "1"}

    submit("/schedule/edit", arguments=shown, **fields)
    assert shop.app.schedules.trigger("s").get().priority == 4
    submit("/schedule/edit", arguments=shown.replace('"a"', '"b"'), **fields)
    assert shop.app.schedules.get("s").arguments == {"user": "b", "password": "hunter2"}
    shop.app.tick()
    assert [job.arguments for job in shop.app.jobs.list(task="add")] == [{"a": 5}]


def test_no_page_shows_a_secret(shop, read):
    keyed = shop.log_in.using(concurrency_key="login:{password}", rate_limit="1/h", rate_key="{password}")
    done, blocked = keyed.enqueue("a", "hunter2"), keyed.enqueue("b", "hunter2")
    shop.app.schedules.put("s", shop.log_in.prepare("a", "hunter2"), every="1h")
    shop.app.tick()
    assert blocked.get().state == "blocked"
    for path in "/jobs", f"/jobs/{done.id}", f"/jobs/{blocked.id}", "/schedule?name=s":
        page = str(read(path))
        assert "[redacted]" in page
        assert "hunter2" not in page


def test_a_reader_is_offered_nothing_that_changes_anything(shop, api, read):
    job = shop.approve.enqueue()
    shop.refuse.enqueue()
    shop.app.schedules.put("s", shop.add.prepare(1), every="1h")
    shop.app.tick()
    api.headers["Authorization"] = "Bearer reader"
    for path in "/", "/jobs", f"/jobs/{job.id}", "/failures", "/queues", "/schedules", "/schedule?name=s":
        page = read(path)
        assert page.select("form[method=post] button") == []
        assert page.find_all("a", href=re.compile("enqueue|edit")) == []


@pytest.mark.parametrize("elsewhere", ["//example.invalid", "/\\example.invalid", "https://example.invalid"])
def test_signing_in_never_leads_to_another_site(site, elsewhere):
    client = TestClient(site, follow_redirects=False)
    assert client.get("/sign-in", params={"token": "admin", "next": elsewhere}).headers["location"] == "/"
    assert client.post("/sign-in", data={"token": "admin", "back": elsewhere}).headers["location"] == "/"


def test_a_dashboard_with_no_token_says_how_to_open_it(shop):
    response = TestClient(dashboard(shop.app)).get("/")
    assert response.status_code == 401
    assert "TENURE_ADMIN_TOKEN" in response.text
    assert "<form" not in response.text
