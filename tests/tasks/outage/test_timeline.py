"""The order of a storm's bulletins, and the track so far that earlier ones supply."""

import numpy as np
import pandas as pd
import pytest

from app.db import imports
from app.tasks.outage.features import TRACK_WIND
from app.tasks.outage.presentation.headline import list_statistics
from app.tasks.outage.schemas import OutageOptions
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.simulate import PAST_STORMS, read_best_track
from app.tasks.storms.storm import WEATHER
from tests.support.driver import create_driver, make_small_territory
from tests.tasks.outage.helpers import (
    PASSED_FIX_INDEX,
    STORM,
    generate_agency_bulletin,
    generate_outcome,
    import_track_history,
    import_windless_history,
    load_current_forecast,
    refresh_forecasts,
)


@pytest.fixture(scope="module")
def shared_driver(tmp_path_factory):
    """Return a territory with past tracks. Each test adds a coming storm with its own name."""
    return import_track_history(create_driver(tmp_path_factory.mktemp("home")), PAST_STORMS[:1])


@pytest.fixture
def cells_driver(driver):
    driver.import_file("cells", make_small_territory().cells)
    return driver


def build_input(driver, storm=STORM):
    return OUTAGE.open_data(driver.snapshot).build_input(OutageOptions(storm=storm))


def get_track_wind(forecast_input):
    return forecast_input.dataset.features[TRACK_WIND]


def test_forecast_after_landfall_includes_wind_that_has_passed(shared_driver):
    shared_driver.import_file("track", generate_agency_bulletin(0, "Passed"))
    before = refresh_forecasts(shared_driver, "Passed").view.summary
    shared_driver.import_file("track", generate_agency_bulletin(PASSED_FIX_INDEX, "Passed"))
    after = refresh_forecasts(shared_driver, "Passed").view.summary
    assert before.share > 0.1
    assert after.customers_out == before.customers_out
    assert not after.track.gale_at_start


def test_track_so_far_takes_each_period_from_its_latest_bulletin(cells_driver):
    cells_driver.import_file("track", generate_agency_bulletin(0, north_km=200))
    cells_driver.import_file("track", generate_agency_bulletin(1, north_km=300))
    cells_driver.import_file("track", generate_agency_bulletin(1))  # Corrects the previous one.
    cells_driver.import_file("track", generate_agency_bulletin(3))
    fixes = build_input(cells_driver).hazard.fixes
    assert fixes["lat"].tolist() == read_best_track(STORM)["lat"].tolist()


def test_unit_check_of_weather_includes_wind_that_has_passed(cells_driver):
    for fix_index in (0, PASSED_FIX_INDEX):
        cells_driver.import_file("track", generate_agency_bulletin(fix_index))
    weather = make_small_territory().generate_weather(STORM)[["storm", "cell_id", "gust_ms"]]
    cells_driver.import_file("storm", weather.rename(columns={"gust_ms": "阵风"}))
    assert cells_driver.export_stored("storm")["gust_ms"].tolist() == weather["gust_ms"].tolist()


def test_track_so_far_excludes_storm_of_another_season(cells_driver):
    cells_driver.import_file("track", read_best_track(PAST_STORMS[0]).assign(storm=STORM))
    bulletin = generate_agency_bulletin(0)
    cells_driver.import_file("track", bulletin, yes=True)
    assert len(build_input(cells_driver).hazard.fixes) == len(bulletin)


def test_training_data_includes_wind_that_has_passed(cells_driver):
    for fix_index in (0, PASSED_FIX_INDEX):
        cells_driver.import_file("track", generate_agency_bulletin(fix_index))
    cells_driver.import_file("track", read_best_track(STORM).assign(storm="Best track"))
    expected = get_track_wind(build_input(cells_driver, "Best track"))
    cells_driver.import_file("storm", generate_outcome())
    source = OUTAGE.open_data(cells_driver.snapshot).get_training_source(OutageOptions())
    assert source.load().features[TRACK_WIND].max() == pytest.approx(expected.max(), rel=0.01)


def test_stored_run_rebuilds_its_input_after_later_imports_and_undo(tmp_path, database_url):
    driver = create_driver(tmp_path, url=database_url)
    driver.import_file("cells", make_small_territory().cells)
    driver.import_file("track", generate_agency_bulletin(PASSED_FIX_INDEX))
    single_run, _ = driver.run_task()
    single_wind = get_track_wind(build_input(driver))
    missed_import = driver.import_file("track", generate_agency_bulletin(0))
    assert load_current_forecast(driver) is None
    joined_run, _ = driver.run_task()
    joined_wind = get_track_wind(build_input(driver))
    assert load_current_forecast(driver).view.run.id == joined_run.id
    imports.undo_import(driver.context.db, driver.territory.id, missed_import.id)
    assert load_current_forecast(driver) is None
    assert joined_wind.max() > 2 * single_wind.max()
    assert get_track_wind(driver.load_run(single_run).forecast_input).equals(single_wind)
    assert get_track_wind(driver.load_run(joined_run).forecast_input).equals(joined_wind)


@pytest.mark.slow
def test_import_order_never_changes_forecasts(shared_driver):
    rng = np.random.default_rng(0)
    for trial in range(2):
        fix_indices = np.sort(rng.choice(PASSED_FIX_INDEX + 1, 3, replace=False))
        bulletins = [
            generate_agency_bulletin(index, north_km=rng.uniform(-90, 90)) for index in fix_indices
        ]
        # A bulletin without an issue time is dated by its first fix.
        bulletins[trial] = bulletins[trial].drop(columns="issue_time")
        results = []
        for number, order in enumerate([[0, 1, 2], [2, *rng.permutation(2)]]):
            storm = f"Order {trial}-{number}"
            for index in order:
                shared_driver.import_file("track", bulletins[index].assign(storm=storm))
                storm_context = refresh_forecasts(shared_driver, storm)
            totals = storm_context.bulletin_totals[["time", "customers_out"]]
            results.append((totals, storm_context.changes, storm_context.view.districts))
        for expected, actual in zip(*results, strict=True):
            pd.testing.assert_frame_equal(actual, expected)


def test_missed_track_does_not_supersede_later_weather(cells_driver):
    cells_driver.import_file("track", generate_agency_bulletin(2))
    cells_driver.import_file("storm", make_small_territory().generate_weather(STORM))
    cells_driver.import_file("track", generate_agency_bulletin(0))
    storm = StormRepository(cells_driver.snapshot).find_storm(STORM)
    assert storm.bulletins[-1].partition_type == WEATHER


def test_rankings_are_forecast_again_and_compared_once_past_tracks_exist(driver):
    import_windless_history(driver)
    for fix_index, north_km in ((0, -150), (1, 0)):
        driver.import_file("track", generate_agency_bulletin(fix_index, north_km=north_km))
        assert not refresh_forecasts(driver).view.has_counts
    driver.import_file("track", read_best_track(PAST_STORMS[0]))
    driver.run_task(storm=STORM, inputs="track")
    storm_context = refresh_forecasts(driver)
    first_total, second_total = storm_context.bulletin_totals["customers_out"]
    assert storm_context.total_change.before == first_total
    assert storm_context.total_change.after == second_total
    assert storm_context.list_bulletins_to_backfill() == []


def test_change_is_computed_over_cells_that_both_bulletins_cover(shared_driver):
    weather = make_small_territory().generate_weather(STORM).assign(storm="Half")
    shared_driver.import_file("storm", weather[::2], yes=True)
    half_total = refresh_forecasts(shared_driver, "Half").view.summary.customers_out
    shared_driver.import_file("storm", weather, yes=True)
    storm_context = refresh_forecasts(shared_driver, "Half")
    change = storm_context.total_change
    assert storm_context.view.summary.customers_out > 1.5 * half_total
    assert change.before == half_total
    assert change.after == pytest.approx(half_total, rel=0.05)
    assert abs(storm_context.changes["change"].sum()) < 0.05 * half_total
    assert "in the 150 cells that both cover" in list_statistics(storm_context)[3][2]
