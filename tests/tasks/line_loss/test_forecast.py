import io
from datetime import date

import numpy as np
import pandas as pd
import pytest

from app.ingest.writers import to_xlsx
from app.services import exports
from app.tasks.line_loss.classification import Thresholds
from app.tasks.line_loss.task import LOSS
from tests.support.driver import create_driver
from tests.tasks.line_loss.helpers import AREA_COUNT, create_simulation, replace_energies_with_rates


def forecast_areas(driver, table):
    """Import `table`, run the default method and return the CSV export, indexed by area."""
    driver.import_file("losses", table)
    run, _ = driver.run_task(task=LOSS)
    content = exports.export_run(driver.context, run, "csv")
    return pd.read_csv(io.BytesIO(content), index_col="transformer_id")


def compute_f1_score(result, truth):
    is_faulty = truth["fault_pct"] != 0
    is_flagged = result["flagged"] == 1
    return 2 * (is_faulty & is_flagged).sum() / (is_faulty.sum() + is_flagged.sum())


@pytest.fixture
def truth():
    return create_simulation().ground_truth.set_index("transformer_id")


@pytest.fixture
def healthy_ids(truth):
    """Return the ids of the areas with no fault and a moderate technical loss."""
    return truth.index[(truth["fault_pct"] == 0) & truth["technical_pct"].between(1, 4)]


@pytest.fixture(scope="module")
def cached_result(tmp_path_factory):
    driver = create_driver(tmp_path_factory.mktemp("home"))
    return forecast_areas(driver, create_simulation().build_single_period())


@pytest.fixture
def reference_result(cached_result):
    """Return a copy of the result for the unmodified `areas`."""
    return cached_result.copy()


def test_export_starts_with_documented_columns(reference_result):
    expected = ["cluster", "loss_rate_pct", "expected_loss_pct", "flagged", "score", "reason"]
    assert list(reference_result)[:6] == expected


def test_forecast_flags_faults_and_ranks_them_first(reference_result, truth):
    assert compute_f1_score(reference_result, truth) > 0.85
    top_rows = reference_result[: reference_result["flagged"].sum()]
    assert top_rows["flagged"].all()
    assert top_rows["excess_kwh"].is_monotonic_decreasing
    assert top_rows["reason"].str.contains("Check").all()


def test_expected_loss_is_not_biased_by_faults(reference_result, truth):
    ratios = reference_result["expected_loss_pct"] / truth["technical_pct"]
    assert ratios.mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("period_count", [1, 4])
def test_expected_loss_is_independent_of_same_area_readings(
    tmp_path, areas, healthy_ids, period_count
):
    if period_count > 1:
        daily_rows = create_simulation().build_daily_periods(date(2025, 3, 9), 14).dropna()
        areas = daily_rows.groupby("transformer_id").tail(period_count)
    area_id = healthy_ids[0]
    modified = areas.copy()
    modified.loc[areas["transformer_id"] == area_id, "sold_kwh"] *= 0.85
    before = forecast_areas(create_driver(tmp_path / "before"), areas).loc[area_id]
    after = forecast_areas(create_driver(tmp_path / "after"), modified).loc[area_id]
    assert after["expected_loss_pct"] == before["expected_loss_pct"]
    assert before["flagged"] == 0
    assert after["flagged"] == 1


def to_rates_with_percent_signs(areas):
    table = replace_energies_with_rates(areas)
    table["线损率"] = table.pop("loss_rate_pct").astype(str) + "%"
    return table


def to_spreadsheet_of_fractions(areas):
    table = replace_energies_with_rates(areas)
    table["线损率(%)"] = table.pop("loss_rate_pct") / 100
    table["mean_load_rate_pct"] /= 100
    return to_xlsx(table)


def add_solar_and_unused_column(areas):
    rates = replace_energies_with_rates(areas)["loss_rate_pct"]
    return areas.assign(
        supplied_kwh=areas["supplied_kwh"] - 5, exported_kwh=5, last_month_pct=rates
    )


@pytest.mark.parametrize(
    "convert",
    [
        replace_energies_with_rates,
        to_rates_with_percent_signs,
        to_spreadsheet_of_fractions,
        add_solar_and_unused_column,
    ],
)
@pytest.mark.slow
def test_forecast_is_independent_of_loss_rate_format(driver, areas, reference_result, convert):
    columns = ["loss_rate_pct", "expected_loss_pct", "flagged", "cluster"]
    result = forecast_areas(driver, convert(areas))
    pd.testing.assert_frame_equal(
        result[columns], reference_result[columns], check_like=True, atol=1e-3
    )


def test_forecast_keeps_areas_with_missing_features_or_readings(driver, areas, truth):
    feature_names = areas.columns[3:-2]
    is_missing = np.random.default_rng(0).random((AREA_COUNT, len(feature_names))) < 0.1
    areas[feature_names] = areas[feature_names].mask(is_missing)
    areas.loc[0, feature_names] = np.nan
    areas.loc[1, "supplied_kwh"] = 0
    areas.loc[2, "sold_kwh"] = np.nan
    result = forecast_areas(driver, areas)
    assert result["expected_loss_pct"].count() == AREA_COUNT
    assert set(result.index[result["status"] == "Not computable"]) == {"T002", "T003"}
    assert compute_f1_score(result, truth) > 0.75


def test_forecast_flags_persistent_faults_but_not_transient_or_repaired(driver, areas, healthy_ids):
    days = pd.date_range("2025-03-01", periods=24)
    rates = replace_energies_with_rates(areas)
    table = pd.concat(rates.assign(time=day) for day in days)
    persistent, small_shift, one_day, last_day, repaired = healthy_ids[:5]
    for area_id, fault_days, shift_points in [
        (persistent, days[15:].drop(days[20]), 8),
        (small_shift, days[18:], 2.2),
        (one_day, days[20:21], 30),
        (last_day, days[-1:], 30),
        (repaired, days[:18], 8),
    ]:
        is_affected = (table["transformer_id"] == area_id) & table["time"].isin(fault_days)
        table.loc[is_affected, "loss_rate_pct"] += shift_points
    result = forecast_areas(driver, table).loc[healthy_ids[:5]]
    assert result["flagged"].tolist() == [1, 1, 0, 0, 0]
    assert result["since"][persistent] == "2025-03-16"
    assert result["since"][small_shift] == "2025-03-19"
    assert "Abnormal on 2025-03-21" in result["reason"][one_day]
    assert "new in the latest period" in result["reason"][last_day]


def test_thresholds_set_status_without_flagging_expected_high_loss(driver, areas):
    Thresholds(low_pct=-1, high_pct=5).save(driver.context.db, driver.territory)
    result = forecast_areas(driver, areas)
    assert ((result["status"] == "High loss") == (result["loss_rate_pct"] > 5)).all()
    assert ((result["status"] == "Negative loss") == (result["loss_rate_pct"] < -1)).all()
    expected_high = result[result["reason"].str.contains("reinforcing")]
    assert len(expected_high) > 10
    assert not expected_high["flagged"].any()


@pytest.mark.parametrize("method", LOSS.estimators.names)
@pytest.mark.slow
def test_loaded_model_explanation_sums_to_expected_loss(driver, areas, method):
    columns = [
        "transformer_id",
        "meter_count",
        "line_length_km",
        "main_section_mm2",
        "supplied_power_kw",
        "supplied_kwh",
        "sold_kwh",
    ]
    driver.import_file("losses", areas[columns].head(150))
    run, table = driver.run_task(task=LOSS, method=method)
    explanation = driver.load_run(run).explain(slice(0, 30))
    assert explanation.total == pytest.approx(table["expected_loss_pct"][:30], abs=1e-3)
