"""The demo's storms in its simulated load and wind readings."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.demo.restoration import generate_drill_tickets
from app.demo.seeder import DemoSeeder
from app.services.snapshot import Snapshot
from app.tasks.storms.assets import HUB_HEIGHT_FACTOR
from app.tasks.storms.effect.periods import select_storms
from app.tasks.storms.effect.track_wind import forecast_wind
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.simulate import Simulation


def apply_outages(
    seeder: DemoSeeder, readings: pd.DataFrame, districts: Mapping[str, str]
) -> pd.DataFrame:
    """Remove the load of the customers who are out. A series without a district serves all."""
    simulation = Simulation(has_network=True)
    tickets = generate_drill_tickets(seeder, simulation)
    cells = simulation.cells
    load_mw = readings["load_mw"].copy()
    for series_id, rows in readings[readings["time"] >= tickets["time_off"].min()].groupby(
        "series_id"
    ):
        district = districts.get(str(series_id))
        area_cells = cells[cells["district"] == district] if district else cells
        area_tickets = tickets[tickets["cell_id"].isin(area_cells["cell_id"])]
        times = rows["time"].to_numpy()[:, None]
        is_out = area_tickets["time_off"].to_numpy() <= times
        is_out &= times < area_tickets["time_on"].to_numpy()
        rates = is_out @ area_tickets["customers"].to_numpy() / area_cells["customers"].sum()
        load_mw[rows.index] *= 1 - rates.clip(max=1)
    return readings.assign(load_mw=load_mw.round(2))


def compute_hub_wind(seeder: DemoSeeder, points: FloatArray, times: pd.DatetimeIndex) -> FloatArray:
    """Return the highest wind of the imported storms in m/s, of shape (`points`, `times`)."""
    snapshot = Snapshot.load_current(seeder.context.db, seeder.territory)
    storms = select_storms(StormRepository(snapshot), times[0], times[-1])
    winds_ms = [forecast_wind(snapshot, storm, points, times) for storm in storms]
    return np.asarray(HUB_HEIGHT_FACTOR * np.max(winds_ms, axis=0))
