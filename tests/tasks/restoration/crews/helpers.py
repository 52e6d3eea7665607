"""A simulated storm to plan crews for."""

import pandas as pd

from app.jobs.progress import discard_progress
from app.tasks.restoration.crews import service
from app.tasks.restoration.crews.schemas import PlanRequest
from app.tasks.restoration.simulate import find_closest_approach, generate_snapshots
from app.tasks.storms.simulate import Simulation, generate_bulletin, read_best_track

STORM = "Yagi"
SIMULATION = Simulation(200, has_network=True)
HOUR = pd.Timedelta(hours=1)


def get_landfall():
    return find_closest_approach(SIMULATION, STORM)


def import_bulletin(driver, last_fix_hours=200):
    """Import the cells, and a bulletin from a day before landfall to `last_fix_hours` after it."""
    driver.import_file("cells", SIMULATION.cells)
    fix_index = read_best_track(STORM)["time"].searchsorted(get_landfall() - 24 * HOUR)
    bulletin = generate_bulletin(STORM, fix_index)
    bulletin = bulletin[bulletin["time"] <= get_landfall() + last_fix_hours * HOUR]
    driver.import_file("track", bulletin, subject=STORM, yes=True)
    return driver


def import_snapshots(driver, last_hour):
    snapshots = generate_snapshots(SIMULATION, STORM, last_hour)
    driver.import_file("outages", snapshots, yes=True)


def get_view(driver):
    return service.ensure_forecast(driver.context, driver.territory, None, discard_progress)


def read_plan(driver, **request):
    result = service.create_plan(driver.context, get_view(driver), PlanRequest(**request))
    return service.describe_plan(result)
