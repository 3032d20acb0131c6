import pytest
from prometheus_client.parser import text_string_to_metric_families

from tenure import State
from tenure.web.visit import MOST_BYTES


def ids(response):
    return [job["id"] for job in response.json()["jobs"]]


def test_a_job_is_enqueued_run_and_retried_over_http(url, api):
    made = api.post("/api/jobs", json={"task": "refuse", "arguments": {"text": "full"}, "tags": ["x"]})
    assert (made.status_code, made.json()["created"]) == (201, True)
    path = f"/api/jobs/{made.json()['id']}"
    assert "worker" in api.get(f"{path}/explain").json()["explanation"]
    assert api.post("/api/run").json()["failed"] == 1
    job = api.get(path).json()
    assert (job["state"], job["tags"], job["attempts"][0]["outcome"]) == ("failed", ["x"], "permanent")
    assert [group["ids"] for group in api.get("/api/jobs/failures").json()] == [[job["id"]]]
    assert api.post(f"{path}/retry").json() == {"changed": 1}
    again = api.post(f"{path}/retry")
    assert (again.status_code, "is queued" in again.json()["error"]) == (409, True)
    assert api.get("/api/overview").json()["counts"]["queued"] == 1


def test_awkward_values_keep_every_digit_or_are_refused(url, shop, api):
    data = '[9007199254740993,18446744073709551615,"a\\u0000b","<script>"]'
    made = api.post("/api/jobs", content=f'{{"task":"echo","arguments":{{"data":{data}}}}}')
    big = shop.add.enqueue(2**64, 1)
    for bad in ("NaN", "Infinity", "1e999", '"\\ud800"', "[" * 5000 + "]" * 5000):
        refused = api.post("/api/jobs", content=f'{{"task":"echo","arguments":{{"data":{bad}}}}}')
        assert refused.status_code == 400, bad
    assert api.post("/api/run").json()["succeeded"] == 2
    assert api.get(f"/api/jobs/{made.json()['id']}").text.count(data) == 2
    assert '"result":18446744073709551617' in api.get(f"/api/jobs/{big}").text
    assert ids(api.get("/api/jobs", params={"arg": f"a={2**64}"})) == [big.id]
    for name in ("search", "queue", "task", "tag", "reason", "waiting_for"):
        assert api.get("/api/jobs", params={name: "a\0'%"}).status_code in (200, 400)


def test_one_job_can_be_moved_copied_cancelled_and_deleted(shop, api):
    job = shop.add.enqueue(1)
    path = f"/api/jobs/{job}"
    for action, body, state in [
        ("reschedule", {"delay": "1h"}, "scheduled"),
        ("run-now", None, "queued"),
        ("cancel", None, "cancelled"),
    ]:
        assert api.post(f"{path}/{action}", json=body).json() == {"changed": 1}
        assert job.get().state == state
    assert shop.app.jobs.get(api.post(f"{path}/duplicate").json()["id"]).arguments == {"a": 1}
    assert api.delete(path).json() == {"changed": 1}
    assert api.get(path).status_code == api.post(f"{path}/delete").status_code == 404


def test_pages_of_a_filter_hold_each_matching_job_once(shop, api):
    jobs = shop.app.enqueue_many(shop.add.prepare(n % 2) for n in range(9))
    shop.refuse.enqueue()
    query, seen = {"state": "Queued, failed", "queue": "default", "arg": "a=0", "limit": 2, "before": ""}, []
    while query["before"] is not None:
        page = api.get("/api/jobs", params=query)
        seen += ids(page)
        query["before"] = page.json()["before"]
    assert seen == [job.id for job in jobs[::-2]]
    assert api.get("/api/jobs/counts?queue=mail").json()["queued"] == 1


def test_a_bulk_action_changes_what_matches_and_no_slip_widens_it(shop, api):
    first, second, _ = shop.add.enqueue(1), shop.add.enqueue(2), shop.refuse.enqueue()
    for slip in ("", "?queu=mail", "?state=queued&queue=", "?id=", "?all=false", "?past_due=false"):
        assert api.post(f"/api/jobs/cancel{slip}").status_code == 400, slip
    assert api.post("/api/jobs/cancel?all=true", json={"queue": "mail"}).status_code == 400
    assert api.post("/api/jobs/cancel?queue=mail").json() == {"changed": 1}
    assert api.post(f"/api/jobs/cancel?id={first},{second}&arg=a=2").json() == {"changed": 1}
    assert first.get().state is State.QUEUED
    assert api.post("/api/jobs/delete?all=true").json() == {"changed": 3}


def test_a_workflow_is_signalled_and_retried_from_a_step(shop, api):
    job = shop.approve.enqueue()
    api.post("/api/run")
    assert ids(api.get("/api/jobs?waiting_for=amount")) == [job.id]
    path, answer = f"/api/jobs/{job}/signal", {"signal": "amount", "value": 4, "step": "ask"}
    assert api.post(path, json=answer | {"value": "four"}).status_code == 400
    assert [api.post(path, json=answer).json()["sent"] for _ in range(2)] == [True, False]
    api.post("/api/run")
    assert job.result(0) == 5
    assert api.post(path, json={"signal": "amount", "value": 4}).status_code == 409
    assert api.post(f"/api/jobs/{job}/retry", json={"from_step": "ask"}).json() == {"changed": 1}
    assert [step["name"] for step in api.get(f"/api/jobs/{job}").json()["steps"]] == ["first"]


def test_a_schedule_is_made_paused_triggered_and_deleted(shop, api):
    path, body = "/api/schedules/source:7/a b", {"task": "add", "arguments": {"a": 1}, "cron": "0 5 * * *"}
    assert api.put(path, json=body | {"tz": "Europe/Berlin"}).json() == {"name": "source:7/a b"}
    api.post(f"{path}/pause")
    assert api.get(path).json()["paused"]
    api.post(f"{path}/resume")
    job = api.post(f"{path}/trigger").json()["id"]
    assert api.post(f"{path}/trigger").status_code == 409
    (listed,) = api.get("/api/schedules").json()
    assert (listed["paused"], listed["tz"], listed["runs"][0]["job"]) == (False, "Europe/Berlin", job)
    assert [api.delete(path).status_code for _ in range(2)] == [200, 404]


def test_a_queue_and_the_cluster_have_separate_switches(shop, api):
    api.post("/api/queues/mail/pause")
    api.post("/api/pause")
    assert api.get("/api/health").json()["paused"]
    api.post("/api/resume")
    assert {one["name"]: one["paused"] for one in api.get("/api/queues").json()} == {
        "default": False,
        "mail": True,
    }
    api.post("/api/queues/mail/resume")
    assert not shop.app.queues.is_paused("mail")


@pytest.mark.parametrize(
    ("query", "body", "ran"),
    [
        ("", None, 3),
        ("queue=mail", None, 1),
        ("queue=mail,default&cache_buster=1", None, 3),
        ("queue=mail&allQueues=true", None, 3),
        ("queue=mail&allQueues=false", None, 1),
        ("limit=2&budget=20s&max_duration=30", None, 2),
        ("budget=0", None, 0),
        ("", {"queue": ["default"], "limit": 1}, 1),
    ],
)
def test_the_run_endpoint_is_one_tick_with_the_options_that_clocks_send(shop, api, query, body, ran):
    shop.add.enqueue(1), shop.echo.enqueue(), shop.refuse.enqueue()
    cron = {"Authorization": "Bearer cron"}
    assert (
        api.request("POST" if body else "GET", f"/api/run?{query}", json=body, headers=cron).json()["ran"]
        == ran
    )
    assert shop.app.jobs.counts()[State.QUEUED] == 3 - ran


def test_the_run_endpoint_reads_a_form_and_prefers_the_query_string(shop, api):
    shop.add.enqueue(1), shop.refuse.enqueue()
    report = api.post("/api/run?limit=5", data={"queue": "mail", "limit": 0}).json()
    assert (report["queues"], report["ran"]) == (["mail"], 1)


def test_the_run_endpoint_fires_schedules_unless_told_not_to(shop, api, wait_until):
    shop.app.schedules.put("often", shop.add.prepare(1), every="1s")
    due = shop.app.schedules.get("often").next_run.timestamp()
    wait_until(lambda: shop.app.store.now() > due)
    assert api.get("/api/run?disableScheduling=true").json()["fired"] == 0
    assert api.get("/api/run").json()["fired"] >= 1


@pytest.mark.parametrize(
    ("request_line", "body", "status", "says"),
    [
        ("GET /api/jobs?limit=201", "", 400, "from 1 to 200"),
        ("GET /api/jobs?state=done", "", 400, "succeeded"),
        ("GET /api/jobs?stat=failed", "", 400, "Did you mean 'state'"),
        ("GET /api/jobs/first", "", 400, "not a job id"),
        ("GET /api/run?budget=soon", "", 400, "not a duration"),
        ("GET /api/activity?period=1y", "", 400, "Use days"),
        ("POST /api/jobs", "{", 400, "JSON body"),
        ("POST /api/jobs", '{"task": "ad"}', 400, "Did you mean 'add'"),
        ("POST /api/jobs", '{"task": "add", "arguments": {"a": "1"}}', 400, "Argument 'a'"),
        ("POST /api/jobs", " " * (MOST_BYTES + 1), 413, "4 MiB"),
        ("PUT /api/jobs", "", 405, "Not Allowed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_one_sentence_that_says_why(api, request_line, body, status, says):
    response = api.request(*request_line.split(), content=body)
    assert (response.status_code, says in response.json()["error"]) == (status, True), response.text


def test_metrics_describe_the_cluster(url, shop, api):
    shop.add.enqueue(1), shop.refuse.enqueue()
    api.post("/api/run")
    shop.add.using(queue='odd"\\name').enqueue(1)
    figures = {
        (sample.name.removeprefix("tenure_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(api.get("/metrics").text)
        for sample in family.samples
    }
    assert figures["jobs", 'odd"\\name', "queued"] == figures["jobs", "mail", "failed"] == 1
    assert figures["attempts_succeeded_total", "default"] == figures["attempts_failed_total", "mail"] == 1
    assert figures["queue_oldest_seconds", 'odd"\\name'] > figures["queue_oldest_seconds", "mail"] == 0
    assert sum(point["attempts"] for point in api.get("/api/activity").json()) == 2
