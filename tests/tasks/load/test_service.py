"""The overload list, the accuracy and the filing day, as data arrives over time."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from app.db.tables import Run
from app.modeling.diagnostics import to_records
from app.services.explanations import explain_row
from app.tasks.load.forecast_accuracy import drop_superseded_runs
from app.tasks.load.overload_risk import rank_overload_risks
from app.tasks.load.pages import chart, layout
from app.tasks.load.schemas import OverloadRiskRow
from app.tasks.load.task import LOAD, PEAK
from app.ui.table_format import format_cells
from tests.support.driver import create_driver
from tests.tasks.load.helpers import (
    TODAY,
    create_adjustment,
    create_simulation,
    export_table,
    issue_forecasts,
    load_forecasts,
    store_run_copy,
    use_local_time,
)

SIMULATION = create_simulation(day_count=49, bus_count=2)
MIDNIGHT = pd.Timestamp(TODAY)
MORNING = MIDNIGHT + timedelta(hours=9)


def import_period(driver, start, end, simulation=SIMULATION):
    load = simulation.generate_load(end)
    driver.import_file("load", load[load["time"] >= start])


def list_cells(forecasts):
    """Return the text of the bus table, indexed by series id."""
    return format_cells(*layout.get_bus_table(forecasts))


def test_risks_are_ordered_by_current_overload_then_first_crossing():
    times = pd.date_range(MORNING, periods=63, freq="h")
    overloads = {"Later": (slice(40, 45), 20), "Tonight": (slice(10, 13), 13), "Export": (26, -6)}
    tables = []
    for series_id in ("Safe", "Spike", "Now", *overloads):
        load_mw = np.full(len(times), 10.0)
        if series_id in overloads:
            rows, value_mw = overloads[series_id]
            load_mw[rows] = value_mw
        columns = {"series_id": series_id, "time": times, "forecast": load_mw, "high": load_mw + 1}
        tables.append(pd.DataFrame(columns).assign(elapsed=False))
    curves = pd.concat(tables, ignore_index=True)
    series_ids = curves["series_id"].unique()
    buses = pd.DataFrame(
        {"name": series_ids, "limit_mw": 12.6, "reverse_limit_mw": 5.0}, series_ids
    )
    readings = pd.DataFrame({"series_id": ["Now", "Spike"], "load_mw": [13.4, 9999]})
    readings["time"] = MORNING - timedelta(hours=1)

    risks = rank_overload_risks(None, curves, readings, buses).head(4)
    assert risks["series_id"].tolist() == ["Now", "Tonight", "Export", "Later"]
    assert risks["status"].tolist() == ["over_now", "likely", "likely", "likely"]
    assert risks["first_crossing"].tolist()[1:] == [times[10], times[26], times[40]]
    assert risks["duration_hours"].tolist() == [1, 3, 1, 5]
    assert risks["loading_pct"].round().tolist() == [106, 103, 120, 159]


def test_reading_over_limit_is_listed_before_next_forecast(driver):
    driver.import_file("load", SIMULATION.generate_load(MORNING))
    driver.import_file("buses", "series_id,limit_mw\nB1,100\nB2,100\n")
    issue_forecasts(driver)
    driver.import_file("load", f"series_id,time,load_mw\nB2,{MORNING},106\n", yes=True)
    first_row = list_cells(load_forecasts(driver)).iloc[0]
    assert first_row[["name", "rank", "loading_pct"]].tolist() == ["B2", "Over now", "106%"]


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "task"), [(0, LOAD), (1, PEAK)], ids=["load", "peak"])
def test_dead_series_change_no_other_status_or_accuracy(tmp_path, seed, task):
    simulation = create_simulation(day_count=28, bus_count=1, seed=seed)
    rng = np.random.default_rng(seed)

    def issue_daily(name, dead_count):
        driver = create_driver(tmp_path / name)
        limit_mw = 0.7 * simulation.generate_peaks()["peak_mw"].median()
        driver.import_file("buses", f"series_id,limit_mw\nB1,{limit_mw}\n")
        history = [simulation.generate_load(TODAY - timedelta(days=2))]
        for index in range(dead_count):
            dead_load = simulation.generate_load(TODAY - timedelta(days=int(rng.integers(10, 20))))
            history.append(dead_load.assign(series_id=f"Dead {index}"))
        driver.import_file("load", pd.concat(history))
        for end in (MIDNIGHT - timedelta(days=1), MIDNIGHT):
            driver.run_task(task=task)
            import_period(driver, end - timedelta(days=1), end, simulation)
        return issue_forecasts(driver)

    expected = issue_daily("live", 0)
    actual = issue_daily("dead", 1 + seed)
    risks = actual.overload_risks.set_index("series_id")
    assert actual.data_time == MIDNIGHT
    assert risks.index[~risks["lagging"]].tolist() == ["B1"]
    assert LOAD.read_summary(actual.curve.run).lagging_series == sorted(risks.index.drop("B1"))
    for column in ("status", "forecast", "chance"):
        assert risks[column]["B1"] == expected.overload_risks[column].item()
    assert list_cells(actual)["rank"]["Dead 0"] == "No recent data"
    expected_errors, errors = (
        forecasts.get_series_view("B1", task.name).build_accuracy_report().error_by_lead_pct
        for forecasts in (expected, actual)
    )
    assert set(errors) == {"1", "2"}
    assert errors == expected_errors


def test_dead_series_does_not_change_default_backtest_period(driver):
    driver.import_file("load", create_simulation(day_count=21, bus_count=1).generate_load(TODAY))
    _, expected = driver.run_task("backtest", PEAK, method="persistence")
    dead_load = SIMULATION.generate_load(TODAY - timedelta(days=30)).query("series_id == 'B2'")
    driver.import_file("load", dead_load)
    _, table = driver.run_task("backtest", PEAK, method="persistence")
    pd.testing.assert_frame_equal(table, expected)


def test_morning_upload_keeps_day_ahead_forecast_in_accuracy(driver):
    driver.import_file("load", SIMULATION.generate_load(TODAY))
    day_ahead = issue_forecasts(driver)
    for start, end in ((MIDNIGHT, MORNING), (MORNING, MIDNIGHT + timedelta(days=1))):
        import_period(driver, start, end)
        forecasts = issue_forecasts(driver)
    for task_name in ("load", "peak"):
        expected = day_ahead.get_series_view("B1", task_name).table.query("lead_days == 1")
        rows = forecasts.get_series_view("B1", task_name).last_day_rows
        assert rows["forecast"].tolist() == expected["forecast"].tolist()


def test_accuracy_covers_thirty_days_of_frequent_forecasts(tmp_path, database_url):
    driver = create_driver(tmp_path, url=database_url)
    driver.import_file("load", SIMULATION.generate_load(TODAY))
    run, table = driver.run_task(task=LOAD)
    for age_days in [*range(40, 1, -1), *[1] * 200, 0]:
        store_run_copy(driver, run, table.assign(time=table["time"] - timedelta(days=age_days)))
    view = load_forecasts(driver).get_series_view("B1", "load")
    rows = view.scored_rows
    day_ahead_times = rows["time"][rows["lead_days"] == 1]
    assert len(day_ahead_times) == 30 * 24
    assert rows["time"].min() == MIDNIGHT - timedelta(days=30)
    latest_rows = view.get_latest_scored_rows(view.current_series.last_day - 4)
    expected = rows[rows["lead_days"] == 1].sort_values("time").tail(5 * 24)
    assert latest_rows.reset_index(drop=True).equals(expected.reset_index(drop=True))


@pytest.mark.parametrize(
    ("periods", "expected_indices"),
    [
        ([(12, 7), (9, 7), (8, 7)], [0, 1]),
        ([(12, 7), (5, 7), (4, 7)], [0, 1]),
        ([(9, 1), (8, 7), (3, 7)], [0, 1]),
        ([(12, 7), (10, 7)], [0, 1]),
    ],
)
def test_drop_superseded_runs_keeps_each_day_at_its_shortest_lead(periods, expected_indices):
    """A period is the origin's day of the month, and the lead in days."""
    daily_runs = [
        Run(summary={"last": f"2024-08-{origin + lead:02} 23:45:00", "lead_days": lead})
        for origin, lead in periods
    ]
    kept_runs = drop_superseded_runs(daily_runs, date(2024, 8, 10))
    assert list(map(daily_runs.index, kept_runs)) == expected_indices


def test_partial_peak_is_used_only_once_imported_as_final(driver):
    peaks = SIMULATION.generate_peaks().query("series_id == 'B1'")
    partial_peaks = peaks.assign(peak_mw=0.8 * peaks["peak_mw"])

    def get_peak_of_august_12():
        (series,) = PEAK.open_data(driver.snapshot).all_series
        return series.actual[len(peaks) - 2, 0]

    with use_local_time("2024-08-12 10:00"):
        driver.import_file("peaks", pd.concat([peaks.iloc[:-2], partial_peaks.iloc[[-2]]]))
    with use_local_time("2024-08-13 10:00"):
        driver.import_file("peaks", partial_peaks.iloc[[-1]])
    assert np.isnan(get_peak_of_august_12())
    driver.import_file("peaks", peaks.iloc[[-1]])
    assert np.isnan(get_peak_of_august_12())
    driver.import_file("peaks", peaks.iloc[[-2]])
    assert get_peak_of_august_12() == peaks["peak_mw"].iloc[-2]


def test_one_morning_of_readings_does_not_block_peak_forecast(driver):
    peaks = SIMULATION.generate_peaks()
    driver.import_file("peaks", peaks.query("time < '2024-08-10'"))
    driver.run_task(task=PEAK)
    import_period(driver, "2024-08-10", pd.Timestamp("2024-08-10 09:00"))
    driver.run_task(task=PEAK)
    driver.import_file("peaks", peaks.query("time >= '2024-08-10'"))
    forecasts = load_forecasts(driver)
    assert not forecasts.curve.needs_refresh
    assert forecasts.peak.needs_refresh
    driver.run_task(task=PEAK)
    assert load_forecasts(driver).get_series_view("B1", "load").table["time"].min() == MIDNIGHT


def test_filing_day_is_tomorrow_without_todays_readings(driver):
    driver.import_file("load", SIMULATION.generate_load(TODAY))
    forecasts = issue_forecasts(driver)
    expected_days = {
        "2024-08-13 23:58": date(2024, 8, 14),
        "2024-08-14 09:00": date(2024, 8, 15),
        "2024-08-16 09:00": date(2024, 8, 17),
        "2025-01-01 09:00": date(2024, 8, 15),
    }
    for now, expected_day in expected_days.items():
        with use_local_time(now):
            assert forecasts.filing_day == expected_day


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_import_order_does_not_change_forecast(tmp_path, seed):
    load = create_simulation(day_count=28, bus_count=2, seed=seed).generate_load(MORNING)
    rng = np.random.default_rng(seed)
    boundaries = np.sort(rng.choice(load["time"].unique(), 3, replace=False))
    chunks = [chunk for _, chunk in load.groupby(np.searchsorted(boundaries, load["time"]))]

    def forecast_after_imports(name, order):
        driver = create_driver(tmp_path / name)
        for index in order:
            driver.import_file("load", chunks[index], yes=True)
        forecasts = issue_forecasts(driver)
        return pd.concat([export_table(driver, run) for run in forecasts.current_runs])

    expected = forecast_after_imports("sorted", range(4))
    actual = forecast_after_imports("shuffled", [3, *rng.permutation(3)])
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.slow
def test_list_chart_headline_export_and_api_agree(driver, seed):
    simulation = create_simulation(day_count=49, seed=seed)
    rng = np.random.default_rng(seed)
    driver.import_file("load", simulation.generate_load(MORNING))
    driver.import_file("buses", simulation.generate_limits())
    start = MORNING + timedelta(hours=int(rng.integers(1, 100)))
    create_adjustment(driver, start, start + timedelta(hours=2), rng.uniform(5, 40), series="B2")
    forecasts = issue_forecasts(driver)
    curves, peaks = (export_table(driver, run) for run in forecasts.current_runs)
    cells = list_cells(forecasts)
    api_rows = [OverloadRiskRow.model_validate(row) for row in to_records(forecasts.overload_risks)]
    assert cells.index.tolist() == [row.series_id for row in api_rows]
    likely_count = sum(row.first_crossing is not None for row in api_rows)
    assert layout.list_statistics(forecasts.overload_risks)[0][0] == str(likely_count)

    for row in api_rows:
        curve = curves[curves["series_id"] == row.series_id].set_index("time")["forecast"]
        peak = peaks[peaks["series_id"] == row.series_id].set_index("time")["forecast"]
        figure = chart.build_figure(forecasts.get_series_view(row.series_id, "load"), 0, 0, "")
        traces = {trace.name: trace.y for trace in figure.data}
        daily_maxima = curve.resample("D").max()
        assert traces["Forecast"] == pytest.approx(
            curve.mask(curve.index < MORNING).to_numpy(), abs=1e-3, nan_ok=True
        )
        assert traces["Daily peaks"] == pytest.approx(peak.to_numpy(), abs=1e-3)
        assert peak.tolist() == daily_maxima.tolist()
        assert row.forecast == (curve if row.reverse else peak)[row.time]
        assert cells["loading_pct"][row.series_id] == f"{row.forecast / row.limit_mw:.0%}"
        view = forecasts.get_series_view(row.series_id, "load")
        probability = view.compute_overload_probability(view.table, view.default_row)
        assert probability == pytest.approx(row.probability, abs=1e-5)
        if row.duration_hours and not row.reverse:
            assert pd.Timestamp(row.first_crossing) == (curve[MORNING:] > row.limit_mw).idxmax()


def test_issued_peak_includes_reported_excess_and_explanation_sums_to_it(driver):
    load = SIMULATION.generate_load(TODAY)
    maxima = load.query("series_id == 'B1'").resample("D", on="time")["load_mw"].max()
    driver.import_file("load", load)
    driver.import_file("peaks", (maxima + 2).reset_index(name="peak_mw").assign(series_id="B1"))
    create_adjustment(driver, MIDNIGHT, MIDNIGHT + timedelta(days=1), 5)
    forecasts = issue_forecasts(driver)
    curves, peaks = (export_table(driver, run) for run in forecasts.current_runs)
    excess_mw = (
        peaks.groupby("series_id")["forecast"].max() - curves.groupby("series_id")["forecast"].max()
    )
    assert excess_mw.to_dict() == pytest.approx({"B1": 2, "B2": 0})

    explanation = explain_row(driver.context, forecasts.peak.run.id, str(MIDNIGHT), "B1")
    contributions = {item.feature: item.contribution for item in explanation.contributions}
    expected_mw = pytest.approx(peaks["forecast"][0], abs=1e-3)
    assert explanation.row["forecast"] == expected_mw
    assert explanation.baseline + sum(contributions.values()) == expected_mw
    assert contributions["adjustment"] == pytest.approx(5)


def test_overload_that_has_passed_is_not_listed(driver):
    driver.import_file("load", SIMULATION.generate_load(TODAY))
    driver.import_file("buses", "series_id,limit_mw\nB1,100\n")
    create_adjustment(driver, MIDNIGHT + timedelta(hours=1), MIDNIGHT + timedelta(hours=3), 120)
    issue_forecasts(driver)
    with use_local_time("2024-08-14 00:30"):
        risk = load_forecasts(driver).get_series_view("B1", "load").risk
    assert risk["first_crossing"] == MIDNIGHT + timedelta(hours=1)
    with use_local_time(MORNING):
        risk = load_forecasts(driver).get_series_view("B1", "load").risk
    assert pd.isna(risk["first_crossing"])
    assert risk["status"] == "unlikely"
