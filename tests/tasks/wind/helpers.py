"""Helpers that build simulated wind farms and import them."""

import pandas as pd

from app.tasks.series.repository import SeriesRepository
from app.tasks.wind.farm import Farm
from app.tasks.wind.repository import load_farms
from app.tasks.wind.simulate import Simulation


def import_farm(driver, readings=None):
    """Import the default simulation's `farms` file and `readings` (by default, its own)."""
    simulation = create_simulation()
    driver.import_file("farms", simulation.build_farms())
    driver.import_file("wind", simulation.build_readings() if readings is None else readings)
    return driver


def load_first_farm(driver) -> Farm:
    return load_farms(SeriesRepository(driver.snapshot))[0]


NOW = pd.Timestamp(2024, 8, 14, 9)


def create_simulation(
    now=NOW, day_count=40, farm_count=1, step_minutes=30, gale_in_hours=None
) -> Simulation:
    """Return a small simulation. Its first farm is `W1`, with a capacity of 48,000 kW."""
    return Simulation(now, day_count, farm_count, step_minutes, gale_in_hours=gale_in_hours)
