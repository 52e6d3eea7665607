"""Typical API scripts, against a server process and its worker."""

import http.client
import io
import json
from operator import itemgetter
from uuid import uuid4

import httpx
import pandas as pd
import pytest

from app.tasks.storms.simulate import PAST_STORMS
from tests.support.driver import make_small_territory
from tests.support.harness import run_server

pytestmark = pytest.mark.server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("home")) as server:
        yield server


@pytest.fixture
def client(server):
    """Create a territory with cells and past storms, whose name needs URL encoding."""
    name = f"湛江 a/b? {uuid4().hex}"
    simulation = make_small_territory()
    with server.create_client(params={"territory": name}) as client:
        territory = {"name": name, "timezone": "Asia/Shanghai", "country": "CN"}
        assert client.post("/territories", json=territory).status_code == 201
        upload_table(client, "cells", simulation.cells).raise_for_status()
        history = pd.concat(map(simulation.generate_past_storm, PAST_STORMS))
        upload_table(client, "storm", history).raise_for_status()
        yield client


def upload_table(client, file_type_name, table, **parameters):
    files = {"file": ("in.csv", table.to_csv(index=False))}
    return client.post(f"/import/{file_type_name}", params=parameters, files=files)


def download_table(client, path, **parameters):
    content = client.get(path, params=parameters).raise_for_status().content
    return pd.read_csv(io.BytesIO(content), dtype={"cell_id": str})


def test_import_train_predict_explain_and_export(client):
    version = client.post("/train/outage").json()["version"]
    weather = make_small_territory().generate_weather("Yagi")
    weather = weather.drop(columns="storm").rename(columns={"gust_ms": "G"})
    upload_table(client, "storm", weather, storm="Yagi", column="G=gust_ms").raise_for_status()

    summary = client.post("/predict/outage", params={"storm": "Yagi"}).json()
    table = download_table(client, f"/runs/{summary['run']}/file")
    assert summary["model"] == version
    assert summary["customers_out"] == round(table["customers_out"].sum())

    explanation = client.get(f"/runs/{summary['run']}/reasons", params={"row": "007"}).json()
    total = explanation["baseline"] + sum(item["contribution"] for item in explanation["reasons"])
    assert total == pytest.approx(table.set_index("cell_id")["share"]["007"], abs=1e-5)

    exported_table = download_table(client, "/export/storm", storm="Yagi")
    assert exported_table["gust_ms"].tolist() == weather["G"].tolist()


def test_backtest_file_has_outcome_of_every_cell(client):
    run_id = client.post("/backtest/outage").json()["run"]
    assert download_table(client, f"/runs/{run_id}/file")["actual"].count() == 900


def test_import_question_lists_choices_and_import_can_be_undone(client):
    counts = pd.DataFrame({"storm": ["List"], "cell_id": ["001"], "customers_out": [5]})
    response = upload_table(client, "storm", counts)
    assert response.status_code == 422
    assert response.json()["choices"] == ["zero", "unknown"]

    import_id = upload_table(client, "storm", counts, unlisted="zero").json()["import"]
    assert client.post(f"/imports/{import_id}/undo").status_code == 204
    assert client.get("/export/storm", params={"storm": "List"}).status_code == 404


@pytest.mark.parametrize("language", ["en", "zh"])
def test_templates_import_unchanged(server, language):
    with server.create_client(params={"territory": language}) as client:
        client.post("/territories", json={"name": language, "timezone": "UTC", "country": "CN"})
        for file_type_name in ("cells", "storm"):
            template = client.get(f"/templates/{file_type_name}", params={"language": language})
            files = {"file": ("template.csv", template.content)}
            report = client.post(f"/import/{file_type_name}", files=files).json()
            assert report["rows"] == 2
            assert all(column["column"].isascii() for column in report["columns"])


def test_oversized_upload_is_rejected_before_body_is_sent(server):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=10)
    connection.request("POST", "/api/v1/import/storm", headers={"Content-Length": "2000000000"})
    response = connection.getresponse()
    error = json.loads(response.read())
    connection.close()
    assert response.status == 413
    assert error["code"] == "too_large"
    assert "1,500 MB" in error["message"]


def test_health_check_reports_database(server):
    assert httpx.get(f"{server.url}/healthz").json()["database"] == "ok"


def test_model_has_comparison_and_shap_sample(client):
    version = client.post("/train/outage").json()["version"]
    comparison = client.get(f"/models/outage/{version}/scoreboard").json()
    assert comparison["beats_baselines"]
    assert set(comparison["methods"]) == {"galegrid", "wind_curve", "mean", "zero"}
    sample = client.get(f"/models/outage/{version}/shap").json()
    assert sample["labels"]["gust_ms"] == "Gust"
    assert len(sample["contributions"]["gust_ms"]) == len(sample["rows"])


def test_model_is_activated_rolled_back_and_deleted(client):
    first_version = client.post("/train/outage").json()["version"]
    second_version = client.post("/train/outage", params={"method": "wind_curve"}).json()["version"]
    path = f"/models/outage/{second_version}"

    assert client.post(f"{path}/activate", params={"pinned": True}).json()["pinned"]
    models = client.get("/models/outage").json()
    assert second_version in [model["version"] for model in models if model["active"]]
    assert client.delete(path).json()["code"] == "active_model"
    assert client.post(f"{path}/rollback").json()["version"] == first_version
    assert client.delete(path).status_code == 204
    assert client.get(path).status_code == 404


def test_main_cause_is_largest_contribution(client):
    run_id = client.post("/predict/outage", params={"storm": "Rammasun"}).json()["run"]
    causes_run_id = client.post(f"/runs/{run_id}/causes").json()["run"]
    causes = download_table(client, f"/runs/{causes_run_id}/file").dropna()
    assert len(causes) > 200
    for cell in causes.iloc[::60].itertuples():
        explanation = client.get(f"/runs/{run_id}/reasons", params={"row": cell.cell_id}).json()
        assert cell.cause == max(explanation["reasons"], key=itemgetter("contribution"))["input"]
