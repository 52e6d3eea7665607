"""The smallest simulated data on which every method of each task can be trained."""

from datetime import datetime
from functools import cache

import pandas as pd

from app.tasks.line_loss import simulate as line_loss
from app.tasks.load import simulate as load
from app.tasks.restoration.simulate import generate_snapshots
from app.tasks.storms import simulate as outage
from app.tasks.wind import simulate as wind

NOW = datetime.fromisoformat("2026-09-06 09:00")
FORECAST_STORM = "Yagi"


def _build_outage_files():
    county = outage.Simulation(60)
    return [
        ("cells", county.cells),
        ("storm", pd.concat(map(county.generate_past_storm, outage.PAST_STORMS))),
        ("storm", county.generate_weather(FORECAST_STORM)),
    ]


def _build_restoration_files():
    county = outage.Simulation(60)
    storms = outage.PAST_STORMS[:2]
    return [
        ("cells", county.cells),
        ("track", pd.concat(map(outage.read_best_track, (*storms, FORECAST_STORM)))),
        ("outages", pd.concat(generate_snapshots(county, name, 336, 48) for name in storms)),
        ("outages", generate_snapshots(county, FORECAST_STORM, 24)),
    ]


def _build_load_files():
    grid = load.Simulation(NOW.date(), day_count=70, bus_count=1, step_minutes=60)
    return [("weather", grid.weather), ("load", grid.generate_load(NOW))]


def _build_peak_files():
    grid = load.Simulation(NOW.date(), day_count=120, bus_count=1, step_minutes=60)
    return [("weather", grid.weather), ("peaks", grid.generate_peaks())]


def _build_wind_files():
    fleet = wind.Simulation(NOW, day_count=12, farm_count=1, step_minutes=60)
    return [("farms", fleet.build_farms()), ("wind", fleet.build_readings())]


def _build_loss_files():
    return [("losses", line_loss.Simulation(120).build_single_period())]


FILE_BUILDERS = {
    "outage": _build_outage_files,
    "restoration": _build_restoration_files,
    "load": _build_load_files,
    "peak": _build_peak_files,
    "wind": _build_wind_files,
    "loss": _build_loss_files,
}
"""By task name. Each returns `(file_type_name, table)` pairs, in import order."""


@cache
def _build_csv_files(task_name):
    return [(name, table.to_csv(index=False)) for name, table in FILE_BUILDERS[task_name]()]


def import_task_data(driver, task):
    """Import the data that `task` needs for training and one forecast, and return the driver."""
    for file_type_name, content in _build_csv_files(task.name):
        driver.import_file(file_type_name, content, yes=True)
    return driver
