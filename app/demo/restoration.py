"""The demo's live counts: one storm that is under way, one being restored and one closed."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

from app.cyclone.profile import estimate_pressure_from_wind
from app.demo.seeder import DemoSeeder
from app.services.snapshot import Snapshot
from app.tasks.restoration import simulate
from app.tasks.restoration.schemas import RestorationOptions
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.estimates import service as estimates
from app.tasks.situation.estimates.schemas import EstimateCreate
from app.tasks.storms.simulate import PAST_STORMS, Simulation, generate_bulletin

CLOSED_STORM = PAST_STORMS[0]
CUSTOMERS_PER_CREW = 2000
CLOSED_FORECAST_HOUR = 24
"""The closed storm is forecast from its counts up to this hour, so that it can be reviewed."""


@dataclass(frozen=True)
class Drill:
    """A simulated storm on the track of a real one, moved to the demo's first start."""

    name: str
    template: str
    strength: float
    count_hours: tuple[int, ...]
    """Hours after the closest approach. The last count is taken at the demo's first start."""


DRILLS = (
    Drill("演练 Drill A", "Nesat", 1.3, (-6, 0, 6, 12, 24, 36, 48)),
    Drill("演练 Drill B", "Kalmaegi", 1.2, (-9, -6, -4, -2)),
)


def seed_live_storms(seeder: DemoSeeder, simulation: Simulation) -> None:
    """Import the files that are missing. Drill B is forecast when its page is opened."""
    _seed_closed_storm(seeder, simulation)
    for number, drill in enumerate(DRILLS, 1):
        for file_type, generate in (("track", _generate_track), ("outages", _generate_counts)):
            build_table = partial(generate, seeder, simulation, drill)
            seeder.import_if_missing(file_type, f"drill-{number}-{file_type}", build_table)
    if seeder.import_if_missing("crews", "crews", partial(_generate_crews, simulation)):
        _publish_estimate(seeder, DRILLS[0].name)


def _generate_crews(simulation: Simulation) -> pd.DataFrame:
    """Return a `crews` file for any storm, in proportion to each district's customers."""
    customers = simulation.cells.groupby("district")["customers"].sum()
    crews = (customers / CUSTOMERS_PER_CREW).round().clip(lower=1).astype(int)
    return crews.rename_axis("area").reset_index(name="crews").assign(level="district")


def _publish_estimate(seeder: DemoSeeder, storm_name: str) -> None:
    seeder.ensure_forecast(RESTORATION, RestorationOptions(storm=storm_name), storm_name)
    snapshot = Snapshot.load_current(seeder.context.db, seeder.territory)
    run = estimates.find_current_run(seeder.context, snapshot, storm_name)
    estimates.publish_estimate(seeder.context, seeder.territory, EstimateCreate(run_id=run.id))


def _seed_closed_storm(seeder: DemoSeeder, simulation: Simulation) -> None:
    def generate_counts(hours: range) -> pd.DataFrame:
        arrival_time = simulate.find_closest_approach(simulation, CLOSED_STORM)
        tickets = simulate.generate_tickets(simulation, CLOSED_STORM)
        return simulate.sum_tickets(simulation, tickets, arrival_time + pd.to_timedelta(hours, "h"))

    early_hours = range(-12, CLOSED_FORECAST_HOUR + 1, 12)
    late_hours = range(CLOSED_FORECAST_HOUR + 24, 16 * 24, 24)
    stem = f"{CLOSED_STORM}-outages"
    if seeder.import_if_missing("outages", f"{stem}-1", partial(generate_counts, early_hours)):
        options = RestorationOptions(storm=CLOSED_STORM)
        seeder.ensure_forecast(RESTORATION, options, CLOSED_STORM)
    seeder.import_if_missing("outages", f"{stem}-2", partial(generate_counts, late_hours))


def _compute_offset(seeder: DemoSeeder, simulation: Simulation, drill: Drill) -> pd.Timedelta:
    arrival_time = simulate.find_closest_approach(simulation, drill.template)
    last_count_time = arrival_time + pd.Timedelta(hours=drill.count_hours[-1])
    return pd.Timestamp(seeder.start_time).floor("h") - last_count_time


def finish_bulletin(fixes: pd.DataFrame, offset: pd.Timedelta) -> pd.DataFrame:
    """Shift the simulated bulletin `fixes` by `offset`, and add a pressure that suits its wind."""
    return fixes.assign(
        time=fixes["time"] + offset,
        issue_time=fixes["issue_time"] + offset,
        pressure_hpa=estimate_pressure_from_wind(fixes["max_wind_kt"].to_numpy(float)).round(),
    )


def _generate_track(seeder: DemoSeeder, simulation: Simulation, drill: Drill) -> pd.DataFrame:
    offset = _compute_offset(seeder, simulation, drill)
    fixes = generate_bulletin(drill.template, fix_index=0)
    wind_kt = (fixes["max_wind_kt"] * drill.strength).round()
    return finish_bulletin(fixes.assign(storm=drill.name, max_wind_kt=wind_kt), offset)


def generate_drill_tickets(seeder: DemoSeeder, simulation: Simulation) -> pd.DataFrame:
    """Return the interruptions behind the drills' counts, as a `tickets` file."""
    tables = []
    for drill in DRILLS:
        tickets = simulate.generate_tickets(simulation, drill.template, drill.strength)
        tickets[["time_off", "time_on"]] += _compute_offset(seeder, simulation, drill)
        tables.append(tickets)
    return pd.concat(tables)


def _generate_counts(seeder: DemoSeeder, simulation: Simulation, drill: Drill) -> pd.DataFrame:
    arrival_time = simulate.find_closest_approach(simulation, drill.template)
    tickets = simulate.generate_tickets(simulation, drill.template, drill.strength)
    times = arrival_time + pd.to_timedelta(drill.count_hours, "h")
    counts = simulate.sum_tickets(simulation, tickets, times)
    offset = _compute_offset(seeder, simulation, drill)
    return counts.assign(storm=drill.name, time=counts["time"] + offset)
