"""Helpers of the load tests."""

import io
from datetime import date

import numpy as np
import pandas as pd
import pytest

from app.core.clock import use_fixed_time
from app.db import runs
from app.db.tables import Run
from app.services.exports import export_run
from app.tasks.load import adjustments
from app.tasks.load.schemas import AdjustmentCreate
from app.tasks.load.service import LatestLoadForecasts
from app.tasks.load.simulate import Simulation
from app.tasks.load.task import LOAD, PEAK

parametrize_tasks = pytest.mark.parametrize("task", [LOAD, PEAK], ids=lambda task: task.name)


def import_history(driver, load=None, weather=None):
    """Import `load` and `weather`, by default the simulated ones, and return `driver`."""
    simulation = create_simulation()
    driver.import_file("load", simulation.generate_load(TODAY) if load is None else load)
    driver.import_file("weather", simulation.weather if weather is None else weather)
    return driver


def load_forecasts(driver):
    return LatestLoadForecasts.load(driver.context, driver.territory)


def issue_forecasts(driver):
    """Run the routine load and peak forecasts, and return `LatestLoadForecasts`."""
    for task in (LOAD, PEAK):
        driver.run_task(task=task)
    return load_forecasts(driver)


def create_adjustment(driver, start, end, change_mw, series="B1"):
    request = AdjustmentCreate(
        series=series, start=start, end=end, change_mw=change_mw, reason="Event"
    )
    return adjustments.create_adjustments(load_forecasts(driver), request)[0]


def store_run_copy(driver, run, table):
    """Store a copy of `run` whose result is `table`."""
    period = {"first": str(table["time"].min()), "last": str(table["time"].max())}
    names = ("territory_id", "task", "operation", "subject", "method", "model_version")
    fields = {name: getattr(run, name) for name in (*names, "options", "partition_ids")}
    runs.add_run(driver.context.db, Run(**fields, summary=run.summary | period), table)


def export_table(driver, run, **arguments):
    content = export_run(driver.context, run, "csv", **arguments)
    return pd.read_csv(io.BytesIO(content), parse_dates=["time"])


def compute_relative_error(table, actual):
    """Return the mean absolute error of the forecast `table`, divided by the mean absolute load."""
    rows = table.merge(actual)
    assert len(rows)
    return (rows["forecast"] - rows["load_mw"]).abs().mean() / rows["load_mw"].abs().mean()


def sample_normal(*shape):
    return np.random.default_rng(1).normal(size=shape)


TODAY = date(2024, 8, 14)


def use_local_time(text):
    """Fix the clock at the time `text` in the default territory's time zone."""
    return use_fixed_time(pd.Timestamp(text, tz="Asia/Shanghai").to_pydatetime())


def create_simulation(
    *, today=TODAY, day_count=120, bus_count=3, step_minutes=60, seed=0
) -> Simulation:
    """Simulate three buses by default. B3 has enough solar generation to reverse its flow."""
    return Simulation(today, day_count, bus_count, step_minutes, seed)
