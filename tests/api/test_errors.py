"""Invalid requests and server failures, all of which get the standard error body."""

import re
from datetime import date

import pytest

from app.db.inspection_tables import Inspection
from app.db.inspections import add_inspections
from app.services import territories
from app.services.schemas import ErrorResponse
from app.tasks.outage.task import OUTAGE
from app.web.middleware import MAX_BODY_BYTES
from tests.support.driver import create_driver
from tests.support.simulated_data import import_task_data
from tests.support.web_client import open_api_client

VALID_BODIES = {
    "POST /territories": {"name": "New", "timezone": "UTC", "country": "CN"},
    "POST /channels": {"name": "Mail", "url_env": "GALEGRID_TEST_UNSET_URL"},
    "POST /feeds": {"name": "SCADA", "kind": "load", "directory": "/srv/scada"},
    "POST /feeds/files/{number}/retry": {"answer": "dmy"},
    "PUT /calendar": {"holidays": ["2026-09-07"]},
    "PUT /outage/levels": {"from_pct": [30, 15, 5, 1]},
    "PUT /loss/thresholds": {"low_pct": 0, "high_pct": 10},
    "POST /loss/inspections": {"areas": ["T1"], "assignee": "Team 1", "due_date": "2026-09-07"},
    "POST /loss/inspections/{number}/reassign": {"assignee": "Team 2"},
    "POST /loss/inspections/{number}/close": {"outcome": "theft"},
    "POST /loss/inspections/{number}/correct": {"outcome": "no_fault"},
    "PUT /restoration/rates": {"crew_hours_per_job": 4},
    "POST /outage/runs/{run}/scenarios": {"name": "North", "scenario": {"north_km": 50}},
    "POST /situation/estimates": {"run": 1},
    "POST /situation/reports": {"issuing_unit": "Dispatch"},
    "POST /load/adjustments": {
        "series": "A",
        "start": "2026-09-07T08:00",
        "end": "2026-09-07T10:00",
        "change_mw": 1,
        "reason": "Maintenance",
    },
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Open a territory with outage forecast 1 and inspection 1. No test changes its data."""
    driver = import_task_data(create_driver(tmp_path_factory.mktemp("home")), OUTAGE)
    driver.run_task(method="mean")
    inspection = Inspection(
        territory_id=driver.territory.id,
        state="open",
        assignee="Team 1",
        due_date=date(2026, 9, 7),
        transformer_id="T1",
        finding="unexplained",
        is_simulated=True,
    )
    add_inspections(driver.context.db, [inspection])
    with open_api_client(driver, run_jobs=True) as client:
        yield client


def assert_error(response, expected_status, expected_code):
    """Assert that `response` is a standard error, and return its message."""
    assert response.status_code == expected_status, response.text
    error = ErrorResponse.model_validate_json(response.content, extra="forbid")
    assert error.code == expected_code
    return error.message


@pytest.mark.parametrize(
    ("path", "parameters", "expected_code"),
    [
        ("/nothing", {}, "unknown_route"),
        ("/runs/999", {}, "unknown_run"),
        ("/jobs/x", {}, "unknown_job"),
        ("/export/cells", {"territory": "x"}, "unknown_territory"),
    ],
)
def test_unknown_resource_is_404_in_requested_language(client, path, parameters, expected_code):
    response = client.get(path, params=parameters, headers={"Accept-Language": "zh-CN,zh;q=0.9"})
    assert re.search("没有|不存在", assert_error(response, 404, expected_code))


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [({"strom": "Yagi"}, "“strom”"), ({"wait": "soon"}, "query wait")],
)
def test_unknown_or_invalid_parameter_is_rejected_by_name(client, parameters, expected_message):
    response = client.post("/predict/outage", params=parameters)
    assert expected_message in assert_error(response, 422, "bad_request")


@pytest.mark.parametrize(
    ("path", "name", "value"),
    [
        ("/predict/outage", "lead", "2d"),
        ("/predict/outage", "series", "A"),
        ("/backtest/outage", "from", "2026-01-01"),
        ("/train/load", "inputs", "track"),
        ("/predict/load", "storm", "Yagi"),
        ("/predict/peak", "storm", "Yagi"),
        ("/predict/wind", "storm", "Yagi"),
        ("/backtest/wind", "cutoff", "09:00"),
        ("/predict/loss", "lead", "2d"),
        ("/predict/loss", "series", "A"),
    ],
)
def test_option_of_other_task_is_rejected(client, path, name, value):
    response = client.post(path, params={name: value})
    assert f"“{name}” does not apply" in assert_error(response, 422, "bad_request")


def test_export_layout_of_other_task_is_rejected(client):
    response = client.get("/runs/1/file", params={"shape": "days"})
    assert "“shape=days” does not apply" in assert_error(response, 422, "bad_request")


def test_valid_bodies_cover_every_json_request_body(client):
    operations = {
        f"{method.upper()} {path.removeprefix('/api/v1')}"
        for path, path_item in client.get("/openapi.json").json()["paths"].items()
        for method, operation in path_item.items()
        if "application/json" in operation.get("requestBody", {}).get("content", {})
    }
    assert operations == set(VALID_BODIES)


@pytest.mark.parametrize("operation", VALID_BODIES)
def test_unknown_body_key_is_rejected_by_name(client, operation):
    method, path = operation.split()
    query = {"territory": "Test", "storm": "Yagi"} if path == "/situation/reports" else None
    body = VALID_BODIES[operation] | {"misspelled": 1}
    response = client.request(method, path.format(run=1, number=1), params=query, json=body)
    assert assert_error(response, 422, "bad_request") == (
        "The request is not valid: body misspelled: Extra inputs are not permitted."
    )


def test_unknown_scenario_key_is_rejected_by_name(client):
    body = {"name": "North", "scenario": {"north_km": 50, "stronger": 10}}
    response = client.post("/outage/runs/1/scenarios", json=body)
    assert "scenario stronger: Extra inputs" in assert_error(response, 422, "bad_request")


def test_malformed_json_is_rejected(client):
    headers = {"Content-Type": "application/json"}
    assert_error(client.post("/territories", content="{", headers=headers), 422, "bad_request")


@pytest.mark.parametrize(
    ("method", "path", "expected_status"),
    [("DELETE", "/territories", 405), ("PUT", "/imports", 405), ("GET", "/predict/outage", 404)],
)
def test_wrong_method_is_unknown_route(client, method, path, expected_status):
    assert_error(client.request(method, path), expected_status, "unknown_route")


@pytest.mark.parametrize("is_chunked", [False, True])
def test_oversized_body_is_413(client, is_chunked):
    body = b" " * (MAX_BODY_BYTES + 1)
    response = client.post(
        "/territories",
        content=iter([body]) if is_chunked else body,
        headers={"Content-Type": "application/json"},
    )
    assert_error(response, 413, "too_large")


def test_unhandled_exception_is_logged_and_not_disclosed(client, monkeypatch, caplog):
    def raise_error(_context):
        raise RuntimeError("internal detail")

    monkeypatch.setattr(territories, "describe_territories", raise_error)
    response = client.get("/territories")
    message = assert_error(response, 500, "internal")
    assert response.headers["X-Request-ID"] in message
    assert "internal detail" not in message
    assert "Traceback" in caplog.text
    assert "in raise_error" in caplog.text
    assert "RuntimeError: internal detail" in caplog.text
