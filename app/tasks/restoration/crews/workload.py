"""`Workload`: the repair work that a restoration forecast implies, by area."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.parameters import AreaLevel
from app.core.types import FloatArray
from app.cyclone.field import GALE_MS, MAX_WORK_WIND_MS, WindFieldSampler
from app.cyclone.track import Track
from app.i18n import LazyText
from app.services.snapshot import Snapshot
from app.tasks.restoration.crews.jobs import (
    MIN_CUSTOMERS,
    JobSizes,
    OpenTickets,
    Outages,
    build_jobs,
)
from app.tasks.restoration.crews.rates import WorkRates
from app.tasks.restoration.crews.scheduling import Jobs, Shifts, WorkQueue
from app.tasks.restoration.service import RestorationView
from app.tasks.restoration.storm_state import DAY, StormTimeline, build_geometry
from app.tasks.restoration.work_clock import HOUR
from app.tasks.storms.areas import Areas
from app.tasks.storms.assets import find_cell_rows
from app.tasks.storms.live_counts import read_tickets
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.site_priorities import read_priorities

MIN_SAMPLED_TICKETS = 20
MAX_CREW_SHIFTS = 2_000_000
TRACK_EXPIRY = DAY
"""An area that is unsafe at the end of the track is safe this much later, provided that the storm
ends under gale force or that the origin has reached that time."""


@dataclass(frozen=True)
class WorkConditions:
    """What a plan needs besides the forecast. It depends on neither the level nor the rates."""

    safe_h: FloatArray
    """By segment, from `compute_safe_hours`."""
    priorities: FloatArray
    open_tickets: OpenTickets
    ticket_sizes: JobSizes | None
    sampled_ticket_count: int
    """0 if there are too few tickets for `ticket_sizes`."""


@dataclass(frozen=True)
class Workload:
    areas: Areas
    jobs: Jobs
    ready_h: FloatArray
    """When each area can be worked: infinite if it is unsafe at the end of the track."""
    queue: WorkQueue
    rates: WorkRates
    conditions: WorkConditions
    open_ticket_count: int


def compute_safe_hours(
    lon: FloatArray, lat: FloatArray, track: Track | None, origin: pd.Timestamp
) -> FloatArray:
    """Return the hours from `origin` until work is safe at each point, which may be infinite."""
    if track is None:
        return np.zeros(len(lon))
    passage = WindFieldSampler(lon, lat).summarize_passage(track)
    hours = ((passage["safe_from"] - origin) / HOUR).to_numpy(np.float64)
    expiry_h = (pd.Timestamp(track.time[-1]) + TRACK_EXPIRY - origin) / HOUR
    has_ended = expiry_h <= 0 or track.wind_ms[-1] < GALE_MS
    is_windy = passage["peak_wind_ms"].to_numpy() >= MAX_WORK_WIND_MS
    hours = np.where(is_windy & np.isnan(hours), expiry_h if has_ended else np.inf, hours)
    return np.asarray(np.fmax(hours, 0))


def _compute_ready_hours(
    view: RestorationView, areas: Areas, outages: Outages, segment_safe_h: FloatArray
) -> FloatArray:
    """Return the time at which each area is safe throughout, and its outages have occurred."""
    safe_h = np.zeros(len(areas.names))
    np.maximum.at(safe_h, areas.indices, segment_safe_h)
    pending = outages.expected - outages.counted
    area_pending = areas.sum(pending)
    rise_h = areas.sum(pending * view.table["rise_h"]) / np.maximum(area_pending, MIN_CUSTOMERS)
    rise_h = np.where(area_pending >= MIN_CUSTOMERS, rise_h.clip(0), 0)
    return np.maximum(safe_h, view.outlook.clock.to_hours(rise_h))


def _read_segment_priorities(view: RestorationView, snapshot: Snapshot) -> FloatArray:
    """Return `Outages.priorities`, from the sites in `snapshot`."""
    repository = view.repository
    sites = StormRepository(snapshot).read_sites()
    cell_priorities = np.full(len(repository.locations), np.inf)
    if len(sites):
        rows = find_cell_rows(sites, repository.locations, repository.footprints)
        priorities = read_priorities(sites)
        np.minimum.at(cell_priorities, rows[rows >= 0], priorities[rows >= 0])
    return np.asarray(cell_priorities[repository.segments["cell_row"].to_numpy()])


def _select_known_tickets(tickets: pd.DataFrame, origin: pd.Timestamp) -> pd.DataFrame:
    return tickets[(tickets["time_off"] <= origin) & (tickets["customers"] > 0)]


def _read_open_tickets(view: RestorationView) -> OpenTickets:
    origin = view.outlook.clock.origin
    tickets = _select_known_tickets(read_tickets(view.repository, view.counts.storm), origin)
    tickets = tickets[~(tickets["time_on"] <= origin)]
    return OpenTickets(
        tickets["segment"].to_numpy(np.intp), tickets["customers"].to_numpy(np.float64)
    )


def read_conditions(view: RestorationView, snapshot: Snapshot) -> WorkConditions:
    """Read the track and open tickets of `view`, and the sites and all tickets of `snapshot`."""
    origin = view.outlook.clock.origin
    geometry = build_geometry(view.repository)
    track = StormTimeline(view.repository, view.counts.storm, geometry).latest_track
    tickets = _select_known_tickets(read_tickets(StormRepository(snapshot)), origin)
    sample = tickets["customers"].to_numpy(np.float64)
    has_sample = len(sample) >= MIN_SAMPLED_TICKETS
    return WorkConditions(
        safe_h=compute_safe_hours(geometry.lon, geometry.lat, track, origin),
        priorities=_read_segment_priorities(view, snapshot),
        open_tickets=_read_open_tickets(view),
        ticket_sizes=JobSizes.from_tickets(sample) if has_sample else None,
        sampled_ticket_count=len(sample) if has_sample else 0,
    )


def build_workload(
    view: RestorationView, conditions: WorkConditions, level: AreaLevel, rates: WorkRates
) -> Workload:
    origin = view.outlook.clock.origin
    areas = view.get_areas(level)
    expected = view.table["total_out"].to_numpy(np.float64)
    counted = np.minimum(view.table["out_now"].fillna(0).to_numpy(np.float64), expected)
    outages = Outages(areas.indices, counted, expected, conditions.priorities)
    sizes = conditions.ticket_sizes or JobSizes.from_mean(rates.customers_per_job)
    jobs, ticket_count = build_jobs(
        outages, conditions.open_tickets, sizes, rates.crew_hours_per_job
    )

    origin_hour = (origin - origin.normalize()) / HOUR
    shifts = Shifts.from_working_day(origin_hour, rates.day_start_hour, rates.shift_hours_per_day)
    if jobs.crew_hours.sum() / shifts.length_h > MAX_CREW_SHIFTS:
        text = LazyText(
            "These work rates give {hours:,.0f} crew-hours, which is too much to plan. "
            "Check the rates.",
            hours=jobs.crew_hours.sum(),
        )
        raise AppError("workload_too_large", text)
    ready_h = _compute_ready_hours(view, areas, outages, conditions.safe_h)
    queue = WorkQueue.from_jobs(jobs, ready_h, shifts)
    return Workload(areas, jobs, ready_h, queue, rates, conditions, ticket_count)
