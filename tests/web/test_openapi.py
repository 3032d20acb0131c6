import schemathesis
from hypothesis import HealthCheck, Phase, given, settings, strategies
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

EXAMPLES = 12
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


def test_the_document_has_every_route_of_the_api(site, api):
    document = api.get("/api/openapi.json").json()
    schemathesis.openapi.from_dict(document).validate()
    described = {(method.upper(), path) for path, methods in document["paths"].items() for method in methods}
    served = {(one.method, one.path.replace(":path", "")) for one in site.state.endpoints}
    assert described == {(method, path) for method, path in served if path.startswith("/api/")}


def test_generated_requests_find_no_server_error_and_no_undocumented_answer(
    shop, site, api, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    document = api.get("/api/openapi.json").json()
    for name in ("NewJob", "NewSchedule"):  # or every request would stop at an unknown task
        document["components"]["schemas"][name]["properties"]["task"] = {"enum": ["echo"]}
    schema = schemathesis.openapi.from_dict(document)
    schema.app = site
    shop.approve.enqueue(), shop.refuse.enqueue(), shop.echo.enqueue()
    shop.app.schedules.put("0", shop.add.prepare(1), every="1h")
    shop.app.tick()

    for operation in (found.ok() for found in schema.get_all_operations()):

        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(strategies.one_of(map(operation.as_strategy, GenerationMode)))
        def holds(case):
            case.call_and_validate(headers={"Authorization": "Bearer admin"}, checks=CHECKS)

        holds()
