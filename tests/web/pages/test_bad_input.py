"""The forms and addresses of the pages, which schemathesis does not reach."""

from tenure.web.filters import FILTERS

AWKWARD = [
    "",
    "\0",
    "²",
    "-1",
    "9" * 30,
    "1e999",
    "[" * 2000,
    "9999-12-31T23:59Z",
    "900000 days",
    "0 0 30 2 *",
]
ORDINARY = {
    "name": "s",
    "task": "echo",
    "arguments": "{}",
    "when": "1h",
    "action": "cancel",
    "id": "2",
    "signal": "amount",
    "value": "1",
    "step": "ask",
}
FIELDS = {
    "GET /jobs": [*FILTERS, "limit", "before"],
    "GET /jobs/1": ["steps"],
    "GET /schedules": ["search", "start", "stopped"],
    "GET /schedule": ["name"],
    "POST /jobs/bulk": ["action", "id", "ids", "back"],
    "POST /jobs/1/signal": ["signal", "value", "step"],
    "POST /jobs/1/retry": ["from_step"],
    "POST /jobs/3/reschedule": ["when"],
    "POST /enqueue": ["task", "arguments", "when", "queue", "priority", "tags"],
    "POST /schedule/edit": ["name", "arguments", "when", "tz", "missed", "stop_after_failures"],
    "POST /schedule/trigger": ["name"],
    "POST /queues/pause": ["name"],
    "POST /queues/run": ["name"],
}


def test_no_value_in_any_field_is_a_server_error(shop, api):
    shop.approve.enqueue(), shop.refuse.enqueue(), shop.add.using(delay="1h").enqueue(1)
    shop.app.schedules.put("s", shop.echo.prepare(), every="1h")
    shop.app.tick()
    api.follow_redirects = False
    for line, names in FIELDS.items():
        method, path = line.split()
        for name, value in ((name, value) for name in names for value in AWKWARD):
            sent = ORDINARY | {"editing": "yes", name: value}
            response = api.request(method, path, **{"params" if method == "GET" else "data": sent})
            assert response.status_code < 500, (line, name, value[:30])
    for path in "/", "/jobs", "/schedules":
        assert api.get(path).status_code == 200
