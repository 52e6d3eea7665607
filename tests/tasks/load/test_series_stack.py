"""A series has the same forecast in a stack as alone."""

from datetime import date

import pandas as pd

from app.tasks.load.simulate import Simulation
from app.tasks.load.task import LOAD, PEAK
from tests.support.driver import create_driver


def test_forecast_of_a_stack_equals_the_forecasts_of_its_series(tmp_path):
    now = pd.Timestamp("2025-06-10 10:45")
    simulation = Simulation(date(2025, 6, 10), day_count=24, bus_count=4)
    readings = simulation.generate_load(now)
    age_days = (now - readings["time"]).dt.days
    series_ids = readings["series_id"]
    readings.loc[(series_ids == "B1") & (age_days < 2), "load_mw"] *= 1.8
    readings.loc[(series_ids == "B2") & age_days.between(0, 8), "load_mw"] += 5
    is_gap = (series_ids == "B2") & age_days.isin([1, 2, 9])
    is_gap |= (series_ids == "B4") & (readings["time"].dt.hour == 3) & (age_days < 12)
    driver = create_driver(tmp_path)
    driver.import_file("load", readings[~is_gap])
    driver.import_file("weather", simulation.weather[:-4])

    for task in (LOAD, PEAK):
        forecast_input = task.open_data(driver.snapshot).build_input(task.routine_options)
        ((stack, *_),) = forecast_input.dataset.features.iter_stacks()
        assert len(stack.series) == 4
        _, table = driver.run_task(task=task)
        for series_id in simulation.bus_ids:
            _, actual = driver.run_task(task=task, series=series_id)
            expected = table[table["series_id"] == series_id].reset_index(drop=True)
            pd.testing.assert_frame_equal(actual, expected)
