"""Curves, work hours and intervals, without a database."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.modeling.estimator import Dataset
from app.tasks.restoration.curves import Curves, find_last_crossing
from app.tasks.restoration.intervals import IntervalModel
from app.tasks.restoration.outlook import Outlook
from app.tasks.restoration.work_clock import WorkClock
from app.tasks.storms.areas import Areas

ORIGIN = pd.Timestamp("2024-09-06 20:00")
HOUR = pd.Timedelta(hours=1)
SEEDS = st.integers(0, 2**32 - 1)


def create_outlook(seed, segment_count=30):
    rng = np.random.default_rng(seed)
    out_now = rng.integers(0, 500, segment_count).astype(float)
    added = rng.uniform(0, 500, segment_count) * (rng.random(segment_count) < 0.5)
    rise_h = rng.uniform(20, 40, segment_count)
    curves = Curves(
        total_out=out_now + added,
        damage=added,
        rise_h=rise_h,
        rise_width_h=np.full(segment_count, 2),
        start_h=np.where(added > 0, rise_h + 5, 0),
        scale_h=rng.uniform(10, 150, segment_count),
        shape=rng.uniform(0.7, 2, segment_count),
    )
    table = curves.to_frame().assign(customers=1000.0, out_now=out_now, peak=out_now)
    return Outlook.from_table(table, WorkClock(ORIGIN, rng.uniform(0, 24)), IntervalModel())


def create_areas(area_count, segment_count=30):
    names = pd.Index([f"A{index}" for index in range(area_count)])
    return Areas("district", names, np.arange(segment_count) % area_count)


@given(SEEDS)
def test_area_curves_add_up_and_lie_within_their_intervals(seed):
    outlook = create_outlook(seed)
    areas = outlook.build_curve_table(create_areas(7), 240 * HOUR)
    total = outlook.build_curve_table(create_areas(1), 240 * HOUR)

    sums = areas.groupby("time")["forecast"].sum()
    assert sums.to_numpy() == pytest.approx(total["forecast"].to_numpy(), abs=0.05)
    assert (areas["low"] >= 0).all()
    assert areas["forecast"].between(areas["low"], areas["high"]).all()
    assert (total["high"] <= 30_000).all()


@given(SEEDS)
def test_restoration_times_are_ordered_and_agree_with_the_curves(seed):
    outlook = create_outlook(seed)
    areas = create_areas(3)
    table = outlook.build_area_table(areas, None)

    assert (table["restored_50_at"] <= table["restored_90_at"]).all()
    assert (table["restored_90_at"] <= table["restored_99_at"]).all()
    assert (
        table["restored_90_at"].between(table["restored_90_early"], table["restored_90_late"]).all()
    )
    forecast = outlook.evaluate(areas, pd.DatetimeIndex(table["restored_90_at"]))["forecast"]
    assert forecast.diagonal() == pytest.approx(table["peak"].to_numpy() / 10, rel=0.01)


def test_exponential_curve_reaches_each_percentage_at_its_half_lives():
    curves = Curves(*np.array([[1000], [0], [0], [1], [0], [24 / np.log(2)], [1]]))
    table = curves.to_frame().assign(customers=2000.0, out_now=1000.0, peak=1000.0)
    outlook = Outlook.from_table(table, WorkClock(ORIGIN, 12), IntervalModel())

    (row,) = outlook.build_area_table(create_areas(1, 1), None).to_dict("records")
    curve = outlook.build_curve_table(create_areas(1, 1), 72 * HOUR).set_index("time")["forecast"]

    assert abs(row["restored_50_at"] - (ORIGIN + 24 * HOUR)) < HOUR / 6
    assert curve[ORIGIN + 72 * HOUR] == pytest.approx(125, rel=0.01)


@pytest.mark.parametrize("uncounted_coefficient", [0.5, 8])
def test_uncertain_damage_gives_an_early_time_well_before_the_forecast(uncounted_coefficient):
    curves = Curves(*np.array([[1000], [1000], [24], [2], [30], [48], [1]], float))
    table = curves.to_frame().assign(customers=2000.0, out_now=np.nan, peak=np.nan)
    model = IntervalModel(low=(0, 0, uncounted_coefficient, 0, 0, 0))
    outlook = Outlook.from_table(table, WorkClock(ORIGIN, 12), model)
    (row,) = outlook.build_area_table(create_areas(1, 1), None).to_dict("records")
    assert ORIGIN + 30 * HOUR < row["restored_90_early"] < row["restored_90_at"] - 6 * HOUR


def test_last_crossing_skips_a_temporary_dip():
    values = np.array([[100, 5, 30, 0], [5, 5, 5, 5], [100, 50, 50, 50]], float)
    crossings = find_last_crossing(values, np.arange(4.0), np.full(3, 15.0))
    assert crossings == pytest.approx([2.5, np.nan, np.inf], nan_ok=True)


@given(st.floats(0, 24), st.integers(0, 60_000))
def test_work_hours_convert_back_to_elapsed_hours(solar_hour, minutes):
    clock = WorkClock(ORIGIN, solar_hour)
    work_hours = clock.to_work_hours(pd.DatetimeIndex([ORIGIN + pd.Timedelta(minutes=minutes)]))
    assert clock.to_hours(work_hours) == pytest.approx(minutes / 60, abs=0.02)


def test_work_hours_follow_daylight_in_any_time_zone():
    local = WorkClock.from_location(ORIGIN, "Asia/Shanghai", 120)
    utc = WorkClock.from_location(ORIGIN - 8 * HOUR, "UTC", 120)
    night, day = np.diff(local.to_work_hours(ORIGIN + pd.to_timedelta([3, 15, 27], "h")))

    assert local.solar_hour == utc.solar_hour == 20
    assert day > 2 * night
    assert day + night == pytest.approx(24)


def test_fitted_intervals_cover_four_fifths_of_new_outcomes():
    rng = np.random.default_rng(0)
    cases, areas, times = np.indices((40, 20, 10)).reshape(3, -1)
    lead_h = 24.0 * (times + 1)
    decay = lead_h / 80
    forecast = 10_000 * np.exp(-decay)

    def draw_outcomes():
        return forecast * np.exp(0.3 * decay * rng.normal(size=len(forecast)))

    ids = {"case_id": cases, "area_id": cases * 20 + areas, "total_id": cases * 10 + times}
    rows = pd.DataFrame(ids).assign(
        patch_id=range(len(cases)), subject=(cases).astype(str), sample_weight=1.0
    )
    features = pd.DataFrame({"lead_h": lead_h, "out_now": 10_000.0})
    model = IntervalModel.fit(Dataset(features, draw_outcomes(), rows), forecast)
    low, high = model.predict_bounds(
        forecast.reshape(-1, 10), lead_h[:10], np.full(800, 10_000.0), 200_000
    )

    actual = draw_outcomes()
    assert model.storm_count == 40
    assert np.mean((low.ravel() <= actual) & (actual <= high.ravel())) == pytest.approx(
        0.8, abs=0.05
    )


def test_upper_bound_falls_with_forecast_whatever_the_decay_coefficients():
    lead_h = np.arange(200.0)
    forecast = 1000 * np.exp(-lead_h / 50)[np.newaxis]
    model = IntervalModel(high=(0, 1.1, 0, 0, 0.5, 0))
    _, high = model.predict_bounds(forecast, lead_h, np.array([1000.0]), storm_peak=1e5)
    assert high[0] == pytest.approx(1000 * np.exp(-lead_h / 200), rel=1e-3)
