"""A storm's effect on wind forecasts. The simulated Yagi passes W1 at 20:00 on 6 September."""

import pandas as pd
import pytest

from app.db import imports
from app.services.current_forecast import StaleReason
from app.services.explanations import explain_row
from app.tasks.restoration.storm_state import read_latest_track
from app.tasks.storms.assets import rank_wind_farms
from app.tasks.storms.effect.periods import find_period
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.simulate import Simulation, generate_bulletin
from app.tasks.wind.service import get_wind_forecast
from app.tasks.wind.task import WIND
from tests.tasks.wind.helpers import create_simulation

CAPACITY_KW = 48_000
LANDFALL_TIME = pd.Timestamp("2024-09-06 20:00")


def import_farms(driver, now):
    """Import W1 with a position and W2 without one."""
    simulation = create_simulation(pd.Timestamp(now), day_count=12, farm_count=2)
    driver.import_file("cells", Simulation(300).cells)
    driver.import_file(
        "farms", simulation.build_farms().assign(lon=[110.2, None], lat=[20.3, None])
    )
    readings = simulation.build_readings()
    driver.import_file("wind", readings[["series_id", "time", "power_kw"]].dropna())


def test_forecast_cuts_out_and_restarts_in_storm(driver):
    import_farms(driver, "2024-09-05 20:00")
    _, normal = driver.run_task(task=WIND, lead="72h")
    bulletin = driver.import_file("track", generate_bulletin("Yagi", 0), yes=True)
    assert (
        get_wind_forecast(driver.context, driver.territory).stale_reason is StaleReason.DATA_CHANGED
    )

    run, table = driver.run_task(task=WIND, lead="72h")
    assert get_wind_forecast(driver.context, driver.territory).stale_reason is None
    assert table["time"].max() == pd.Timestamp("2024-09-08 20:00")
    assert table["forecast"].between(table["low"], table["high"]).all()
    is_unlocated = table["series_id"] == "W2"
    assert table["forecast"][is_unlocated].equals(normal["forecast"][is_unlocated])

    farm = table[~is_unlocated].set_index("time")
    repository = StormRepository(driver.snapshot)
    track = read_latest_track(repository, repository.find_storm("Yagi").tracks)
    (ranked,) = rank_wind_farms(driver.snapshot, track).to_dict("records")
    stopped_times = farm.index[farm["forecast"] == 0]
    assert stopped_times[0] == ranked["stops_at"]
    assert len(stopped_times) / 2 > ranked["hours_above_cut_out"]
    assert farm["typhoon_wind_ms"][stopped_times[-1]] == pytest.approx(22, abs=1)
    assert farm["forecast"][: stopped_times[0]].max() > 0.9 * CAPACITY_KW
    assert farm["forecast"][stopped_times[-1] :].max() > 0.9 * CAPACITY_KW
    (risk,) = WIND.read_summary(run).cut_out_risks
    assert risk.start < str(stopped_times[0]) < str(stopped_times[-1]) < risk.end

    imports.undo_import(driver.context.db, driver.territory.id, bulletin.id)
    assert (
        get_wind_forecast(driver.context, driver.territory).stale_reason is StaleReason.DATA_CHANGED
    )
    explanation = explain_row(driver.context, run.id, str(LANDFALL_TIME), "W1")
    contributions = {item.feature: item.contribution for item in explanation.contributions}
    normal_kw = normal[~is_unlocated].set_index("time")["forecast"][LANDFALL_TIME]
    assert contributions["typhoon"] == pytest.approx(-normal_kw, abs=0.02)
    assert explanation.baseline + sum(contributions.values()) == pytest.approx(0, abs=0.02)


def test_forecast_follows_weather_table_without_track(driver):
    import_farms(driver, "2024-09-05 20:00")
    _, normal = driver.run_task(task=WIND, lead="72h")
    times = pd.date_range("2024-09-05 12:00", periods=13, freq="6h")
    gusts_ms = [12, 12, 12, 12, 50, 50, 12, 12, 12, 12, 12, 12, 12]
    steps = pd.DataFrame({"storm": "Yagi", "time_utc": times, "gust_ms": gusts_ms})
    driver.import_file("storm", Simulation(300).cells[["cell_id"]].merge(steps, "cross"), yes=True)
    forecast = get_wind_forecast(driver.context, driver.territory)
    assert forecast.stale_reason is StaleReason.DATA_CHANGED

    _, table = driver.run_task(task=WIND, lead="72h")
    farm = table[table["series_id"] == "W1"].set_index("time")
    assert farm["typhoon_wind_ms"][LANDFALL_TIME] == pytest.approx(50 / 1.23 * 1.29, abs=0.2)
    assert (farm["forecast"][LANDFALL_TIME:"2024-09-07 02:00"] == 0).all()
    assert farm["forecast"]["2024-09-06 14:00"] > 0
    is_after_storm = table["time"] > "2024-09-08 02:00"
    assert table["forecast"][is_after_storm].equals(normal["forecast"][is_after_storm])


@pytest.mark.parametrize(
    ("header", "values", "expected_start"),
    [
        ("time", ("2024-09-06T00:00Z", "2024-09-06T06:00Z"), "2024-09-06 08:00"),
        ("time", ("2024090608", "2024090614"), "2024-09-06 08:00"),
        ("date,hour", ("2024-09-06,8", "2024-09-06,14"), "2024-09-06 08:00"),
        ("年,月,日,时", ("2024,9,6,20", "2024,9,7,2"), "2024-09-06 20:00"),
        ("hour", ("8", "14"), None),
    ],
)
def test_station_times_give_storm_period(driver, header, values, expected_start):
    driver.import_file("cells", Simulation(300).cells)
    rows = [f"Yagi,110.2,20.3,{value},{30 + index}" for index, value in enumerate(values)]
    content = "\n".join([f"storm,lon,lat,{header},gust_ms", *rows])
    record = driver.import_file("stations", content, yes=True)
    assert ("do not follow this weather" in str(record.report)) == (expected_start is None)
    period = find_period(StormRepository(driver.snapshot).find_storm("Yagi"))
    assert (period and f"{period[0]:%Y-%m-%d %H:%M}") == expected_start


def test_backtest_sees_only_issued_bulletins(driver):
    import_farms(driver, "2024-09-08 00:00")
    options = {"first_day": "2024-09-06", "last_day": "2024-09-07", "lead": "12h", "series": "W1"}
    _, normal = driver.run_task("backtest", WIND, **options)
    driver.import_file("track", generate_bulletin("Yagi", 2), yes=True)  # Issued at 08:00.
    _, table = driver.run_task("backtest", WIND, **options)
    is_changed = table["forecast"] != normal["forecast"]
    assert table["time"][is_changed].min() == LANDFALL_TIME
    assert table.set_index("time")["forecast"]["2024-09-06 22:00"] == 0
