"""Crew plans for a stored restoration forecast, as the page, the API and the CLI show them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.parameters import AreaLevel
from app.db.tables import Territory
from app.db.territories import get_territory
from app.i18n import LazyText
from app.ingest.source import truncate_text
from app.ingest.times import parse_local_time
from app.jobs.progress import Progress
from app.modeling.diagnostics import to_records
from app.services.context import AppContext
from app.services.current_forecast import get_current_forecast
from app.services.exports import export_table
from app.services.forecasting import predict
from app.services.snapshot import Snapshot
from app.tasks.restoration.crews import notices
from app.tasks.restoration.crews.plan import CrewPlan, compute_available_hours, to_times
from app.tasks.restoration.crews.rates import WorkRates
from app.tasks.restoration.crews.roster import MAX_CREWS, read_roster
from app.tasks.restoration.crews.scheduling import compute_total_hours, find_min_crews
from app.tasks.restoration.crews.schemas import (
    CrewSource,
    PlanArea,
    PlanRead,
    PlanRequest,
    PlanShift,
    PlanSummary,
)
from app.tasks.restoration.crews.workload import Workload, build_workload, read_conditions
from app.tasks.restoration.schemas import RestorationOptions
from app.tasks.restoration.service import RestorationView, get_restoration_view
from app.tasks.restoration.task import RESTORATION
from app.tasks.restoration.work_clock import HOUR
from app.tasks.storms.areas import get_default_level
from app.tasks.storms.counts.schemas import TICKETS
from app.tasks.storms.repository import SITES
from app.tasks.storms.storm import TRACK

TARGET_PERCENT = 90

PlanLayout = Literal["areas", "shifts", "moves"]


@dataclass(frozen=True)
class PlanResult:
    plan: CrewPlan
    crews_source: CrewSource
    crew_count: int
    target: pd.Timestamp | None

    @cached_property
    def summary(self) -> PlanSummary:
        plan = self.plan
        (total,) = to_records(plan.build_area_table("total"))
        shift = plan.deployment_shift
        return PlanSummary(
            storm=plan.view.run.subject,
            run=plan.view.run.id,
            origin=plan.origin,
            simulated=plan.view.run.is_simulated,
            level=plan.level,
            crews=self.crew_count,
            crews_source=self.crews_source,
            target=self.target,
            deployed_at=None if shift is None else plan.shift_starts[shift],
            total=PlanArea.model_validate(total),
            basis=notices.describe_basis(plan.workload),
            warnings=list(map(str, notices.list_warnings(plan))),
        )


def _parse_target(text: str, timezone: str) -> pd.Timestamp:
    if time := parse_local_time(text, timezone):
        return time.floor("min")
    message = LazyText(
        "The target “{text}” is not a time. Write it as 2024-09-10 18:00.", text=truncate_text(text)
    )
    raise AppError("bad_target", message)


def validate_request(request: PlanRequest) -> None:
    if request.crews is not None and request.target is not None:
        text = LazyText("Give either a number of crews or a target time, not both.")
        raise AppError("bad_plan_request", text)
    if request.crews is not None and not 1 <= request.crews <= MAX_CREWS:
        text = LazyText("The crews must be a whole number from 1 to {limit:,}.", limit=MAX_CREWS)
        raise AppError("bad_crews", text)


def _load_workload(
    context: AppContext, view: RestorationView, snapshot: Snapshot, level: AreaLevel
) -> Workload:
    """Return the work by `level`. Counties and the total are sums of the default level's areas."""
    if level in ("total", "county"):
        level = get_default_level(view.repository.segments)
    rates = WorkRates.from_territory(snapshot.territory)
    # A track decides which storm a ticket belongs to.
    partition_ids = tuple(
        item.id for item in snapshot.partitions if item.partition_type in (SITES, TICKETS, TRACK)
    )
    conditions = context.caches.small.get(
        ("work conditions", view.run.id, partition_ids), lambda: read_conditions(view, snapshot)
    )
    return build_workload(view, conditions, level, rates)


def _count_required_crews(view: RestorationView, workload: Workload, target: pd.Timestamp) -> int:
    """Return the fewest crews that meet `target`. Raise AppError with the cause if none do."""
    origin = view.outlook.clock.origin
    if target <= origin:
        text = LazyText(
            "No number of crews can meet a target in the past: the forecast starts at "
            "{origin:%Y-%m-%d %H:%M}.",
            origin=origin,
        )
        raise AppError("target_in_past", text)
    threshold = view.summary.total.peak * (1 - TARGET_PERCENT / 100)
    crew_count = find_min_crews(workload.queue, threshold, (target - origin) / HOUR, MAX_CREWS)
    if crew_count is not None:
        return crew_count
    earliest_h = compute_total_hours(workload.queue, MAX_CREWS, threshold)
    if math.isinf(earliest_h):
        text = LazyText(
            "No number of crews can be shown to restore 90%: too many customers are in areas "
            "that are still unsafe when the track ends. Import a later bulletin."
        )
    else:
        text = LazyText(
            "No number of crews can restore 90% by {target:%Y-%m-%d %H:%M}. Crews wait for the "
            "wind to drop and for their shift, so the earliest time is {earliest:%Y-%m-%d %H:%M}.",
            target=target,
            earliest=to_times(origin, np.array([earliest_h]))[0],
        )
    raise AppError("target_unreachable", text)


def ensure_forecast(
    context: AppContext, territory: Territory, storm: str | None, progress: Progress
) -> RestorationView:
    """Return the current restoration forecast of `storm`, making one if it is missing or stale."""
    snapshot = Snapshot.load_current(context.db, territory)
    options = RestorationOptions(storm=storm)
    subject = RESTORATION.open_data(snapshot).build_input(options).subject
    current = get_current_forecast(context, snapshot, RESTORATION, subject)
    run = current.run
    if run is None or current.needs_refresh:
        run = predict(context, territory, RESTORATION, options, progress)
    return get_restoration_view(context, run.id)


def create_plan(context: AppContext, view: RestorationView, request: PlanRequest) -> PlanResult:
    """Plan the work of `view` with the territory's current crews, sites and work rates."""
    validate_request(request)
    territory = get_territory(context.db, view.run.territory_id)
    snapshot = Snapshot.load_current(context.db, territory)
    target = None if request.target is None else _parse_target(request.target, territory.timezone)
    roster = read_roster(snapshot, view.run.subject)
    level = request.level or get_default_level(view.repository.segments)
    view.get_areas(level)  # Rejects an absent level.
    workload = _load_workload(context, view, snapshot, level)

    source: CrewSource
    available_h = np.zeros(1)
    if target is not None:
        source = "target"
        crew_counts = np.array([_count_required_crews(view, workload, target)])
    elif request.crews is not None:
        source = "number"
        crew_counts = np.array([request.crews])
    elif roster is not None:
        source = "file"
        crew_counts = roster["crews"].to_numpy(np.intp)
        available_h = compute_available_hours(roster, view.outlook.clock.origin)
    else:
        text = LazyText("Give a number of crews or a target time, or import a crews file.")
        raise AppError("no_crews", text)
    available = workload.queue.shifts.count_crews(crew_counts, available_h)
    plan = CrewPlan(view, workload, level, available, roster)
    return PlanResult(plan, source, int(crew_counts.sum()), target)


def get_crews_by_area(
    context: AppContext, view: RestorationView, level: AreaLevel
) -> pd.Series[int] | None:
    """Return the planned `crews`, in the order of `view.get_area_table(level)`.

    Return None if there is no `crews` file, or the work rates allow no plan.
    """
    territory = get_territory(context.db, view.run.territory_id)
    if read_roster(Snapshot.load_current(context.db, territory), view.run.subject) is None:
        return None
    try:
        plan = create_plan(context, view, PlanRequest(level=level)).plan
    except AppError:
        return None
    return plan.build_area_table(level)["crews"]


def describe_plan(result: PlanResult) -> PlanRead:
    plan = result.plan
    crews_by_shift = {
        shift: dict(zip(rows["area"], rows["crews"].tolist(), strict=True))
        for shift, rows in plan.assignments.groupby(level=0)
    }
    shifts = [
        PlanShift.model_validate({**record, "crews": crews_by_shift.get(shift, {})})
        for shift, record in zip(plan.shifts.index, to_records(plan.shifts), strict=True)
    ]
    tables = {"areas": to_records(plan.areas), "shifts": shifts, "moves": to_records(plan.moves)}
    return PlanRead.model_validate({**dict(result.summary), **tables})


def build_table(plan: CrewPlan, layout: PlanLayout) -> pd.DataFrame:
    """Return one row per area, per shift and area, or per move."""
    if layout == "shifts":
        table = plan.shifts.join(plan.assignments).fillna({"crews": 0, "customers_restored": 0})
    else:
        table = plan.areas if layout == "areas" else plan.moves
    return table.reset_index(drop=True)


def export_plan(
    context: AppContext, result: PlanResult, layout: PlanLayout, file_format: str
) -> bytes:
    """Export `build_table`, with a column that says which rates the plan rests on."""
    run = result.plan.view.run
    table = build_table(result.plan, layout).assign(basis=result.summary.basis.notice)
    table.insert(0, "storm", run.subject)
    return export_table(context, run, table, file_format)
