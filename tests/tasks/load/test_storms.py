"""A storm's effect on load forecasts. The simulated Yagi passes at 20:00 on `LANDFALL_DAY`."""

from datetime import date, datetime
from functools import cache

import numpy as np
import pandas as pd
import pytest

from app.db import imports
from app.services.current_forecast import StaleReason, get_current_forecast
from app.services.explanations import explain_row
from app.tasks.load.storm_repository import LoadStorms
from app.tasks.load.task import LOAD, PEAK
from app.tasks.restoration.service import get_restoration_view
from app.tasks.restoration.task import RESTORATION
from app.tasks.storms.simulate import Simulation, generate_bulletin
from tests.support.driver import assert_import_fails
from tests.support.grids import create_storm_grib
from tests.tasks.load.helpers import create_simulation, export_table, load_forecasts

LANDFALL_DAY = pd.Timestamp("2024-09-06")
DAY = pd.Timedelta(days=1)
LANDFALL_TIME = LANDFALL_DAY + pd.Timedelta(hours=20)
HIT_DISTRICT = "徐城 Xucheng"
OTHER_DISTRICT = "龙塘 Longtang"
CELLS = Simulation(300, has_network=True).cells
BUSES = pd.DataFrame({"series_id": ["B1", "B2"], "district": [HIT_DISTRICT, OTHER_DISTRICT]})


def compute_true_rate(times):
    """All of `HIT_DISTRICT` is out for 28 hours, after which the rate is halved each day."""
    days = (times - LANDFALL_TIME) / DAY
    return np.where(days < 0, 0, np.minimum(0.5 ** (days - 28 / 24), 1))


@cache
def generate_normal_load():
    simulation = create_simulation(today=date(2024, 9, 14), day_count=40)
    return simulation.generate_load(date(2024, 9, 20))


def generate_load(until):
    load = generate_normal_load()
    load = load[load["time"] < until]
    rates = compute_true_rate(load["time"]) * (load["series_id"] == "B1")
    return load.assign(load_mw=(load["load_mw"] * (1 - rates)).round(2))


def generate_counts(until):
    times = pd.date_range(LANDFALL_TIME, until, freq="4h")
    customers = CELLS.groupby("district", as_index=False)["customers"].sum()
    counts = customers.merge(pd.DataFrame({"time": times}), "cross")
    rates = compute_true_rate(counts["time"]) * (counts["district"] == HIT_DISTRICT)
    return counts.assign(storm="Yagi", customers_out_now=(counts.pop("customers") * rates).round())


def import_territory(driver, until):
    driver.import_file("cells", CELLS)
    driver.import_file("buses", BUSES)
    driver.import_file("load", generate_load(until), yes=True)


def get_value(table, series_id, time, column="forecast"):
    return table.set_index(["series_id", "time"]).loc[(series_id, time), column]


def get_stale_reason(driver):
    return get_current_forecast(driver.context, driver.snapshot, LOAD).stale_reason


def test_forecast_follows_approaching_storm(driver):
    import_territory(driver, LANDFALL_DAY)
    _, normal = driver.run_task(task=LOAD)
    peak_run, normal_peaks = driver.run_task(task=PEAK)
    issued_peaks = export_table(driver, peak_run)
    bulletin = driver.import_file("track", generate_bulletin("Yagi", 0), yes=True)
    assert get_stale_reason(driver) is StaleReason.DATA_CHANGED

    run, table = driver.run_task(task=LOAD)
    assert get_stale_reason(driver) is None
    time = LANDFALL_DAY + DAY + pd.Timedelta(hours=10)
    rate = get_value(table, "B1", time, "outage_rate_pct") / 100
    assert rate > 0.3
    normal_mw = get_value(normal, "B1", time)
    assert 0.8 < get_value(table, "B1", time) / (normal_mw * (1 - rate)) < 1
    widths = [
        get_value(item, "B1", time, "high") - get_value(item, "B1", time, "low")
        for item in (normal, table)
    ]
    assert widths[1] > 2 * widths[0]
    last_time = table["time"].max()
    assert get_value(table, "B1", last_time, "outage_rate_pct") < 100 * rate / 2
    assert get_value(table, "B3", time) == get_value(normal, "B3", time)
    summary = LOAD.read_summary(run)
    assert summary.series_in_storm == ["B1", "B2"]
    assert summary.series_without_area == ["B3"]
    assert list(export_table(driver, run)) == ["series_id", "time", "forecast", "low", "high"]
    assert export_table(driver, peak_run).equals(issued_peaks)
    _, peaks = driver.run_task(task=PEAK)
    day = LANDFALL_DAY + DAY
    assert get_value(peaks, "B1", day) < 0.8 * get_value(normal_peaks, "B1", day)

    driver.import_file("track", generate_bulletin("Yagi", 1, north_km=-200), yes=True)
    assert get_stale_reason(driver) is StaleReason.DATA_CHANGED
    imports.undo_import(driver.context.db, driver.territory.id, bulletin.id)
    explanation = explain_row(driver.context, run.id, str(time), "B1")
    contributions = {item.feature: item.contribution for item in explanation.contributions}
    assert contributions["typhoon"] == pytest.approx(
        get_value(table, "B1", time) - normal_mw, abs=1e-3
    )
    total_mw = explanation.baseline + sum(contributions.values())
    assert total_mw == pytest.approx(get_value(table, "B1", time), abs=1e-3)


def test_forecast_follows_model_run_without_track(driver):
    import_territory(driver, LANDFALL_DAY)
    _, normal = driver.run_task(task=LOAD)
    run_time = datetime.fromisoformat("2024-09-06 16:00")  # Local midnight.
    grib = create_storm_grib((109.5, 19.5, 111, 21), run_time)
    driver.import_file("storm", grib, "gfs.grib2", subject="Yagi")
    assert get_stale_reason(driver) is StaleReason.DATA_CHANGED

    run, table = driver.run_task(task=LOAD)
    assert get_stale_reason(driver) is None
    assert LOAD.read_summary(run).series_in_storm == ["B1", "B2"]
    ratios = (table["forecast"] / normal["forecast"]).set_axis(table["time"])
    ratios = ratios[(table["series_id"] == "B1").to_numpy()]
    assert ratios["2024-09-06 02:00"] == pytest.approx(1, abs=0.01)
    assert ratios["2024-09-07 18:00"] < 0.5
    assert ratios["2024-09-08 12:00"] < ratios.iloc[-1] - 0.1


def test_forecast_recovers_with_restoration(driver):
    origin = LANDFALL_DAY + 3 * DAY + pd.Timedelta(hours=8)
    import_territory(driver, origin)
    driver.import_file("track", generate_bulletin("Yagi", 0), yes=True)
    driver.import_file("outages", generate_counts(origin), yes=True)
    run, table = driver.run_task(task=LOAD)

    restoration_run, _ = driver.run_task(task=RESTORATION)
    view = get_restoration_view(driver.context, restoration_run.id)
    area = f"C01 {HIT_DISTRICT}"
    curve = view.build_area_curve("district", area, DAY)["forecast"].iloc[-2:].mean()
    expected_pct = 100 * curve / view.describe_area("district", area).customers
    time = origin + DAY - pd.Timedelta(hours=1)
    assert get_value(table, "B1", time, "outage_rate_pct") == pytest.approx(expected_pct, abs=0.2)

    truth = generate_load(origin + 7 * DAY).merge(table)
    errors = (truth["forecast"] / truth["load_mw"] - 1).abs().groupby(truth["series_id"]).mean()
    assert errors["B1"] < 0.12
    assert errors["B2"] < 0.08
    elapsed = truth[truth["elapsed"] & (truth["series_id"] == "B1")]
    assert elapsed["forecast"].tolist() == elapsed["load_mw"].tolist()
    summary = LOAD.read_summary(run)
    assert summary.series_with_invalid_latest == []
    assert summary.series_with_jump == []
    series_view = load_forecasts(driver).get_series_view("B1", LOAD.name)
    assert series_view.find_excluded_periods().empty
    assert not series_view.input_series.is_valid[series_view.input_series.last_index]


def test_backtest_sees_only_earlier_bulletins_and_counts(driver):
    import_territory(driver, LANDFALL_DAY + 3 * DAY)
    days = {"first_day": LANDFALL_DAY.date(), "last_day": (LANDFALL_DAY + 2 * DAY).date()}
    midnight = LANDFALL_DAY + DAY
    driver.import_file("track", generate_bulletin("Yagi", 0, strength=0.7), yes=True)
    _, first = driver.run_task("backtest", LOAD, **days)
    driver.import_file("track", generate_bulletin("Yagi", 2), yes=True)
    driver.import_file("outages", generate_counts(midnight), yes=True)
    _, second = driver.run_task("backtest", LOAD, **days)
    driver.import_file("track", generate_bulletin("Yagi", 5, north_km=100), yes=True)
    driver.import_file("outages", generate_counts(midnight + 6 * DAY), yes=True)
    _, third = driver.run_task("backtest", LOAD, **days)

    def list_changed_days(before, after):
        is_changed = (before != after).any(axis=1)
        return sorted(set(after["time"][is_changed].dt.day))

    assert list_changed_days(first, second) == [7, 8]
    assert list_changed_days(second, third) == [8]


def test_service_areas_match_each_kind_of_location(driver):
    driver.import_file("cells", CELLS)
    cell = CELLS.loc[CELLS["customers"].idxmax()]
    rows = [
        {"series_id": "county", "county": "c01"},
        {"series_id": "district", "county": "C01", "district": HIT_DISTRICT},
        {"series_id": "substation", "substation": f"{OTHER_DISTRICT} 变电站"},
        {"series_id": "near", "lon": cell["lon"], "lat": cell["lat"]},
        {"series_id": "east", "lon": CELLS["lon"].max(), "lat": cell["lat"]},
        {"series_id": "far", "lon": 100, "lat": 30},
        {"series_id": "region"},
    ]
    record = driver.import_file("buses", pd.DataFrame(rows), answers={"covers": "territory"})
    assert "such as “far”" in str(record.report)
    areas = LoadStorms(driver.snapshot).reader.areas
    customers = {name: areas.customers[index] for name, index in areas.area_indices.items()}
    by_district = CELLS.groupby("district")["customers"].sum()
    total = by_district.sum()
    assert customers.pop("near") + customers.pop("east") == pytest.approx(total, rel=0.02)
    assert customers == {
        "county": total,
        "district": by_district[HIT_DISTRICT],
        "substation": by_district[OTHER_DISTRICT],
        "region": total,
    }


def test_series_without_area_covers_territory_if_sole_or_stated(driver):
    driver.import_file("cells", CELLS)
    loads = dict(list(generate_load(LANDFALL_DAY).groupby("series_id")))
    driver.import_file("load", loads["B1"])
    assert list(LoadStorms(driver.snapshot).reader.areas.area_indices) == ["B1"]
    driver.import_file("load", loads["B2"])
    assert LoadStorms(driver.snapshot).reader is None
    driver.import_file("buses", "series_id,limit_mw\nB3,50\n")
    driver.import_file("load", loads["B3"], answers={"covers": "territory"})
    assert list(LoadStorms(driver.snapshot).reader.areas.area_indices) == ["B3"]
    assert driver.export_stored("buses")["limit_mw"].tolist() == [50]


def test_buses_import_reads_substation_as_id(driver):
    driver.import_file("buses", "变电站,限值\n东区,50\n")
    (row,) = driver.export_stored("buses").to_dict("records")
    assert (row["series_id"], row["substation"]) == ("东区", "东区")
    assert assert_import_fails(driver, "buses", "series_id,covers\nB1,half\n").code == "bad_value"
