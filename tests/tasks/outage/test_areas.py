"""A forecast by total, county, district, office, feeder and cell."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.errors import AppError
from app.db import runs
from app.services import exports
from app.services.model_registry import ModelRegistry
from app.tasks.outage import training_source
from app.tasks.outage.ensemble import Ensemble
from app.tasks.outage.intervals import IntervalModel
from app.tasks.outage.level_probabilities import PROBABILITY_COLUMNS, add_response_levels
from app.tasks.outage.task import OUTAGE
from app.tasks.situation.levels import list_report_levels
from app.tasks.storms.areas import get_default_level
from app.tasks.storms.cell_repository import build_footprints
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.response_levels import ResponseLevels
from app.tasks.storms.simulate import PAST_STORMS, Simulation
from tests.support.driver import create_driver, make_small_territory
from tests.support.web_client import open_api_client

pytestmark = pytest.mark.slow

LEVELS = ["total", "county", "district", "office", "feeder", "cell"]
PROBABILITIES = list(PROBABILITY_COLUMNS.values())


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """Return a territory that was built from transformers, so that feeders share cells."""
    driver = create_driver(tmp_path_factory.mktemp("home"))
    simulation = Simulation(600)
    driver.import_file("meters", simulation.generate_transformers())
    cells = StormRepository(driver.snapshot).cells
    simulated_rows = find_simulated_rows(simulation, cells)
    for storm in (*PAST_STORMS, "Yagi"):
        table = simulation.generate_past_storm(storm)
        shares = (table["customers_out"] / simulation.cells["customers"]).fillna(0).to_numpy()
        table = table.iloc[simulated_rows].assign(
            cell_id=cells["cell_id"].to_numpy(),
            customers_out=(shares[simulated_rows] * cells["customers"].to_numpy()).round(),
        )
        if storm == "Yagi":
            table = table.drop(columns="customers_out")
        driver.import_file("storm", table, yes=True)
    return driver


def find_simulated_rows(simulation, cells):
    return build_footprints(simulation.cells).find_nearest(
        cells["lon"].to_numpy(), cells["lat"].to_numpy()
    )


@pytest.fixture(scope="module")
def run(driver):
    return driver.run_task()[0]


@pytest.fixture(scope="module")
def client(driver):
    with open_api_client(driver, run_jobs=True) as client:
        yield client


def export_run(driver, run, **options):
    return pd.read_csv(io.BytesIO(exports.export_run(driver.context, run, "csv", **options)))


@pytest.mark.parametrize("level", LEVELS)
def test_export_by_level_adds_up_to_total_within_intervals(driver, run, level):
    table = export_run(driver, run, level=level)
    summary = OUTAGE.read_summary(run)
    assert table["area"].is_unique
    assert table["customers"].sum() == pytest.approx(summary.customers)
    assert table["customers_out"].sum() == pytest.approx(summary.customers_out, abs=len(table) / 2)
    assert (table["low"] <= table["customers_out"]).all()
    assert (table["customers_out"] <= table["high"]).all()
    assert (table["high"] <= table["customers"]).all()
    assert table[PROBABILITIES].sum(axis=1).to_numpy() == pytest.approx(1)
    assert table["response_level"].fillna("none").tolist() == [
        ResponseLevels().get_level(share) or "none" for share in table["share"]
    ]


def test_export_by_feeder_prorates_cells_by_transformer_customers(driver, run):
    shares = runs.read_result(driver.context.db, run).set_index("cell_id")["share"]
    transformers = driver.export_stored("meters")
    counts = transformers["customers"] * transformers["cell_id"].map(shares)
    expected = counts.groupby(transformers["feeder"]).sum()
    table = export_run(driver, run, level="feeder").set_index("area")
    assert table["customers_out"].to_dict() == pytest.approx(expected.to_dict(), abs=1)
    assert table["substation"].notna().all()


def test_intervals_of_smaller_areas_are_wider_in_sum(driver, run):
    tables = [export_run(driver, run, level=level) for level in ("total", "feeder", "cell")]
    total, feeders, cells = ((table["high"] - table["low"]).sum() for table in tables)
    assert total < feeders < cells


@pytest.mark.parametrize("districts", [["a", "a", "a"], ["a", "b", "b"]])
def test_only_area_of_a_level_has_the_interval_of_the_total(districts):
    rows = pd.DataFrame({"county": "X", "district": districts, "customers": [900.0, 500.0, 100.0]})
    model = IntervalModel(
        total_half_width=0.2,
        district_half_width=1,
        forecast_shares=[0, 1],
        low_shares=[0, 0.1],
        high_shares=[0.9, 1],
        severe_probabilities=[0, 1],
    )
    ensemble = Ensemble.from_single_member(np.array([0.1, 0.3, 0.5]))
    intervals = ensemble.predict_intervals(model, rows, rows.reset_index(names="cell_row"))
    county = intervals.areas.levels["county"]
    assert (*county.low, *county.high) == intervals.total
    district_interval = tuple(intervals.columns[f"district_{side}"][0] for side in ("low", "high"))
    assert (district_interval == intervals.total) == (len(set(districts)) == 1)


def test_level_option_sets_default_export_and_keeps_released_layouts(driver, client, run):
    run_id = client.post("/predict/outage", params={**client.params, "level": "office"}).json()[
        "run"
    ]
    office_run = runs.get_run(driver.context.db, run_id)
    pd.testing.assert_frame_equal(
        export_run(driver, office_run), export_run(driver, run, level="office")
    )
    assert "area" not in export_run(driver, run)
    districts = export_run(driver, office_run, layout="districts")
    pd.testing.assert_frame_equal(
        districts, export_run(driver, run, level="district")[districts.columns]
    )


def test_situation_by_level_matches_export(driver, client, run):
    situation = client.get(f"/outage/runs/{run.id}/situation", params={"level": "feeder"}).json()
    table = export_run(driver, run, level="feeder")
    assert situation["area_levels"] == LEVELS
    assert [area["area"] for area in situation["areas"]] == table["area"].tolist()
    assert [round(area["high"]) for area in situation["areas"]] == table["high"].tolist()
    total = export_run(driver, run, level="total").iloc[0]
    assert [total["low"], total["high"]] == [situation["low"], situation["high"]]
    expected = total[PROBABILITIES].tolist()
    assert list(situation["level_probabilities"].values()) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("level", LEVELS)
def test_every_level_has_situation_report_and_geojson(client, run, level):
    params = {"level": level}
    area = client.get(f"/outage/runs/{run.id}/situation", params=params).json()["areas"][0]
    assert sum(area["level_probabilities"].values()) == pytest.approx(1)
    assert client.get(f"/outage/runs/{run.id}/report", params=params).status_code == 200
    collection = client.get(f"/runs/{run.id}/file", params=params | {"format": "geojson"}).json()
    assert collection["features"][0]["properties"]["area"] == area["area"]


def test_backtest_export_by_level_has_row_per_storm_and_area(driver):
    run, cells = driver.run_task("backtest", method="wind_curve")
    table = export_run(driver, run, level="office")
    expected = cells.groupby("storm")["actual"].sum().to_dict()
    assert table.groupby("storm")["actual"].sum().to_dict() == pytest.approx(expected)


def test_network_labels_are_not_model_features(driver, run):
    assert not {"office", "feeder", "substation"} & set(driver.load_run(run).model.card.columns)


def test_pinned_model_with_network_feature_still_serves(tmp_path, monkeypatch):
    simulation = Simulation(300, has_network=True)
    driver = create_driver(tmp_path).import_history(simulation, PAST_STORMS[:1])
    with monkeypatch.context() as patch:  # Release 0.1.0 trained on such columns.
        patch.setattr(training_source, "find_network_columns", lambda _names: {})
        run, expected = driver.forecast_storm(simulation.generate_weather("Yagi"))
    assert "office" in driver.load_run(run).model.card.columns
    ModelRegistry(driver.context, driver.territory, OUTAGE).activate(run.model_version, pinned=True)
    later_run, table = driver.run_task()
    assert later_run.model_version == run.model_version
    pd.testing.assert_frame_equal(table, expected)


def test_ranking_by_feeder_has_ranks_and_no_levels(tmp_path):
    simulation = Simulation(300, has_network=True)
    driver = create_driver(tmp_path)
    driver.import_file("cells", simulation.cells)
    run, _ = driver.forecast_storm(simulation.generate_weather("Yagi"))
    table = export_run(driver, run, level="feeder")
    assert table["rank"].tolist() == list(range(1, simulation.cells["feeder"].nunique() + 1))
    assert table[["customers_out", "response_level", *PROBABILITIES]].isna().all(axis=None)


def test_total_with_missing_weather_has_outage_rate_of_summary(tmp_path):
    driver = create_driver(tmp_path)
    simulation = make_small_territory()
    driver.import_history(simulation)
    driver.import_file("storm", simulation.generate_weather("Yagi")[::2], yes=True)
    run, _ = driver.run_task()
    assert run.summary["cells_without_data"] > 0
    total = export_run(driver, run, level="total").iloc[0]
    assert total["customers"] == run.summary["customers"]
    assert total["share"] == pytest.approx(run.summary["share"], abs=1e-4)


def test_default_levels_skip_levels_with_one_area():
    segments = pd.DataFrame({"cell_id": ["1", "2"], "county": "Xuwen", "office": ["A", "B"]})
    assert get_default_level(segments) == "office"
    assert get_default_level(segments.drop(columns="office")) == "cell"
    assert list_report_levels(segments) == ["office", "total"]


def test_missing_level_is_refused_before_forecast(tmp_path):
    simulation = make_small_territory()
    driver = create_driver(tmp_path).import_history(simulation, PAST_STORMS[:1])
    with pytest.raises(AppError, match="total, district, cell"):
        driver.run_task(storm=PAST_STORMS[0], level="feeder")
    assert runs.list_runs(driver.context.db, driver.territory.id, "outage", "predict") == []


@pytest.mark.parametrize(
    "customers", [{"customers": [1000]}, {"customers": [4000], "covered": 1000}]
)
def test_level_probabilities_agree_with_interval(customers):
    table = pd.DataFrame({**customers, "customers_out": 150, "low": 50, "high": 300})
    row = add_response_levels(table, ResponseLevels()).iloc[0]
    assert row["response_level"] == "II"
    assert row[PROBABILITIES[:3]].tolist() == pytest.approx([0.1, 0.4, 0.4])


def test_level_probabilities_are_missing_without_interval():
    table = pd.DataFrame(
        {"customers": [1000, 0], "customers_out": [20, 0], "low": np.nan, "high": np.nan}
    )
    table = add_response_levels(table, ResponseLevels())
    assert table["response_level"].fillna("none").tolist() == ["IV", "none"]
    assert table[PROBABILITIES].isna().all(axis=None)


@given(st.lists(st.integers(0, 1000), min_size=3, max_size=3).map(sorted))
def test_level_probabilities_form_distribution(counts):
    table = pd.DataFrame([counts], columns=["low", "customers_out", "high"]).assign(customers=1000)
    probabilities = add_response_levels(table, ResponseLevels())[PROBABILITIES].iloc[0]
    assert probabilities.min() >= 0
    assert probabilities.sum() == pytest.approx(1)
