"""Saving, listing, comparing and deleting scenarios."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from app.db import imports
from app.tasks.outage import scenarios
from app.tasks.storms.hazard import Scenario
from tests.support.driver import create_driver
from tests.support.web_client import open_api_client
from tests.tasks.outage.helpers import generate_agency_bulletin, import_track_history


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return import_track_history(create_driver(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="module")
def client(driver):
    with open_api_client(driver) as client:
        yield client


def forecast_bulletin(driver, storm, fix_index=0, **perturbation):
    """Import a bulletin and forecast it. Return the import's id and the run's id."""
    bulletin = generate_agency_bulletin(fix_index, storm, **perturbation)
    record = driver.import_file("track", bulletin, yes=True)
    return record.id, driver.run_task(storm=storm)[0].id


def save_scenario(client, run_id, name, **scenario):
    body = {"name": name, "scenario": scenario}
    return client.post(f"/outage/runs/{run_id}/scenarios", json=body)


def list_scenarios(client, storm):
    return client.get("/outage/scenarios", params={**client.params, "storm": storm}).json()


def get_situation(client, run_id, **scenario):
    return client.get(f"/outage/runs/{run_id}/situation", params=scenario).json()


def test_comparison_applies_scenarios_to_newer_bulletin_and_survives_undo(driver, client):
    import_id, first_run_id = forecast_bulletin(driver, "Compared")
    saved = save_scenario(client, first_run_id, "北移", north_km=40).json()
    weaker = save_scenario(client, first_run_id, "Weaker", stronger_pct=-20).json()
    assert (
        saved["customers_out"] == get_situation(client, first_run_id, north_km=40)["customers_out"]
    )
    assert saved["bulletin_status"] == "latest"

    _, run_id = forecast_bulletin(driver, "Compared", 2, strength=0.8)
    assert list_scenarios(client, "Compared")[0] == saved | {"bulletin_status": "superseded"}
    params = {"scenario": [saved["number"], weaker["number"]]}
    results = client.get(f"/outage/runs/{run_id}/comparison", params=params).json()
    assert [result["name"] for result in results] == [None, "北移", "Weaker"]
    assert results[1]["customers_out"] != saved["customers_out"]
    for result in results:
        situation = get_situation(client, run_id, **result["scenario"])
        assert result["customers_out"] == situation["customers_out"]
        assert result["high"] == situation["high"]
        assert result["response_level"] == situation["level"]
        assert result["worst_areas"] == situation["areas"][:3]
    situation = get_situation(client, run_id, level="total")
    (change,) = situation["changes"]
    assert change["after"] == situation["customers_out"]

    imports.undo_import(driver.context.db, driver.territory.id, import_id)
    after_undo = client.get(f"/outage/scenarios/{saved['number']}").json()
    assert after_undo == saved | {"bulletin_status": "undone"}


def test_name_is_unique_until_deleted(driver, client):
    _, run_id = forecast_bulletin(driver, "Named")
    saved = save_scenario(client, run_id, "Worst case", stronger_pct=20).json()
    assert save_scenario(client, run_id, " worst  CASE", stronger_pct=20).json() == saved
    assert "scenario_exists" in save_scenario(client, run_id, "Worst case", east_km=5).text
    assert "bad_name" in save_scenario(client, run_id, " ", east_km=5).text
    assert "empty_scenario" in save_scenario(client, run_id, "Unchanged").text
    assert list_scenarios(client, "Named") == [saved]

    assert client.delete(f"/outage/scenarios/{saved['number']}").status_code == 204
    assert client.delete(f"/outage/scenarios/{saved['number']}").status_code == 404
    params = {"scenario": saved["number"]}
    assert client.get(f"/outage/runs/{run_id}/comparison", params=params).status_code == 404
    assert save_scenario(client, run_id, "Worst case", east_km=5).status_code == 201


def test_concurrent_saves_store_one_scenario(driver, client):
    _, run_id = forecast_bulletin(driver, "Concurrent")
    body = scenarios.ScenarioCreate(name="North", scenario=Scenario(north_km=30))
    with ThreadPoolExecutor(4) as executor:
        futures = [
            executor.submit(scenarios.save_scenario, driver.context, run_id, body) for _ in range(4)
        ]
    (saved,) = list_scenarios(client, "Concurrent")
    assert {future.result().record_id for future in futures} == {saved["number"]}
