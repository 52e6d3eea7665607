"""The OpenAPI document is complete, and real responses conform to it."""

import pytest
from fastapi.routing import iter_route_contexts
from pydantic import TypeAdapter

from app.tasks.registry import TASKS
from tests.support.driver import create_driver
from tests.support.simulated_data import FILE_BUILDERS
from tests.support.web_client import open_api_client

FREE_FORM_OPERATIONS = ["GET /api/v1/models/{task}/{version}/workings"]
ERROR_CONTENT = {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorResponse"}}}


@pytest.fixture(scope="module")
def document(tmp_path_factory):
    with open_api_client(create_driver(tmp_path_factory.mktemp("home"))) as client:
        return client.get("/openapi.json").raise_for_status().json()


@pytest.fixture
def operations(document):
    """Return the operations under `/api/v1`, by method and path."""
    return {
        f"{method.upper()} {path}": operation
        for path, path_item in document["paths"].items()
        for method, operation in path_item.items()
        if path != "/healthz"
    }


def is_free_form(schema, components):
    """Return whether `schema`, an alternative of it or its items accept any JSON object."""
    if "$ref" in schema:
        return is_free_form(components[schema["$ref"].rpartition("/")[2]], components)
    if "anyOf" in schema:
        return any(is_free_form(variant, components) for variant in schema["anyOf"])
    if schema.get("type") == "array":
        return is_free_form(schema.get("items", {}), components)
    if schema.get("type") == "object":
        return not schema.get("properties")
    return "type" not in schema


def test_document_lists_api_operations(operations):
    assert "POST /api/v1/predict/{task}" in operations
    assert len(operations) >= 42
    assert all(" /api/v1/" in name for name in operations)


def test_success_responses_have_typed_schemas(document, operations):
    components = document["components"]["schemas"]
    free_form_operations = []
    for name, operation in operations.items():
        statuses = [status for status in operation["responses"] if status.startswith("2")]
        assert statuses, name
        for status in set(statuses) - {"204"}:
            content = operation["responses"][status].get("content")
            assert content, name
            if any(is_free_form(media["schema"], components) for media in content.values()):
                free_form_operations.append(name)
    assert free_form_operations == FREE_FORM_OPERATIONS


def test_error_responses_have_standard_schema(document, operations):
    components = document["components"]["schemas"]
    assert components["ErrorResponse"]["required"] == ["code", "message"]
    assert "HTTPValidationError" not in components
    for name, operation in operations.items():
        error_content = {
            status: response["content"]
            for status, response in operation["responses"].items()
            if not status.startswith("2")
        }
        assert error_content == {"4XX": ERROR_CONTENT, "5XX": ERROR_CONTENT}, name


def test_operations_require_bearer_token(document, operations):
    scheme = document["components"]["securitySchemes"]["token"]
    assert scheme["type"] == "http"
    assert scheme["scheme"] == "bearer"
    for name, operation in operations.items():
        assert operation["security"] == [{"token": []}], name


def assert_conforms(client, route_path, response):
    """Assert that `response` has exactly the keys and types of the route's response model.

    The routes that return a job's result bypass FastAPI's response validation.
    """
    assert response.status_code == 200, response.text
    (route,) = (
        route
        for route in iter_route_contexts(client.app.routes)
        if route.path == f"/api/v1{route_path}"
    )
    adapter = TypeAdapter(route.response_model)
    value = adapter.validate_json(response.content, strict=True, extra="forbid")
    assert adapter.dump_python(value, mode="json") == response.json()


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
@pytest.mark.slow
def test_job_responses_conform_to_response_models(driver, task):
    with open_api_client(driver, run_jobs=True) as client:
        for file_type_name, table in FILE_BUILDERS[task.name]():
            files = {"file": ("in.csv", table.to_csv(index=False))}
            response = client.post(f"/import/{file_type_name}", params={"yes": True}, files=files)
            assert_conforms(client, "/import/{kind}", response)

        parameters = {"method": task.baselines[0]}
        response = client.post(f"/train/{task.name}", params=parameters)
        assert_conforms(client, "/train/{task}", response)
        for operation in ("backtest", "predict"):
            response = client.post(f"/{operation}/{task.name}", params=parameters)
            assert_conforms(client, f"/{operation}/{{task}}", response)
            run_path = f"/runs/{response.json()['run']}"
            assert_conforms(client, "/runs/{number}", client.get(run_path))
        assert_conforms(client, "/runs/{number}/causes", client.post(f"{run_path}/causes"))
