"""Restoration forecasts and backtests of the simulated territory, through the services."""

import numpy as np
import pandas as pd
import pytest

from app.core.errors import AppError
from app.services.current_forecast import StaleReason, get_current_forecast
from app.tasks.restoration.service import explain_restoration, get_restoration_view
from app.tasks.restoration.simulate import generate_snapshots
from app.tasks.restoration.task import RESTORATION
from app.tasks.storms.simulate import PAST_STORMS, generate_bulletin, read_best_track
from tests.support.driver import create_driver
from tests.support.web_client import open_api_client
from tests.tasks.restoration.helpers import (
    HOUR,
    STORM,
    TERRITORY,
    get_landfall,
    import_repair_history,
    import_snapshots,
    predict,
    read_export,
)

pytestmark = pytest.mark.slow

DOCUMENTED_COLUMNS = (
    "storm area customers customers_out_now peak restored_50_at restored_90_at restored_99_at "
    "restored_90_early restored_90_late"
)


@pytest.fixture(scope="module")
def restoring(tmp_path_factory):
    """Return a driver with three past storms and two days of counts, and its forecast."""
    driver = import_repair_history(create_driver(tmp_path_factory.mktemp("home")))
    driver.import_file("track", generate_bulletin(STORM, 2), yes=True)
    import_snapshots(driver, 48)
    return driver, predict(driver)


def test_export_has_a_row_per_district_with_its_latest_count(restoring):
    driver, run = restoring
    table = read_export(driver, run)
    counts = generate_snapshots(TERRITORY, STORM, 48).groupby("time")["customers_out_now"].sum()

    assert list(table.columns[:10]) == DOCUMENTED_COLUMNS.split()
    assert len(table) == len(TERRITORY.cells.groupby(["county", "district"]))
    assert table["customers_out_now"].sum() == counts.iloc[-1]
    assert run.summary["origin"] == (get_landfall() + 48 * HOUR).isoformat()
    assert run.summary["total"]["peak"] == counts.max()
    assert run.summary["past_storms"] == len(PAST_STORMS)


def test_curves_of_every_level_add_up_to_the_total(restoring):
    driver, run = restoring
    total = read_export(driver, run, "curves", "total").set_index("time")["forecast"]

    assert list(total.index[[0, -1]]) == [get_landfall() + hours * HOUR for hours in (49, 384)]
    for level in ("county", "district", "office", "feeder", "cell"):
        sums = read_export(driver, run, "curves", level).groupby("time")["forecast"].sum()
        assert sums.to_numpy() == pytest.approx(total.to_numpy(), abs=1), level


def test_view_uses_stored_total_curve_only_for_the_total(restoring):
    driver, run = restoring
    view = get_restoration_view(driver.context, run.id)
    assert view.outlook.total_curve
    for level in ("total", "county"):
        exported = read_export(driver, run, "curves", level)
        area = exported["area"].iloc[0]
        curve = view.build_area_curve(level, area, 336 * HOUR)
        expected = exported["forecast"][exported["area"] == area]
        assert curve["forecast"].to_numpy() == pytest.approx(expected.to_numpy(), abs=1), level


def test_forecast_is_close_to_the_later_simulated_counts(restoring):
    driver, run = restoring
    forecast = read_export(driver, run, "curves", "total").set_index("time")["forecast"]
    actual = generate_snapshots(TERRITORY, STORM, 300).groupby("time")["customers_out_now"].sum()
    errors = (forecast - actual).dropna()
    assert errors.abs().sum() / actual[errors.index].sum() < 0.35


def test_api_export_summary_and_explanation_agree(restoring):
    driver, run = restoring
    table = read_export(driver, run).set_index("area")
    area = table["customers_out_now"].idxmax()
    path = f"/restoration/runs/{run.id}"
    with open_api_client(driver) as client:
        rows = {row["area"]: row for row in client.get(f"{path}/areas").json()}
        (total,) = client.get(f"{path}/areas", params={"level": "total"}).json()
        curve = client.get(f"{path}/curve", params={"area": area, "lead": "2d"}).json()
        explanation = client.get(f"{path}/reasons", params={"area": area}).json()
        unknown_area = client.get(f"{path}/curve", params={"area": "Atlantis"})

    assert total == run.summary["total"]
    assert pd.Timestamp(rows[area]["restored_90_at"]) == table.loc[area, "restored_90_at"]
    assert curve["counts"][-1]["customers_out"] == table.loc[area, "customers_out_now"]
    exported = read_export(driver, run, "curves").query("area == @area")[:48]
    assert [point["high"] for point in curve["forecast"]] == pytest.approx(list(exported["high"]))
    hours = (table.loc[area, "restored_90_at"] - pd.Timestamp(run.summary["origin"])) / HOUR
    reasons = {reason["input"]: reason["contribution"] for reason in explanation["reasons"]}
    assert explanation["baseline"] + sum(reasons.values()) == pytest.approx(hours)
    assert reasons["restored_pct"] < 0
    assert abs(reasons["solar_hour"]) < 7
    assert (unknown_area.status_code, unknown_area.json()["code"]) == (404, "unknown_area")


def test_bulletin_alone_gives_a_rise_and_a_fall_that_counts_then_replace(driver):
    import_repair_history(driver, PAST_STORMS[:2])
    driver.import_file("track", generate_bulletin(STORM, 0), yes=True)
    run = predict(driver)
    curve = read_export(driver, run, "curves", "total").set_index("time")["forecast"]
    view = get_restoration_view(driver.context, run.id)
    explanation = explain_restoration(driver.context, view, "total", "total")

    assert run.summary["origin"] == "2024-09-05T20:00:00"
    assert run.summary["total"]["customers_out_now"] is None
    assert curve.iloc[0] < curve.max() / 50
    assert abs(curve.idxmax() - get_landfall()) < 16 * HOUR
    assert curve.iloc[-1] < curve.max() / 10
    reasons = {item.feature: item for item in explanation.contributions}
    assert reasons["wait_h"].contribution > 20
    expected_rate_pct = 100 * view.table["total_out"].sum() / view.table["customers"].sum()
    assert reasons["outage_rate_pct"].value == pytest.approx(expected_rate_pct, rel=0.05)

    def get_stale_reason():
        current = get_current_forecast(driver.context, driver.snapshot, RESTORATION, STORM)
        return current.stale_reason

    assert get_stale_reason() is None
    import_snapshots(driver, 24)
    assert get_stale_reason() is StaleReason.DATA_CHANGED
    assert predict(driver).model_version == run.model_version
    assert get_stale_reason() is None


def test_counts_alone_are_forecast_on_default_rates(driver):
    driver.import_file("cells", TERRITORY.cells)
    import_snapshots(driver, 24)
    summary = RESTORATION.read_summary(predict(driver))

    assert summary.past_storm_count == 0
    assert summary.origin < summary.total.restored_90_early < summary.total.restored_90_late
    assert "default repair rates" in str(RESTORATION.list_warnings(summary)[0])


def test_cells_without_a_count_are_forecast_from_the_wind_with_a_warning(driver):
    driver.import_file("cells", TERRITORY.cells)
    driver.import_file("track", generate_bulletin(STORM, 2), yes=True)
    counts = generate_snapshots(TERRITORY, STORM, 24)
    counted_ids = TERRITORY.cells["cell_id"][::2]
    options = {"answers": {"unlisted": "unknown"}, "yes": True}
    driver.import_file("outages", counts[counts["cell_id"].isin(counted_ids)], **options)
    run = predict(driver)
    uncounted = read_export(driver, run, level="cell").query("area not in @counted_ids")

    assert uncounted["customers_out_now"].isna().all()
    assert uncounted["peak"].sum() > run.summary["total"]["counted_peak"] / 5
    warnings = RESTORATION.list_warnings(RESTORATION.read_summary(run))
    assert f"{run.summary['uncounted_out']:,} customers" in str(warnings[-1])


def test_area_that_is_restored_after_the_wind_has_no_future_time(driver):
    driver.import_file("cells", TERRITORY.cells)
    driver.import_file("track", generate_bulletin(STORM, 2), yes=True)
    import_snapshots(driver, 24)
    run = predict(driver)
    cells = read_export(driver, run, level="cell").query("customers_out_now == 0")

    assert (cells["peak"] == cells["counted_peak"]).all()
    assert cells["restored_99_late"].max() <= pd.Timestamp(run.summary["origin"])
    assert cells["restored_99_at"].isna().equals(cells["peak"] == 0)


def test_default_storm_has_the_newest_count_even_when_nearly_restored(driver):
    driver.import_file("cells", TERRITORY.cells)
    import_snapshots(driver, 240)
    driver.import_file("outages", generate_snapshots(TERRITORY, "Rammasun", 12), yes=True)
    assert predict(driver).subject == STORM


def test_track_without_counts_or_history_is_refused(driver):
    driver.import_file("cells", TERRITORY.cells)
    driver.import_file("track", generate_bulletin(STORM, 0), yes=True)
    with pytest.raises(AppError, match="needs live counts of Yagi"):
        predict(driver)


def test_final_counts_calibrate_the_peak_before_landfall(tmp_path):
    peaks = []
    for strength in (0.6, 1):
        driver = create_driver(tmp_path / str(strength))
        driver.import_file("cells", TERRITORY.cells)
        history = pd.concat(TERRITORY.generate_past_storm(name, strength) for name in PAST_STORMS)
        driver.import_file("storm", history, yes=True)
        driver.import_file("track", pd.concat(map(read_best_track, PAST_STORMS)), yes=True)
        driver.import_file("track", generate_bulletin(STORM, 0), yes=True)
        summary = predict(driver).summary
        assert not summary["has_repair_history"]
        peaks.append(summary["total"]["peak"])
    assert peaks[1] > 2 * peaks[0]


def test_early_counts_correct_areas_that_the_storm_has_yet_to_reach(tmp_path):
    cells = pd.DataFrame({"cell_id": list("ABCDEFGH"), "lon": np.arange(110, 118.0), "lat": 24.0})
    times = pd.date_range("2024-09-06", periods=9, freq="6h")
    track = pd.DataFrame({"time": times, "lon": np.arange(117.5, 109, -1), "lat": 23.7})
    peaks = []
    for count in (2_000, 60_000):
        driver = create_driver(tmp_path / str(count))
        driver.import_file("cells", cells.assign(customers=100_000), yes=True)
        bulletin = track.assign(storm=STORM, max_wind_ms=45, issue_time=times[0])
        driver.import_file("track", bulletin, yes=True)
        counts = cells[["cell_id"]].assign(storm=STORM, time=times[3])
        driver.import_file(
            "outages", counts.assign(customers_out_now=[0] * 5 + [count] * 3), yes=True
        )
        table = read_export(driver, predict(driver), level="cell").set_index("area")
        assert table.loc["A", "customers_out_now"] == 0
        peaks.append(table.loc["A", "peak"])
    assert peaks[1] > 1.3 * peaks[0]


def test_data_from_after_the_origin_never_moves_a_backtest_forecast(tmp_path):
    """Each variant changes all of the storm's counts and bulletins that follow one origin."""
    landfall = get_landfall()
    snapshots = generate_snapshots(TERRITORY, STORM, 336, 24)
    early_bulletin = generate_bulletin(STORM, 0).assign(issue_time=landfall - 36 * HOUR)

    def run_backtest(change_hour):
        driver = import_repair_history(create_driver(tmp_path / str(change_hour)), PAST_STORMS[:1])
        change_time = landfall + change_hour * HOUR
        counts = snapshots["customers_out_now"]
        counts = counts.where(snapshots["time"] <= change_time, counts * 3 // 4)
        driver.import_file("outages", snapshots.assign(customers_out_now=counts), yes=True)
        driver.import_file("track", early_bulletin, yes=True)
        strength = 0.7 if change_hour < 0 else 1
        driver.import_file("track", generate_bulletin(STORM, 2, strength=strength), yes=True)
        run, table = driver.run_task("backtest", task=RESTORATION)
        # The other storm has no bulletin, and so no forecast before landfall.
        assert list(run.summary["storms"][PAST_STORMS[0]]) == ["first_count", "two_days_later"]
        return table.query("storm == @STORM and level != 'total'").set_index("origin")

    expected = run_backtest(1000)
    values = ["forecast", "low", "high"]
    for change_hour, origin, next_origin in (
        (-20, "day_before_landfall", "first_count"),
        (12, "first_count", "two_days_later"),
    ):
        table = run_backtest(change_hour)
        assert table.loc[origin, values].equals(expected.loc[origin, values])
        assert not table.loc[origin, "actual"].equals(expected.loc[origin, "actual"])
        assert not table.loc[next_origin, values].equals(expected.loc[next_origin, values])


@pytest.mark.parametrize(
    ("options", "code"), [({"lead": "29d"}, "bad_lead"), ({"storm": "Atlantis"}, "unknown_storm")]
)
def test_invalid_option_is_refused(restoring, options, code):
    driver, _ = restoring
    with pytest.raises(AppError) as exception_info:
        predict(driver, **options)
    assert exception_info.value.code == code
