"""A territory of simulated buses that receives a file every quarter-hour, on a simulated clock."""

from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import pandas as pd

from app.automation.retention import ROUTINE_RUN_LIFETIME, run_maintenance
from app.core import scope
from app.core.clock import use_fixed_time
from app.db import runs
from app.db.tables import Operation, Run
from app.tasks.load.repository import LoadRepository
from app.tasks.load.simulate import Simulation
from app.tasks.load.task import LOAD, PEAK
from tests.benchmarks.measurement import SEED
from tests.support.driver import TerritoryDriver

TIMEZONE = "Asia/Shanghai"
BUS_COUNT = 100
STEP = pd.Timedelta(minutes=15)
DAY = pd.Timedelta(days=1)
END = pd.Timestamp("2025-07-09 12:00")
"""The time at which every territory is first measured."""
REAL_FORECAST_INTERVAL = 60 * DAY
LAST_TRAINING_AGE = 3 * DAY
"""At `END`. The model is then still valid, and its data ends inside a merged partition."""
WEATHER_DAYS = 9


class SimulatedFiles:
    """Two years of readings up to `END`, and a month after it."""

    simulation = Simulation(date(2025, 8, 9), day_count=800, bus_count=BUS_COUNT, seed=SEED)

    @cached_property
    def _load_mw(self):
        load = self.simulation.generate_load(self.simulation.today)
        return load.pivot(index="time", columns="series_id", values="load_mw")

    def get_history(self, start, end):
        rows = self._load_mw[start : end - STEP].melt(value_name="load_mw", ignore_index=False)
        return rows.reset_index()

    def get_readings(self, time):
        """Return the CSV of every bus's reading at `time`."""
        rows = (f"{bus},{time},{value}\n" for bus, value in self._load_mw.loc[time].items())
        return "series_id,time,load_mw\n" + "".join(rows)

    def get_weather(self, start, end):
        weather = self.simulation.weather
        return weather[weather["time"].between(start.normalize(), end)]


@dataclass
class FedTerritory:
    driver: TerritoryDriver
    files: SimulatedFiles
    next_time: pd.Timestamp
    """The time of the next file's readings."""

    @classmethod
    def create(cls, driver, files, start, history_days):
        """Import `history_days` of readings up to `start`, in one file."""
        territory = cls(driver, files, start)
        first_time = start.normalize() - history_days * DAY
        with territory.use_clock():
            driver.import_file("load", files.get_history(first_time, start))
            driver.import_file("weather", files.get_weather(first_time, start + WEATHER_DAYS * DAY))
            driver.import_file("buses", files.simulation.generate_limits())
        return territory

    @classmethod
    def resume(cls, driver, files):
        last_time = LoadRepository(driver.snapshot).read_last_readings()["time"].max()
        return cls(driver, files, last_time + STEP)

    @contextmanager
    def use_clock(self):
        """Act as the workers do, at `next_time`."""
        now = self.next_time.tz_localize(TIMEZONE).to_pydatetime()
        with use_fixed_time(now), scope.use_scope(author=scope.SYSTEM_AUTHOR):
            yield

    def prepare_import(self):
        """Advance the clock, and return a function that imports the next file of readings."""
        time = self.next_time
        content = self.files.get_readings(time)
        self.next_time += STEP
        if time == time.normalize():
            with self.use_clock():
                weather = self.files.get_weather(time, time + WEATHER_DAYS * DAY)
                self.driver.import_file("weather", weather)
        return lambda: self.driver.import_file("load", content, f"{time:%Y%m%d-%H%M}.csv")

    def import_next_file(self):
        import_file = self.prepare_import()
        with self.use_clock():
            import_file()

    def forecast(self):
        """Make the routine load and peak forecasts, and return each run with its table."""
        with self.use_clock():
            return [self.driver.run_task(task=task) for task in (LOAD, PEAK)]

    def store_copy(self, run, table):
        """Store the routine forecast of now, with the values of an earlier real one."""
        driver = self.driver
        snapshot = driver.snapshot
        task = driver.context.get_task(run.task)
        summary = task.read_summary(run)
        shift = self.next_time.normalize() - table["time"].min()
        table = table.assign(time=table["time"] + shift)
        summary.first_time = str(table["time"].min())
        summary.last_time = str(table["time"].max())
        data = task.open_data(snapshot)
        summary.history_digest = data.compute_digest("")
        if summary.curve_digest:
            summary.curve_digest = LOAD.open_data(snapshot).compute_digest("")
        copy = Run(
            territory_id=run.territory_id,
            task=run.task,
            operation=Operation.PREDICT,
            subject="",
            method=run.method,
            model_version=run.model_version,
            options=run.options,
            partition_ids=[partition.id for partition in data.partitions],
            summary=summary.to_json(),
        )
        runs.add_run(snapshot.db, copy, table, task.get_retention_period(summary))

    def run_until_end(self, report_day):
        """Import every file up to `END`, and store the forecasts that retention would keep.

        A real forecast is made every `REAL_FORECAST_INTERVAL`. Copies of it stand for each
        day's last forecast, and for every forecast of the last three days.
        """
        full_rate_start = END - ROUTINE_RUN_LIFETIME - DAY
        forecasts = []
        while self.next_time < END:
            self.import_next_file()
            remaining = END - self.next_time
            is_last_of_day = (self.next_time + STEP).normalize() > self.next_time
            is_full_rate = self.next_time >= full_rate_start
            if not forecasts or remaining % REAL_FORECAST_INTERVAL == LAST_TRAINING_AGE:
                forecasts = self.forecast()
            with self.use_clock():
                if is_last_of_day or is_full_rate:
                    for run, table in forecasts:
                        self.store_copy(run, table)
                if is_last_of_day or (is_full_rate and not self.next_time.minute):
                    run_maintenance(self.driver.context)
            if is_last_of_day:
                report_day(remaining.days)
