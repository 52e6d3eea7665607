"""The simulated files of `every_feature`, with times relative to the present."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from app.core.clock import get_local_time
from app.ingest.writers import to_csv
from app.tasks.line_loss import simulate as line_loss
from app.tasks.load import simulate as load
from app.tasks.restoration.simulate import (
    TIMEZONE,
    find_closest_approach,
    generate_tickets,
    sum_tickets,
)
from app.tasks.storms import simulate as storms
from app.tasks.wind import simulate as wind

SEED = 2027
CLOSED_STORM, OTHER_PAST_STORM = storms.PAST_STORMS[:2]
LIVE_STORM = "Nesat"
LIVE_STORM_AGE = pd.Timedelta(hours=36)
"""The time since the closest approach."""
LIVE_STORM_STRENGTH = 1.3
COMING_STORM = "Yagi"
CELLS_PER_FEEDER = 10
LOAD_DAYS = 45
WIND_DAYS = 20
LOSS_DAYS = 14
FEED_FILE_COUNT = 8
BASE_COUNTS = {
    "cells": 10_000,
    "sites": 100,
    "buses": 40,
    "farms": 2,
    "line-loss areas": 3_000,
    "inspections": 50,
}


@dataclass(frozen=True)
class Inputs:
    scale: int
    """The multiple of `BASE_COUNTS`."""

    def get_count(self, name):
        return self.scale * BASE_COUNTS[name]

    @cached_property
    def now(self):
        return pd.Timestamp(get_local_time(TIMEZONE)).floor("h")

    @cached_property
    def territory(self):
        return storms.Simulation(self.get_count("cells"), SEED, has_network=True)

    @cached_property
    def cells(self):
        cells = self.territory.cells
        feeder_numbers = cells.groupby("feeder").cumcount() // CELLS_PER_FEEDER
        return cells.assign(feeder=cells["feeder"] + "-" + feeder_numbers.astype("str"))

    @cached_property
    def buses(self):
        return load.Simulation(self.now.date(), LOAD_DAYS, self.get_count("buses"), seed=SEED)

    @cached_property
    def loss_areas(self):
        return line_loss.Simulation(self.get_count("line-loss areas"), SEED)

    def write_files(self, directory):
        """Write each table as `directory/STEM.csv`, and return a description of the sizes."""
        (directory / "feed").mkdir()
        row_counts = {}
        for stem, table in (*self._generate_storm_tables(), *self._generate_series_tables()):
            (directory / f"{stem}.csv").write_bytes(to_csv(table))
            row_counts[stem] = len(table)
        counts = {name: self.get_count(name) for name in BASE_COUNTS} | {
            "feeders": self.cells["feeder"].nunique(),
            "transformers": row_counts["transformers"],
            "tickets": row_counts[f"tickets-{CLOSED_STORM}"],
        }
        return ", ".join(f"{count:,} {name}" for name, count in counts.items())

    def _sample_cells(self, count_name):
        cells = self.cells.sample(self.get_count(count_name), random_state=SEED)
        return cells.reset_index(drop=True)

    def _generate_storm_tables(self):
        territory = self.territory
        yield "cells", self.cells
        yield "transformers", territory.generate_transformers()
        sites = self._sample_cells("sites")[["lon", "lat"]]
        yield "sites", sites.assign(name="Site " + sites.index.astype("str"), kind="hospital")
        yield "crews", pd.DataFrame({"area": self.cells["district"].unique(), "crews": 5})
        yield "past-tracks", pd.concat(map(storms.read_best_track, storms.PAST_STORMS))
        yield "past-counts", territory.generate_past_storm(storms.PAST_STORMS[2])
        for name in (CLOSED_STORM, OTHER_PAST_STORM):
            yield f"tickets-{name}", generate_tickets(territory, name)

        offset = self.now - LIVE_STORM_AGE - find_closest_approach(territory, LIVE_STORM)
        yield "live-track", _shift_times(storms.generate_bulletin(LIVE_STORM, 0), offset)
        tickets = _shift_times(generate_tickets(territory, LIVE_STORM, LIVE_STORM_STRENGTH), offset)
        for stem, ages_h in (("earlier", range(42, 0, -6)), ("previous", [1]), ("latest", [0])):
            times = self.now - pd.to_timedelta(list(ages_h), "h")
            yield f"{stem}-counts", sum_tickets(territory, tickets, times)

        offset = self.now - storms.read_best_track(COMING_STORM)["time"].iloc[2]
        yield "coming-track", _shift_times(storms.generate_bulletin(COMING_STORM, 2), offset)

    def _generate_series_tables(self):
        limits = self.buses.generate_limits()
        limits.loc[::2, "limit_mw"] /= 2  # Each of these buses raises an alert.
        yield "buses", limits.join(self._sample_cells("buses")["district"])
        yield "weather", self.buses.weather
        readings = self.buses.generate_load(self.now)
        feed_times = np.sort(readings["time"].unique())[-FEED_FILE_COUNT:]
        yield "load", readings[readings["time"] < feed_times[0]]
        for index, time in enumerate(feed_times):
            yield f"feed/load-{index}", readings[readings["time"] == time]

        fleet = wind.Simulation(
            self.now, WIND_DAYS, self.get_count("farms"), seed=SEED, forecast_hours=78
        )
        yield "farms", fleet.build_farms().join(self._sample_cells("farms")[["lon", "lat"]])
        yield "wind", fleet.build_readings()
        yesterday = (self.now - pd.Timedelta(days=1)).date()
        yield "losses", self.loss_areas.build_daily_periods(yesterday, LOSS_DAYS)


def _shift_times(table, offset):
    times = table.select_dtypes("datetime")
    return table.assign(**(times + offset))
