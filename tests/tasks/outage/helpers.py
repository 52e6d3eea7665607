"""Simulated bulletins, and forecasts of them."""

import pandas as pd

from app.services.current_forecast import get_current_forecast
from app.tasks.outage import bulletins
from app.tasks.outage.service import StormContext
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.simulate import PAST_STORMS, generate_bulletin, read_best_track
from tests.support.driver import make_small_territory

STORM = "Yagi"
PASSED_FIX_INDEX = len(read_best_track(STORM)) - 2
"""A fix of the best track at which the storm has left the territory."""


def import_track_history(driver, storms=PAST_STORMS):
    """Import the small territory with the past `storms` and their tracks, and return `driver`."""
    driver.import_history(make_small_territory(), storms)
    driver.import_file("track", pd.concat(map(read_best_track, storms)))
    return driver


def import_windless_history(driver):
    """Import the small territory with one past storm, which has rain but no wind."""
    driver.import_file("cells", make_small_territory().cells)
    past_storm = make_small_territory().generate_past_storm(PAST_STORMS[0])
    driver.import_file("storm", past_storm[["storm", "cell_id", "rain_mm", "customers_out"]])


def generate_agency_bulletin(fix_index, storm=STORM, **perturbation):
    """Return a bulletin as agencies issue it, with no fix before its issue time."""
    fixes = generate_bulletin(STORM, fix_index, **perturbation).assign(storm=storm)
    return fixes[fixes["time"] >= fixes["issue_time"]]


def import_past_bulletins(driver, **perturbation):
    """Import a simulated forecast of each past storm, issued at the first fix of its best track."""
    bulletins = [generate_bulletin(storm, 0, **perturbation) for storm in PAST_STORMS]
    return driver.import_file("track", pd.concat(bulletins), yes=True)


def generate_outcome(storm=STORM):
    outcome = make_small_territory().generate_past_storm(STORM)
    return outcome[["storm", "cell_id", "customers_out"]].assign(storm=storm)


def load_current_forecast(driver, storm=STORM):
    """Return the `StormContext` of the storm's current forecast, or None if there is none."""
    run = get_current_forecast(driver.context, driver.snapshot, OUTAGE, storm).run
    return StormContext.load(driver.context, run.id) if run else None


def refresh_forecasts(driver, name=STORM):
    """Make the forecasts that the Storms page would submit, and return the current one."""
    storm = StormRepository(driver.snapshot).find_storm(name)

    def forecast_bulletin(bulletin):
        driver.run_task(**dict(bulletins.build_options(storm, bulletin)))

    if load_current_forecast(driver, name) is None:
        forecast_bulletin(storm.bulletins[-1])
    for bulletin in load_current_forecast(driver, name).list_bulletins_to_backfill():
        forecast_bulletin(bulletin)
    return load_current_forecast(driver, name)
