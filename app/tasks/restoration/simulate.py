"""Simulated tickets and snapshots for the simulated territory's storms."""

from zlib import crc32

import numpy as np
import pandas as pd

from app.cyclone.track import Track
from app.tasks.restoration.work_clock import WorkClock
from app.tasks.storms.simulate import Simulation, read_best_track

TICKETS_PER_CELL = 2
TIMEZONE = "Asia/Shanghai"


def find_closest_approach(simulation: Simulation, storm: str) -> pd.Timestamp:
    """Return the whole hour at which the best track of `storm` is nearest to the territory."""
    fixes = read_best_track(storm)
    track = Track.from_fixes(fixes.assign(max_wind_ms=fixes["max_wind_kt"] / 2))
    distance_km = track.compute_distance_km(*simulation.cells[["lon", "lat"]].mean())
    return pd.DatetimeIndex(track.time).floor("h")[int(distance_km.argmin())]


def generate_tickets(simulation: Simulation, storm: str, strength: float = 1.0) -> pd.DataFrame:
    """Return a `tickets` file whose customers add up to those of `generate_past_storm`.

    Repairs take longer where more customers are out, in the cell and in the whole territory.
    """
    rng = np.random.default_rng([simulation.seed, crc32(f"{storm} tickets".encode())])
    cells = simulation.cells
    cell_out = simulation.generate_past_storm(storm, strength)["customers_out"].to_numpy()
    customers = rng.multinomial(cell_out, np.full(TICKETS_PER_CELL, 1 / TICKETS_PER_CELL))
    rows, parts = np.nonzero(customers)

    cell_share = cell_out[rows] / cells["customers"].to_numpy()[rows]
    storm_share = cell_out.sum() / cells["customers"].sum()
    scale_h = (8 + 70 * storm_share) * (0.6 + cell_share) * rng.lognormal(0, 0.1)
    # The storms move west, so the east loses power first.
    east_km = (cells["lon"].to_numpy()[rows] - cells["lon"].mean()) * 104
    off_h = np.clip(rng.normal(-1 - east_km / 25, 2), -12, 7)
    clock = WorkClock.from_location(find_closest_approach(simulation, storm), TIMEZONE, 110)
    on_h = clock.to_hours(10 + scale_h * rng.weibull(1.2, len(rows))).clip(off_h + 1)

    def to_times(hours: np.ndarray) -> pd.DatetimeIndex:
        return (clock.origin + pd.to_timedelta(hours, "h")).round("min")

    return pd.DataFrame(
        {
            "storm": storm,
            "ticket_id": f"{storm}-" + pd.RangeIndex(1, len(rows) + 1).astype("str"),
            "cell_id": cells["cell_id"].to_numpy()[rows],
            "time_off": to_times(off_h),
            "time_on": to_times(on_h),
            "customers": customers[rows, parts],
        }
    )


def sum_tickets(
    simulation: Simulation, tickets: pd.DataFrame, times: pd.DatetimeIndex
) -> pd.DataFrame:
    """Return an `outages` file with a row for every cell at each of `times`."""
    cell_ids = simulation.cells["cell_id"]
    rows = pd.Index(cell_ids).get_indexer(pd.Index(tickets["cell_id"]))
    snapshots = []
    for time in times:
        is_open = (tickets["time_off"] <= time) & (time < tickets["time_on"])
        counts = np.bincount(rows, tickets["customers"] * is_open, len(cell_ids)).astype(int)
        columns = {"cell_id": cell_ids, "time": time, "customers_out_now": counts}
        snapshots.append(pd.DataFrame({"storm": tickets["storm"].iloc[0], **columns}))
    return pd.concat(snapshots, ignore_index=True)


def generate_snapshots(
    simulation: Simulation, storm: str, last_hour: int = 240, step_hours: int = 12
) -> pd.DataFrame:
    """Return snapshots from 12 hours before the closest approach until `last_hour` after it."""
    hours = pd.to_timedelta(np.arange(-12, last_hour + 1, step_hours), "h")
    times = find_closest_approach(simulation, storm) + hours
    return sum_tickets(simulation, generate_tickets(simulation, storm), times)
