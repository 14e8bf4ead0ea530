import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import checks

from tests.faces.web.serving import CREATE, INGEST, TOKEN

ROUTES = [("POST", CREATE), ("POST", INGEST), ("GET", "/api/notifications/recent")]


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_the_server_does_what_its_document_says(server, macbook, method, path, mode):
    schema = schemathesis.openapi.from_dict(server.ask("/openapi.json").json)
    schema.validate()
    checks.load_all_checks()
    # A schema cannot say "not blank" or "an id in the log", so it allows more than the server.
    excluded = [checks.positive_data_acceptance]
    # The document lists 413, but the library does not count it as a refusal by default.
    refusals = schema.config.checks.negative_data_rejection
    refusals.expected_statuses = [*refusals.expected_statuses, "413"]
    statuses = set()

    @settings(max_examples=25, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(schema[path][method].as_strategy(generation_mode=mode))
    def conforms(case):
        headers = {"Authorization": f"Bearer {server.orders_token if method == 'GET' else TOKEN}"}
        reply = case.call_and_validate(macbook.url, headers=headers, excluded_checks=excluded)
        statuses.add(reply.status_code)

    conforms()
    assert (200 if mode.is_positive else 400) in statuses
