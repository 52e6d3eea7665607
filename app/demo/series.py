"""The demo's load, wind and line loss data, up to the time of the demo's first start."""

from datetime import datetime, time, timedelta
from functools import partial

import pandas as pd

from app.demo import storm_effects
from app.demo.inspections import seed_inspections
from app.demo.seeder import DemoSeeder
from app.tasks.line_loss.simulate import Simulation as LineLossSimulation
from app.tasks.load.columns import TERRITORY
from app.tasks.load.simulate import BUS_NAMES, REGION_ID
from app.tasks.load.simulate import Simulation as LoadSimulation
from app.tasks.load.task import LOAD
from app.tasks.wind.simulate import Simulation as WindSimulation

PREVIOUS_ISSUE_TIME = time(9)
"""The time of day at which the readings behind the demo's earlier load forecast end."""
FARM_ATTRIBUTES = {
    "name": ["海角 Cape", "盐场 Saltpans", "北岭 North Ridge"],
    "lon": [109.95, 110.47, 110.2],
    "lat": [20.26, 20.44, 20.55],
}
LINE_LOSS_DAY_COUNT = 14


def seed_load(seeder: DemoSeeder) -> None:
    """Import the simulated files that are missing, and forecast after each file of readings."""
    simulation = LoadSimulation(seeder.today)
    districts = dict(zip(simulation.bus_ids, BUS_NAMES, strict=True))
    # An earlier forecast lets the page compare a forecast as issued with the later readings.
    previous_issue_time = datetime.combine(seeder.today - timedelta(days=2), PREVIOUS_ISSUE_TIME)

    def generate_load(until: datetime) -> pd.DataFrame:
        readings = simulation.generate_load(until, include_region=True)
        return storm_effects.apply_outages(seeder, readings, districts)

    def build_history() -> pd.DataFrame:
        readings = generate_load(previous_issue_time)
        return _inject_bad_readings(readings, previous_issue_time)

    def build_latest_readings() -> pd.DataFrame:
        readings = generate_load(seeder.start_time)
        return readings[readings["time"] >= previous_issue_time]

    region = pd.DataFrame(
        {"series_id": [REGION_ID], "name": "全区 Whole region", "covers": TERRITORY}
    )
    seeder.import_if_missing(
        "buses",
        "buses",
        lambda: pd.concat([simulation.generate_limits().assign(district=BUS_NAMES), region]),
    )
    seeder.import_if_missing("weather", "weather", lambda: simulation.weather)
    for file_stem, build_rows in (("load", build_history), ("latest-load", build_latest_readings)):
        was_imported = seeder.import_if_missing("load", file_stem, build_rows)
        seeder.ensure_forecast(LOAD, LOAD.routine_options, force=was_imported)


def _inject_bad_readings(readings: pd.DataFrame, end: datetime) -> pd.DataFrame:
    """Add a spike and four hours of a stuck meter to bus B1, for the page to show as excluded."""
    hours_before_end = (end - readings["time"]).dt.total_seconds() / 3600
    is_first_bus = readings["series_id"] == "B1"
    is_stuck = is_first_bus & hours_before_end.between(16, 20)
    readings.loc[is_stuck, "load_mw"] = readings.loc[is_stuck, "load_mw"].iloc[0]
    readings.loc[is_first_bus & (hours_before_end == 53), "load_mw"] = 9999
    return readings


def seed_wind(seeder: DemoSeeder) -> None:
    """Import the simulated farms and their readings, unless they are already stored."""
    attributes = pd.DataFrame(FARM_ATTRIBUTES)
    get_wind = partial(
        storm_effects.compute_hub_wind, seeder, attributes[["lon", "lat"]].to_numpy()
    )
    simulation = WindSimulation(
        seeder.start_time, day_count=45, forecast_hours=78, get_storm_wind_ms=get_wind
    )
    seeder.import_if_missing("farms", "farms", lambda: simulation.build_farms().join(attributes))
    seeder.import_if_missing("wind", "wind", simulation.build_readings)


def seed_line_loss(seeder: DemoSeeder) -> None:
    """Import simulated daily losses up to yesterday, unless they are already stored."""
    yesterday = seeder.today - timedelta(days=1)
    simulation = LineLossSimulation()
    seeder.import_if_missing(
        "losses", "losses", lambda: simulation.build_daily_periods(yesterday, LINE_LOSS_DAY_COUNT)
    )
    seed_inspections(seeder, simulation)
