"""Every route and callback, for each role, an anonymous user and another territory's admin."""

import json
import re
from dataclasses import dataclass

import pytest
from dash import Input
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import iter_route_contexts
from starlette.testclient import TestClient

from app.accounts.roles import Role
from app.accounts.users import build_user, find_user, grant_role
from app.db.database import Database
from app.services.territories import create_territory
from app.tasks.storms.simulate import generate_bulletin
from app.web.authorization import CALLBACK_PATH, TERRITORY_STORE_ID
from tests.support.driver import create_driver, make_small_territory
from tests.support.web_client import create_bearer_header, open_client
from tests.web.permissions import CALLBACK_ACCESS, ROUTE_ACCESS, Access

TERRITORY_NAME = "Secretville"
TERRITORY_ID = 1
OTHER_TERRITORY_ID = 2
TERRITORY_DATA_PATTERN = re.compile(f"{TERRITORY_NAME}|Xucheng|Hai'an|storms.{{1,6}}map")
"""The territory's name, two of its districts, and the URL of its map."""
ACCESS_BY_USER = {"viewer": Access.VIEWER, "dispatcher": Access.DISPATCHER, "admin": Access.ADMIN}

PATHS_WITHOUT_TERRITORY = {
    "/",
    "{path:path}",
    "/_dash-layout",
    "/_dash-dependencies",
    "/live/changes",
    "/live/layout",
    "/uploads",
    "/sign-out",
    "/api/v1/audit",
    "/api/v1/openapi.json",
    "/api/v1/templates/{kind}",
    "/api/v1/territories",
}
PATH_VALUES = {"kind": "cells", "task": "outage", "layer": "standing", "package_name": "dash"}
QUERY_VALUES = {
    "scenario": 1,
    "territory_id": TERRITORY_ID,
    "href": "/storms",
    "storm": "Yagi",
    "wait": False,
    "row": "1",
    "series": "A",
    "lon": 110,
    "lat": 20,
}
ROWS_REQUEST = {"sortModel": [], "startRow": 0, "endRow": 9}
STORE_DATA = {
    **ROWS_REQUEST,
    "run": 1,
    "storm": "Yagi",
    "scenario": {},
    "series": "A",
    "href": "/storms?territory=1&forecast=1",
}
VALUES_BY_PROPERTY = {
    "data": STORE_DATA,
    "request": ROWS_REQUEST,
}


@dataclass
class AccessTester:
    """Sends requests that refer to the first territory's forecast and job wherever they can."""

    client: TestClient
    db: Database
    job_id: str

    def list_routes(self):
        """Return `(name, route)` pairs. Undo comes last, as the other routes need the data."""
        routes = [
            (f"{method} {route.path}", route)
            for route in iter_route_contexts(self.client.app.routes)
            if route.methods and route.path != CALLBACK_PATH
            for method in route.methods - {"HEAD"}
        ]
        return sorted(routes, key=lambda pair: pair[0].endswith("/undo"))

    def list_callbacks(self):
        """Return `(name, output)` pairs for the server-side callbacks."""
        return [
            (format_input(callback["inputs"][0]), output)
            for output, callback in self.client.app.state.dash.callback_map.items()
            if "callback" in callback
        ]

    def request_routes(self, user_name):
        """Yield the name, the path template and the response of every route."""
        path_values = PATH_VALUES | {"job": self.job_id}
        for name, route in self.list_routes():
            path = re.sub(r"{(\w+)[^}]*}", lambda match: path_values.get(match[1], "1"), route.path)
            accepted_names = {parameter.alias for parameter in get_flat_params(route.dependant)}
            query = {key: value for key, value in QUERY_VALUES.items() if key in accepted_names}
            response = self.client.request(
                name.split()[0],
                "/" + path.lstrip("/"),
                params=query | {"territory": TERRITORY_NAME},
                headers=self._create_headers(user_name),
                json={},
            )
            yield name, route.path, response

    def has_territory_state(self, output):
        territory_state = {"id": TERRITORY_STORE_ID, "property": "data"}
        return territory_state in self.client.app.state.dash.callback_map[output]["state"]

    def invoke_callback(self, output, user_name, territory_id=TERRITORY_ID):
        values_by_id = {
            TERRITORY_STORE_ID: territory_id,
            "job": self.job_id,
            "storm-layer": "standing",
            "storm-tabs": "bulletins",
        }

        def build_argument(dependency):
            if dependency["id"].startswith("{"):  # A pattern that matches no component.
                return []
            default = VALUES_BY_PROPERTY.get(dependency["property"])
            return {**dependency, "value": values_by_id.get(dependency["id"], default)}

        callback = self.client.app.state.dash.callback_map[output]
        body = {
            "output": output,
            "outputs": parse_outputs(output),
            "inputs": list(map(build_argument, callback["inputs"])),
            "state": list(map(build_argument, callback["state"])),
            "changedPropIds": [],
        }
        return self.client.post(CALLBACK_PATH, json=body, headers=self._create_headers(user_name))

    def list_callbacks_showing_territory(self, user_name):
        """Return the callbacks that send the first territory's data, with either one selected."""
        return [
            name
            for name, output in self.list_callbacks()
            if any(
                TERRITORY_DATA_PATTERN.search(
                    self.invoke_callback(output, user_name, selected).text
                )
                for selected in (TERRITORY_ID, OTHER_TERRITORY_ID)
            )
        ]

    def _create_headers(self, user_name):
        """Issue a token for each request, since `/sign-out` revokes the one that it receives."""
        return create_bearer_header(self.db, user_name) if user_name else {}


def format_input(dependency):
    component_id = dependency["id"]
    if component_id.startswith("{"):
        component_id = "{" + ",".join(json.loads(component_id)) + "}"
    return f"{component_id}.{dependency['property']}"


def parse_outputs(output):
    """Convert a key of Dash's `callback_map` to the `outputs` of a callback request."""
    outputs = [
        dict(zip(("id", "property"), name.rsplit(".", 1), strict=True))
        for name in output.strip(".").split("...")
        if "." in name
    ]
    return outputs if output.startswith("..") or not outputs else outputs[0]


@pytest.fixture
def tester(tmp_path):
    driver = create_driver(tmp_path, TERRITORY_NAME)
    driver.import_file("cells", make_small_territory().cells)
    driver.import_file("track", generate_bulletin("Yagi", 0))
    run, _ = driver.run_task()

    db = driver.context.db
    for user_name in ACCESS_BY_USER:
        grant_role(db, build_user(db, user_name), Role[user_name.upper()], driver.territory)
    other_territory = create_territory(driver.context, "Other", "UTC", "CN")
    grant_role(db, build_user(db, "outsider"), Role.ADMIN, other_territory)
    # This role must not carry over to the first territory.
    grant_role(db, find_user(db, "viewer"), Role.ADMIN, other_territory)

    with open_client(driver.context, configure_server=add_undecorated_endpoints) as client:
        job = client.app.state.web_state.scheduler.submit_main_causes(TERRITORY_ID, run.id)
        yield AccessTester(client, db, job.id)


def add_undecorated_endpoints(server):
    server.get("/undecorated")(lambda: "open")
    server.state.dash.callback(Input("undecorated", "value"))(lambda _value: None)


def test_tables_list_every_route_and_callback(tester):
    assert sorted(name for name, _ in tester.list_routes()) == sorted(ROUTE_ACCESS)
    assert {name for name, _ in tester.list_callbacks()} == set(CALLBACK_ACCESS)


def test_routes_reject_anonymous_user_unless_public(tester):
    for name, _, response in tester.request_routes(None):
        if ROUTE_ACCESS[name] is not Access.ANONYMOUS:
            assert response.status_code == 401, name
        elif response.headers["content-type"] == "application/json":
            assert response.json().get("code") not in ("stranger", "forbidden"), name


@pytest.mark.parametrize("user_name", ACCESS_BY_USER)
def test_routes_require_listed_role(tester, user_name):
    for name, path, response in tester.request_routes(user_name):
        if ROUTE_ACCESS[name] > ACCESS_BY_USER[user_name]:
            assert response.status_code == 403, name
        elif path == "/api/v1/openapi.json":
            assert response.status_code == 200
        elif ROUTE_ACCESS[name] is not Access.ANONYMOUS:
            assert response.status_code not in (401, 403, 500), name


def test_routes_hide_territory_from_outsider(tester):
    for name, path, response in tester.request_routes("outsider"):
        if ROUTE_ACCESS[name] > Access.ADMIN:
            assert response.status_code == 403, name
        elif path == "/api/v1/openapi.json":
            assert response.status_code == 200
        elif path in PATHS_WITHOUT_TERRITORY:
            assert TERRITORY_NAME not in response.text, name
        elif ROUTE_ACCESS[name] is not Access.ANONYMOUS:
            assert response.status_code in (403, 404), name


def test_viewer_may_only_read_apart_from_listed_routes():
    viewer_writes = {
        name
        for name, access in ROUTE_ACCESS.items()
        if access is Access.VIEWER and not name.startswith("GET ")
    }
    assert viewer_writes == {
        "POST /sign-out",
        "POST /api/v1/runs/{number}/causes",
        "POST /api/{path:path}",
    }


def test_callbacks_reject_anonymous_user(tester):
    for name, output in tester.list_callbacks():
        assert tester.invoke_callback(output, None).status_code == 401, name


@pytest.mark.parametrize("user_name", ACCESS_BY_USER)
def test_callbacks_require_listed_role(tester, user_name):
    for name, output in tester.list_callbacks():
        user_access = ACCESS_BY_USER[user_name]
        if user_name == "viewer" and not tester.has_territory_state(output):
            # The role in the other territory admits them, and queries are restricted to it.
            user_access = Access.ADMIN
        is_forbidden = tester.invoke_callback(output, user_name).status_code == 403
        assert is_forbidden == (CALLBACK_ACCESS[name] > user_access), name


def test_callbacks_reject_outsider(tester):
    for name, output in tester.list_callbacks():
        if CALLBACK_ACCESS[name] > Access.ADMIN or tester.has_territory_state(output):
            assert tester.invoke_callback(output, "outsider").status_code == 403, name


def test_callbacks_hide_territory_from_outsider(tester):
    assert tester.list_callbacks_showing_territory("outsider") == []
    # The same requests do return the data to a member, so the assertion above is not vacuous.
    assert len(tester.list_callbacks_showing_territory("viewer")) >= 3
