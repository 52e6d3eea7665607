"""The load routes and CLI commands."""

import io
from datetime import timedelta

import pandas as pd
import pytest

from tests.support.driver import create_driver
from tests.support.harness import run_cli_json
from tests.support.trained_models import copy_models
from tests.support.web_client import open_api_client
from tests.tasks.load.helpers import TODAY, create_simulation, import_history, issue_forecasts

pytestmark = pytest.mark.slow

ADJUSTMENT = {
    "series": "B2",
    "start": "2024-08-15",
    "end": "2024-08-16",
    "change_mw": 40,
    "reason": "=fair",
}


@pytest.fixture(scope="module")
def trained_driver(tmp_path_factory):
    """Return a territory whose first forecasts have trained both models."""
    driver = import_history(create_driver(tmp_path_factory.mktemp("trained")))
    issue_forecasts(driver)
    return driver


@pytest.fixture
def client(driver, trained_driver):
    """Yield an API client for a new territory that has readings, weather, limits and models."""
    copy_models(trained_driver, import_history(driver))
    driver.import_file("buses", create_simulation().generate_limits())
    with open_api_client(driver, run_jobs=True) as client:
        yield client


@pytest.fixture
def run_id(client):
    """Run a peak and a load forecast, and return the run id of the latter."""
    client.post("/predict/peak").raise_for_status()
    return client.post("/predict/load").raise_for_status().json()["run"]


def get_json(client, path, **parameters):
    return client.get(path, params=parameters).raise_for_status().json()


def export_run(client, run_id, **parameters):
    response = client.get(f"/runs/{run_id}/file", params=parameters).raise_for_status()
    return pd.read_csv(io.BytesIO(response.content))


def create_adjustment(client):
    return client.post("/load/adjustments", json=ADJUSTMENT).raise_for_status().json()["adjustment"]


@pytest.mark.server
def test_cli_backtests_period_with_lead_and_cutoff(tmp_path, driver):
    import_history(driver)
    output_path = tmp_path / "backtest.csv"
    options = ["--from", "2024-08-01", "--to", "2024-08-10", "--lead", "7d", "--cutoff", "09:00"]
    summary = run_cli_json(
        driver.context.settings.home,
        "backtest",
        "peak",
        "-t",
        "Test",
        *options,
        "--out",
        output_path,
    )
    table = pd.read_csv(output_path)
    expected_mape = 100 * (table["forecast"] / table["actual"] - 1).abs().mean()
    assert list(table) == ["series_id", "time", "forecast", "low", "high", "actual"]
    assert len(table) == 30
    assert table["time"].max() == "2024-08-10"
    assert summary["mape_pct"] == pytest.approx(expected_mape, abs=1e-3)


def test_contributions_sum_to_forecast(client, run_id):
    explanation = get_json(client, f"/runs/{run_id}/reasons", series="B2", row="2024-08-15 10:00")
    total = explanation["baseline"] + sum(item["contribution"] for item in explanation["reasons"])
    assert total == pytest.approx(explanation["forecast"]["forecast"], abs=1e-3)


def test_warmer_scenario_raises_forecast(client, run_id):
    table = export_run(client, run_id).query("series_id == 'B2'")
    scenario = pd.DataFrame(get_json(client, "/load/what-if", series="B2", warmer_c=3))
    assert scenario["forecast"].mean() > 1.04 * table["forecast"].mean()


@pytest.mark.usefixtures("run_id")
def test_overload_risk_follows_adjustment_and_withdrawal(client):
    def get_risk():
        return next(row for row in get_json(client, "/load/watch") if row["series_id"] == "B2")

    unadjusted = get_risk()
    assert unadjusted["status"] == "unlikely"
    adjustment_id = create_adjustment(client)
    adjusted = get_risk()
    assert adjusted["status"] == "likely"
    assert adjusted["first_crossing"].startswith(ADJUSTMENT["start"])
    client.delete(f"/load/adjustments/{adjustment_id}").raise_for_status()
    assert get_risk() == unadjusted


def test_adjustment_of_observed_period_is_rejected(client):
    response = client.post("/load/adjustments", json=ADJUSTMENT | {"start": "2024-08-13"})
    assert response.json()["code"] == "already_read"


def test_adjustment_with_unknown_key_is_rejected(client):
    response = client.post("/load/adjustments", json=ADJUSTMENT | {"change_kw": 40})
    assert response.status_code == 422
    assert get_json(client, "/load/adjustments") == []


def test_export_includes_adjustment_in_both_layouts(client, run_id):
    unadjusted = export_run(client, run_id)
    assert list(unadjusted) == ["series_id", "time", "forecast", "low", "high"]

    create_adjustment(client)
    table = export_run(client, run_id)
    adjusted_rows = table[table["reason"] == "'=fair"]  # The export escapes formulas.
    changes_mw = adjusted_rows["forecast"] - adjusted_rows["model_forecast"]
    assert table["model_forecast"].equals(unadjusted["forecast"])
    assert changes_mw.tolist() == pytest.approx([40] * 24)

    by_day = export_run(client, run_id, shape="days")
    assert by_day.shape == (3 * 7, 2 + 24)
    assert by_day.query("series_id == 'B2'")["10:00"].iloc[1] == adjusted_rows["forecast"].iloc[10]
    single_day = export_run(client, run_id, shape="days", day="2024-08-15")
    assert single_day.equals(by_day.query("date == '2024-08-15'").reset_index(drop=True))


@pytest.mark.usefixtures("run_id")
def test_adjustment_is_scored_and_final_once_observed(client):
    adjustment_id = create_adjustment(client)
    load = create_simulation().generate_load(TODAY + timedelta(days=2))
    load = load.query("time >= '2024-08-14'")
    load.loc[(load["series_id"] == "B2") & (load["time"] >= "2024-08-15"), "load_mw"] += 40
    files = {"file": ("load.csv", load.to_csv(index=False))}
    client.post("/import/load", files=files).raise_for_status()

    report = get_json(client, "/load/record", series="B2")
    (adjustment,) = report["adjustments"]
    assert adjustment["model_error_mw"] == pytest.approx(40, abs=3)
    assert adjustment["adjusted_error_mw"] < 3
    assert set(report["error_by_lead_pct"]) == {"1", "2"}
    assert client.delete(f"/load/adjustments/{adjustment_id}").json()["code"] == "already_read"


@pytest.mark.usefixtures("run_id")
def test_routes_report_no_forecast_after_readings_are_undone(client):
    (record,) = [record for record in get_json(client, "/imports") if record["kind"] == "load"]
    client.post(f"/imports/{record['import']}/undo").raise_for_status()
    responses = [
        client.get("/load/watch"),
        client.get("/load/what-if", params={"series": "B2", "warmer_c": 3}),
        client.get("/load/record", params={"series": "B2"}),
    ]
    for response in responses:
        assert response.status_code == 404, response.url
        assert response.json()["code"] == "no_forecast"
