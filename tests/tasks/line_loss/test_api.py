import pytest

from tests.support.web_client import open_api_client
from tests.tasks.line_loss.helpers import create_simulation

pytestmark = pytest.mark.slow


@pytest.fixture
def client(driver):
    """Yield an API client whose requests apply to a new, empty territory."""
    with open_api_client(driver, run_jobs=True) as client:
        yield client


def test_put_thresholds_rejects_misspelled_key(client):
    thresholds = {"low_pct": -1, "high_pct": 7}
    client.put("/loss/thresholds", json=thresholds).raise_for_status()
    response = client.put("/loss/thresholds", json={"low_pct": 0, "hihg_pct": 5})
    assert response.status_code == 422
    assert response.json()["code"] == "bad_request"
    assert "hihg_pct" in response.json()["message"]
    assert client.get("/loss/thresholds").json() == thresholds


def test_geojson_export_of_forecast_or_causes_fails_with_no_coordinates(client):
    content = create_simulation(60).build_single_period().to_csv(index=False)
    client.post("/import/losses", files={"file": ("losses.csv", content)}).raise_for_status()
    forecast_id = client.post("/predict/loss").raise_for_status().json()["run"]
    causes_id = client.post(f"/runs/{forecast_id}/causes").raise_for_status().json()["run"]
    for run_id in (forecast_id, causes_id):
        response = client.get(f"/runs/{run_id}/file", params={"format": "geojson"})
        assert response.status_code == 422
        assert response.json()["code"] == "no_coordinates"
