"""Creating and withdrawing dispatchers' manual adjustments. `issued_forecasts` applies them."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from threading import Lock
from uuid import uuid4
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from app.core.clock import get_local_time
from app.core.errors import AppError, NotFoundError
from app.core.names import resolve_name
from app.db import adjustments, retention
from app.db.idempotency import claim_key
from app.db.tables import Adjustment
from app.i18n import LazyText
from app.ingest.numbers import NUMBER_PATTERNS
from app.services.snapshot import Snapshot
from app.tasks.load.forecast import PEAK_HOUR_COLUMN
from app.tasks.load.issued_forecasts import compute_changes, list_adjustments
from app.tasks.load.repository import DAILY_PEAKS, LOAD_READINGS, LoadRepository
from app.tasks.load.schemas import AdjustmentCreate
from app.tasks.load.series import LoadSeries
from app.tasks.load.series_builder import allows_reverse_flow, build_finest_series
from app.tasks.load.service import LatestLoadForecasts
from app.tasks.series.importers import get_stored_magnitudes
from app.timeseries.day_arrays import (
    compute_nanmean,
    infer_step_minutes,
    to_datetime,
    to_day_number,
)

MAX_REASON_LENGTH = 200
MAX_DURATION = timedelta(days=366)
MAX_CHANGE_RATIO = 10
"""The limit on a change, as a multiple of the series' magnitude."""
TYPICAL_LOAD_DAYS = 7
STEP_WINDOW_DAYS = 30
ONE_SECOND = timedelta(seconds=1)
ONE_MINUTE = timedelta(minutes=1)

_form_lock = Lock()
"""Makes a repeated submission wait for the outcome of the first one."""


def parse_change(text: str) -> tuple[float, bool]:
    """Parse a typed change, such as `-1,500.5` or `-10%`, as `(value, is_percentage)`.

    Raise AppError if it is invalid or ambiguous.
    """
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    number = text.removesuffix("%").rstrip()
    if NUMBER_PATTERNS["."].fullmatch(number):
        with suppress(ValueError):
            value = float(number.translate(str.maketrans("", "", ",' ")))
            if np.isfinite(value):
                return value, number != text
    raise _create_no_change_error()


def _create_no_change_error() -> AppError:
    text = LazyText("Give the change in MW or as a percentage, such as 1,500, -2.5 or -10%.")
    return AppError("no_change", text)


def submit_adjustment(
    forecasts: LatestLoadForecasts, request: AdjustmentCreate, idempotency_key: str
) -> None:
    """Call `create_adjustments`, unless a call with `idempotency_key` has succeeded."""
    with _form_lock, claim_key(forecasts.snapshot.db, idempotency_key) as is_first:
        if is_first:
            create_adjustments(forecasts, request)


def submit_withdrawal(snapshot: Snapshot, adjustment_id: int, idempotency_key: str) -> None:
    """Call `withdraw_adjustment`, unless a call with the same arguments has succeeded."""
    with _form_lock, claim_key(snapshot.db, f"{idempotency_key}-{adjustment_id}") as is_first:
        if is_first:
            withdraw_adjustment(snapshot, adjustment_id)


def create_adjustments(
    forecasts: LatestLoadForecasts, request: AdjustmentCreate
) -> list[Adjustment]:
    """Store one adjustment for each series, or raise AppError and store none."""
    snapshot = forecasts.snapshot
    stored_ids = dict.fromkeys(LoadRepository(snapshot).list_series_ids(LOAD_READINGS, DAILY_PEAKS))
    names = [request.series] if isinstance(request.series, str) else request.series
    label = LazyText("series")
    series_ids = sorted({resolve_name(stored_ids, name, "unknown_series", label) for name in names})
    start = _to_local_time(request.start, snapshot.territory.timezone)
    end = _to_local_time(request.end, snapshot.territory.timezone)
    reason = " ".join(request.reason.split())
    if not 0 < len(reason) <= MAX_REASON_LENGTH:
        text = LazyText("Give a reason, of up to {limit} characters.", limit=MAX_REASON_LENGTH)
        raise AppError("no_reason", text)
    if not timedelta() < end - start <= MAX_DURATION:
        raise AppError("bad_period", LazyText("The end must come after the start, within a year."))
    change = _validate_change(snapshot, series_ids, request)
    # The adjusted and unadjusted forecasts are both scored, so neither may use hindsight.
    last_observed_time = max(find_last_observed_times(snapshot, series_ids).values())
    if start <= last_observed_time:
        raise _create_observed_error(last_observed_time)
    group_key = uuid4().hex if len(series_ids) > 1 else None
    records = [
        Adjustment(
            territory_id=snapshot.territory.id,
            partition_type=LOAD_READINGS,
            subject=series_id,
            start=start,
            end=end,
            change=change,
            is_percentage=request.change_pct is not None,
            group_key=group_key,
            reason=reason,
            withdrawn_at=None,
        )
        for series_id in series_ids
    ]
    for record in records:
        _require_non_negative_load(forecasts, record)
    retention.mark_runs_permanent(snapshot.db, [run.id for run in forecasts.current_runs])
    adjustments.add_adjustments(snapshot.db, records)
    return records


def list_group(adjustment: Adjustment, candidates: Sequence[Adjustment]) -> list[Adjustment]:
    """Return `adjustment`, with those of `candidates` that the same request made."""
    if adjustment.group_key is None:
        return [adjustment]
    return [item for item in candidates if item.group_key == adjustment.group_key]


def withdraw_adjustment(snapshot: Snapshot, adjustment_id: int) -> None:
    """Withdraw an adjustment's group, or end it now if it has begun. Raise AppError if final."""
    active = list_adjustments(snapshot)
    adjustment = next((item for item in active if item.id == adjustment_id), None)
    if adjustment is None:
        text = LazyText("There is no adjustment {id} here.", id=adjustment_id)
        raise NotFoundError("unknown_adjustment", text)
    group = list_group(adjustment, active)
    observed_times = find_last_observed_times(snapshot, [item.subject for item in group])
    timezone = snapshot.territory.timezone
    ends = [
        (item, end)
        for item in group
        if (end := find_withdrawal_time(item, observed_times[item.subject], timezone))
    ]
    if not ends:
        raise _create_observed_error(observed_times[adjustment.subject])
    adjustments.end_adjustments(snapshot.db, ends)


def find_withdrawal_time(
    adjustment: Adjustment, last_observed_time: datetime, timezone: str
) -> datetime | None:
    """Return the local time from which `adjustment` can be withdrawn, or None if it is final.

    That is now for a period that is not over, and never a time that has a reading.
    """
    time = last_observed_time.replace(second=0, microsecond=0) + ONE_MINUTE
    now = get_local_time(timezone).replace(second=0, microsecond=0)
    if now <= adjustment.end:
        time = max(time, now)
    return time if time < adjustment.end else None


def find_last_observed_times(snapshot: Snapshot, series_ids: Sequence[str]) -> dict[str, datetime]:
    """Return the last second of each series' last period that a reading or a peak makes known."""
    repository = LoadRepository(snapshot, series_ids[0] if len(series_ids) == 1 else None)
    windows = repository.find_windows(STEP_WINDOW_DAYS, LOAD_READINGS)
    readings = repository.restrict_to_windows(windows).read_arrays_by_series(LOAD_READINGS)
    peaks = repository.read_arrays_by_series(DAILY_PEAKS)

    def find_time(series_id: str) -> datetime:
        end_times: list[datetime] = []
        if rows := readings.get(series_id):
            step = timedelta(minutes=infer_step_minutes(rows["time"]) or 1)
            end_times.append(pd.Timestamp(rows["time"][-1]) + step - ONE_SECOND)
        if rows := peaks.get(series_id):
            # The peak of a day that was not over shows only that this day had begun.
            duration = timedelta(days=0 if rows["so_far"][-1] else 1)
            end_times.append(pd.Timestamp(rows["time"][-1]) + duration - ONE_SECOND)
        return max(end_times, default=pd.Timestamp.min)

    return {series_id: find_time(series_id) for series_id in series_ids}


def _create_observed_error(last_observed_time: datetime) -> AppError:
    text = LazyText(
        "There are readings up to {time:%Y-%m-%d %H:%M}. Only later times can be changed.",
        time=last_observed_time,
    )
    return AppError("already_read", text)


def _to_local_time(time: datetime, timezone: str) -> datetime:
    """Return `time` as a naive time in `timezone`. A naive `time` is already local."""
    if time.tzinfo is None:
        return time
    return time.astimezone(ZoneInfo(timezone)).replace(tzinfo=None)


def _validate_change(
    snapshot: Snapshot, series_ids: Sequence[str], request: AdjustmentCreate
) -> float:
    """Return the one of `change_mw` and `change_pct` that `request` has."""
    changes = [value for value in (request.change_mw, request.change_pct) if value is not None]
    if len(changes) != 1 or not changes[0]:
        raise _create_no_change_error()
    (change,) = changes
    if request.change_pct is not None:
        if not -100 <= change <= 100 * MAX_CHANGE_RATIO:
            text = LazyText(
                "A percentage must be from -100% to {limit:,}%.", limit=100 * MAX_CHANGE_RATIO
            )
            raise AppError("too_much", text)
        return change
    magnitudes_mw = get_stored_magnitudes(snapshot, [LOAD_READINGS, DAILY_PEAKS])
    for series_id in series_ids:
        if 0 < MAX_CHANGE_RATIO * magnitudes_mw[series_id] < abs(change):
            text = LazyText(
                "That is over {ratio} times the load of {series}. Give the change in MW.",
                ratio=MAX_CHANGE_RATIO,
                series=series_id,
            )
            raise AppError("too_much", text)
    return change


def _estimate_load(
    forecasts: LatestLoadForecasts, series: LoadSeries, adjustment: Adjustment
) -> pd.DataFrame:
    """Return the unadjusted `forecast` of each slot on the days of `adjustment`.

    A slot that the current forecast does not cover gets its mean over the last valid days.
    """
    days = to_day_number(pd.date_range(adjustment.start.date(), adjustment.end.date()))
    times = to_datetime(days[:, None], np.arange(series.slot_count) * series.step_minutes).ravel()
    profile = compute_nanmean(series.values[series.is_valid][-TYPICAL_LOAD_DAYS:], axis=0)
    load_mw = pd.Series(np.tile(profile, len(days)), times)
    is_peak_series = series.slot_count == 1
    if run := (forecasts.peak if is_peak_series else forecasts.curve).run:
        load_mw.update(
            forecasts.issued.read_table(run, series.name).set_index("time")["model_forecast"]
        )
    table = pd.DataFrame(
        {"series_id": series.name, "time": times, "forecast": load_mw.to_numpy(), "elapsed": False}
    )
    return table.assign(**{PEAK_HOUR_COLUMN: np.nan}) if is_peak_series else table


def _require_non_negative_load(forecasts: LatestLoadForecasts, adjustment: Adjustment) -> None:
    """Raise AppError if `adjustment` makes a series with no reverse flow negative."""
    repository = LoadRepository(forecasts.snapshot, adjustment.subject)
    is_reduction_in_mw = adjustment.change < 0 and not adjustment.is_percentage
    if not is_reduction_in_mw or allows_reverse_flow(repository, adjustment.subject):
        return
    series = build_finest_series(repository, adjustment.subject)
    if series is None:
        return
    table = _estimate_load(forecasts, series, adjustment)
    existing = compute_changes(table, forecasts.issued.adjustments)
    is_affected = compute_changes(table, [adjustment]).offsets_mw != 0
    load_mw = (table["forecast"] * existing.factors + existing.offsets_mw)[is_affected]
    if load_mw.min() + adjustment.change < 0:
        text = LazyText(
            "That would take the load below zero: {load:,.1f} MW is expected at"
            " {time:%Y-%m-%d %H:%M} for {series}.",
            series=adjustment.subject,
            load=load_mw.min(),
            time=table["time"].loc[load_mw.index[int(load_mw.argmin())]],
        )
        raise AppError("below_zero", text)
