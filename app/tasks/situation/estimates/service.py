"""Drafts, publishes and lists estimates of restoration."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache

from app.core.clock import get_local_time
from app.core.errors import AppError, NotFoundError
from app.core.names import resolve_name
from app.db import storm_records, territories
from app.db.tables import Run, StormRecord, Territory
from app.i18n import LazyText
from app.modeling.diagnostics import to_records
from app.services.context import AppContext
from app.services.current_forecast import get_current_forecast
from app.services.snapshot import Snapshot
from app.tasks.restoration.schemas import AreaRow
from app.tasks.restoration.service import RestorationView, get_restoration_view
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation import records
from app.tasks.situation.estimates.presentation import round_up_to_hour
from app.tasks.situation.estimates.review import Actuals
from app.tasks.situation.estimates.schemas import (
    AreaEstimate,
    EstimateContent,
    EstimateCreate,
    EstimateRead,
)
from app.tasks.situation.levels import ReportLevel, resolve_level
from app.tasks.situation.phase import Phase, find_phase
from app.tasks.storms.areas import LEVEL_LABELS, TOTAL_NAME
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.repository import StormRepository
from app.ui.formatting import to_local_time

RECORD_TYPE = "estimate"
MAX_NOTE_LENGTH = 1_000
MAX_LEAD = timedelta(days=90)
NOTHING_TO_ESTIMATE = LazyText(
    "No area is waiting for 90% restoration, so there is nothing to estimate."
)


def find_current_run(context: AppContext, snapshot: Snapshot, storm_name: str) -> Run:
    """Return the storm's current restoration forecast, or raise NotFoundError."""
    run = get_current_forecast(context, snapshot, RESTORATION, storm_name).run
    if run is None:
        raise NotFoundError("no_forecast", LazyText("This storm has no restoration forecast yet."))
    return run


def draft_estimate(
    context: AppContext, snapshot: Snapshot, run_id: int, level: ReportLevel | None
) -> EstimateContent:
    """Return the estimate that the forecast `run_id` gives, with its times in whole hours."""
    view = _get_view(context, snapshot.territory, run_id)
    level = resolve_level(view.repository.segments, level)
    current = get_current_forecast(context, snapshot, RESTORATION, view.run.subject)
    is_current = current.run is not None and current.run.id == run_id
    return EstimateContent(
        storm=view.run.subject,
        run_id=run_id,
        model_version=view.run.model_version,
        origin=view.summary.origin,
        counted_at=view.summary.counted_at,
        is_forecast_superseded=not is_current or current.stale_reason is not None,
        simulated=view.summary.simulated,
        level=level,
        total=next(iter(_list_open_areas(view, "total")), None),
        areas=[] if level == "total" else _list_open_areas(view, level),
    )


def _get_view(context: AppContext, territory: Territory, run_id: int) -> RestorationView:
    view = get_restoration_view(context, run_id)
    if view.run.territory_id != territory.id:
        text = LazyText("Forecast {run} is of another territory.", run=run_id)
        raise NotFoundError("unknown_run", text)
    return view


def _list_open_areas(view: RestorationView, level: ReportLevel) -> list[AreaEstimate]:
    table = view.get_area_table(level)
    table = table[table["restored_90_at"] > view.summary.origin]
    estimates = []
    for record in to_records(table.sort_values("peak", ascending=False, kind="stable")):
        row = AreaRow.model_validate(record)
        assert row.restored_90_at is not None
        early = row.restored_90_early or row.restored_90_at
        estimate = AreaEstimate(
            area=row.area,
            customers_out_now=row.customers_out_now,
            peak=row.peak,
            forecast_at=row.restored_90_at,
            restored_90_at=round_up_to_hour(row.restored_90_at),
            restored_90_early=early.replace(minute=0),
            restored_90_late=row.restored_90_late and round_up_to_hour(row.restored_90_late),
        )
        estimates.append(estimate)
    return estimates


def publish_estimate(
    context: AppContext,
    territory: Territory,
    request: EstimateCreate,
    idempotency_key: str | None = None,
) -> EstimateRead:
    """Store an estimate, which supersedes the storm's earlier ones."""
    records.check_length(request.note, MAX_NOTE_LENGTH, LazyText("Note"))
    snapshot = Snapshot.load_current(context.db, territory)
    storm_name = _get_view(context, territory, request.run_id).run.subject

    def build_content() -> tuple[EstimateContent, int]:
        draft = draft_estimate(context, snapshot, request.run_id, request.level)
        _check_publishable(snapshot, draft, request)
        content = _apply_request(draft, request, territory)
        if request.previous_serial_number:
            _reject_repeat(snapshot, content)
        return content, request.run_id

    record = records.store_once(snapshot, RECORD_TYPE, storm_name, idempotency_key, build_content)
    return get_estimate(context, record.id)


def _check_publishable(snapshot: Snapshot, draft: EstimateContent, request: EstimateCreate) -> None:
    if draft.is_forecast_superseded and not request.accept_superseded:
        text = LazyText(
            "The forecast behind these times has been superseded. Start from the current "
            "forecast, or confirm that you are publishing from the earlier one."
        )
        raise AppError("forecast_superseded", text)
    if draft.total is None and not draft.areas:
        raise AppError("nothing_to_estimate", NOTHING_TO_ESTIMATE)
    last = storm_records.find_latest_record(
        snapshot.db, snapshot.territory.id, RECORD_TYPE, draft.storm
    )
    if last and request.previous_serial_number not in (None, last.serial_number):
        text = LazyText(
            "{author} has published estimate No. {number} in the meantime. Check it first.",
            author=last.author,
            number=last.serial_number,
        )
        raise AppError("estimate_superseded", text)


def _reject_repeat(snapshot: Snapshot, content: EstimateContent) -> None:
    """Raise AppError if `content` adds nothing to the estimate in force."""
    territory_id = snapshot.territory.id
    record = storm_records.find_latest_record(snapshot.db, territory_id, RECORD_TYPE, content.storm)
    if record is None:
        return
    last = EstimateContent.model_validate(record.content)
    has_same_times = content.total == last.total and content.areas == last.areas
    if has_same_times and content.run_id == last.run_id and content.note in ("", last.note):
        text = LazyText(
            "Estimate No. {number} already has these times.", number=record.serial_number
        )
        raise AppError("repeated_record", text)


def keep_published_times(draft: EstimateContent, last: EstimateRead) -> EstimateContent:
    """Return `draft` with the times of `last`, if both are from the same forecast."""
    if last.run_id != draft.run_id:
        return draft
    areas = last.areas if last.level == draft.level else draft.areas
    return draft.model_copy(update={"total": last.total, "areas": areas})


def _apply_request(
    draft: EstimateContent, request: EstimateCreate, territory: Territory
) -> EstimateContent:
    def adjust_time(estimate: AreaEstimate, time: datetime) -> AreaEstimate:
        # A time far out of range would overflow in the conversion.
        if time.tzinfo and abs(time.year - draft.origin.year) <= 1:
            time = to_local_time(time, territory)
        return shift_estimate(estimate, time.replace(tzinfo=None), draft.origin)

    areas = {estimate.area: estimate for estimate in draft.areas}
    for typed_name, time in request.area_times.items():
        name = resolve_name(
            areas, typed_name, "unknown_area", LazyText("area awaiting restoration")
        )
        areas[name] = adjust_time(areas[name], time)
    total = draft.total
    if request.total_time:
        if total is None:
            text = LazyText("The total is already 90% restored, so it takes no time.")
            raise AppError("bad_time", text)
        total = adjust_time(total, request.total_time)
    changes = {"total": total, "areas": list(areas.values()), "note": request.note}
    return draft.model_copy(update=changes)


def shift_estimate(estimate: AreaEstimate, time: datetime, origin: datetime) -> AreaEstimate:
    """Move `estimate` to `time`, with its range. The range never starts before `origin`."""
    if time == estimate.restored_90_at:
        return estimate
    if not origin < time <= origin + MAX_LEAD:
        text = LazyText(
            "The time for {area} must be after {origin:%Y-%m-%d %H:%M}, and within {days} days.",
            area=LEVEL_LABELS["total"] if estimate.area == TOTAL_NAME else estimate.area,
            origin=origin,
            days=MAX_LEAD.days,
        )
        raise AppError("bad_time", text)
    shift = time - estimate.restored_90_at
    changes = {
        "restored_90_at": time,
        "restored_90_early": max(estimate.restored_90_early + shift, origin),
        "restored_90_late": estimate.restored_90_late and estimate.restored_90_late + shift,
    }
    return estimate.model_copy(update=changes)


def list_estimates(
    repository: StormRepository, storm_name: str, limit: int | None = None
) -> list[EstimateRead]:
    """Return the last `limit` estimates of a storm, or all, with their reviews, newest first."""
    newest_first = records.list_records(repository, RECORD_TYPE, storm_name)[::-1]
    if not newest_first:
        return []
    return _review_records(repository, newest_first[:limit], newest_first[0].serial_number)


def get_estimate(context: AppContext, estimate_id: int) -> EstimateRead:
    db = context.db
    record = storm_records.get_record(db, RECORD_TYPE, estimate_id)
    snapshot = Snapshot.load_current(db, territories.get_territory(db, record.territory_id))
    last = storm_records.find_latest_record(db, record.territory_id, RECORD_TYPE, record.storm)
    return _review_records(StormRepository(snapshot), [record], (last or record).serial_number)[0]


def _review_records(
    repository: StormRepository, estimates: Sequence[StormRecord], last_serial_number: int
) -> list[EstimateRead]:
    """Review `estimates`, which are of one storm, against the counts in `repository`."""
    territory = repository.snapshot.territory
    storm = repository.get_storm_or_empty(estimates[0].storm)
    counts = LiveCounts(repository, storm)
    has_storm_passed = find_phase(repository, storm) in (Phase.RESTORING, Phase.CLOSED)
    now = get_local_time(territory.timezone)

    @cache
    def read_actuals(level: ReportLevel) -> Actuals:
        return Actuals.read(counts, level, has_storm_passed)

    def review_record(record: StormRecord) -> EstimateRead:
        content = EstimateContent.model_validate(record.content)
        published_at = to_local_time(record.created_at, territory)
        actuals = read_actuals(content.level)
        total = None
        if content.total:
            total = read_actuals("total").review_estimate(content.total, published_at, now)
        is_last = record.serial_number == last_serial_number
        return EstimateRead(
            **content.model_dump(exclude={"total", "areas"}),
            id=record.id,
            serial_number=record.serial_number,
            author=record.author,
            published_at=record.created_at,
            superseded_by=None if is_last else record.serial_number + 1,
            total=total,
            areas=[
                actuals.review_estimate(estimate, published_at, now) for estimate in content.areas
            ],
        )

    return list(map(review_record, estimates))
