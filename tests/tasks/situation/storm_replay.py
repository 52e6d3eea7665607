"""Replays a simulated storm's counts, for the tests of estimates and reports."""

import shutil
from functools import cache

import pandas as pd

from app.services import territories
from app.tasks.restoration import simulate
from app.tasks.restoration.task import RESTORATION
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.simulate import PAST_STORMS, Simulation, generate_bulletin, read_best_track
from tests.support.driver import TerritoryDriver, open_context

STORM = "Yagi"
SIMULATION = Simulation(60, has_network=True)
LANDFALL = simulate.find_closest_approach(SIMULATION, STORM)


@cache
def generate_counts():
    """Return snapshots every 6 hours, from 12 hours before `LANDFALL` until all are restored."""
    return simulate.generate_snapshots(SIMULATION, STORM, last_hour=480, step_hours=6)


def select_counts(first_hour, last_hour):
    counts = generate_counts()
    hours = (counts["time"] - LANDFALL) / pd.Timedelta(hours=1)
    return counts[hours.between(first_hour, last_hour)]


def import_simulated(driver, file_type_name, table):
    return driver.import_file(file_type_name, table.assign(simulated=1), yes=True)


def import_counts(driver, first_hour, last_hour):
    return import_simulated(driver, "outages", select_counts(first_hour, last_hour))


def import_approaching_storm(driver):
    """Import the cells, the sites, one past storm and the first bulletin of `STORM`."""
    import_simulated(driver, "cells", SIMULATION.cells)
    import_simulated(driver, "sites", SIMULATION.generate_sites())
    import_simulated(driver, "storm", SIMULATION.generate_past_storm(PAST_STORMS[0]))
    import_simulated(driver, "track", read_best_track(PAST_STORMS[0]))
    import_simulated(driver, "track", generate_bulletin(STORM, 0))
    return driver


def forecast_restoration(driver):
    return driver.run_task(task=RESTORATION, storm=STORM)[0]


def copy_driver(driver, home):
    context = open_context(shutil.copytree(driver.context.settings.home, home))
    return TerritoryDriver(context, territories.find_territory(context, driver.territory.name))


def load_repository(driver):
    return StormRepository(driver.snapshot)
