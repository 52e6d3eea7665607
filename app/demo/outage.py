"""The demo's cells and storms."""

from functools import partial

import pandas as pd

from app.demo.restoration import finish_bulletin, seed_live_storms
from app.demo.seeder import DemoSeeder
from app.services.exports import serialize_table
from app.tasks.outage.schemas import OutageOptions
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.simulate import PAST_STORMS, Simulation, generate_bulletin, read_best_track

UPCOMING_STORM = "Yagi"
BULLETINS = ((0, -130, 0.8), (1, -75, 0.8), (2, 0, 0.9))
"""`(fix_index, north_km, strength)` of each simulated forecast track."""
BULLETIN_INTERVAL = "6h"
COUNTY_NAMES = {"C01": "西区", "C02": "中区", "C03": "东区"}
SAMPLE_STORM = "Nesat"
SAMPLE_STRENGTH = 1.45


def seed_storms(seeder: DemoSeeder) -> None:
    """Import the simulated outage files that are missing, and forecast each bulletin."""
    simulation = Simulation(has_network=True)
    seeder.import_if_missing(
        "cells", "cells", lambda: simulation.cells.replace({"county": COUNTY_NAMES})
    )
    seeder.import_if_missing("sites", "sites", simulation.generate_sites)
    seeder.import_if_missing(
        "storm", "past-storms", lambda: pd.concat(map(simulation.generate_past_storm, PAST_STORMS))
    )
    seeder.import_if_missing(
        "track", "past-tracks", lambda: pd.concat(map(read_best_track, PAST_STORMS))
    )
    # The upcoming storm is imported last, so that the demo opens on it.
    seed_live_storms(seeder, simulation)
    for number, (fix_index, north_km, strength) in enumerate(BULLETINS, 1):
        generate_track = partial(_generate_current_bulletin, seeder, fix_index, north_km, strength)
        is_new = seeder.import_if_missing("track", f"{UPCOMING_STORM}-{number}", generate_track)
        options = OutageOptions(storm=UPCOMING_STORM, inputs="track")
        seeder.ensure_forecast(OUTAGE, options, UPCOMING_STORM, force=is_new)


def _generate_current_bulletin(
    seeder: DemoSeeder, fix_index: int, north_km: float, strength: float
) -> pd.DataFrame:
    """Return a bulletin, shifted so that the last is the latest due at `seeder.start_time`."""
    last_fix_index, _, _ = BULLETINS[-1]
    last_issue_time = read_best_track(UPCOMING_STORM)["time"].iloc[last_fix_index]
    offset = (seeder.start_time - last_issue_time).floor(BULLETIN_INTERVAL)
    fixes = generate_bulletin(UPCOMING_STORM, fix_index, north_km, strength)
    return finish_bulletin(fixes, offset)


def create_sample_storm() -> tuple[str, bytes]:
    """Return the name and the CSV content of a storm file for the user to upload."""
    weather = Simulation().generate_weather(SAMPLE_STORM, SAMPLE_STRENGTH)
    return SAMPLE_STORM, serialize_table(weather, "csv", simulated=True)
