"""The accuracy of a series' issued forecasts, and the readings that cleaning excluded."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd

from app.db.tables import Adjustment, Run
from app.i18n import LazyText
from app.tasks.load.forecast import PEAK_HOUR_COLUMN
from app.tasks.load.repository import DAILY_WEATHER, WEATHER_TYPES, LoadRepository
from app.tasks.load.schemas import AdjustmentScores, IssuedAccuracy
from app.tasks.load.series import LoadSeries, Readings
from app.tasks.series.repository import ALL_SERIES
from app.timeseries.cleaning import QUALITY_FLAG_LABELS, QualityFlag
from app.timeseries.day_arrays import DAY_MINUTES, to_datetime, to_day_number, to_step_index
from app.timeseries.weather import TEMPERATURES, VALID_RANGES

INVALID_TEMPERATURE_LABEL = LazyText("Impossible temperature")

type FlaggedPeriod = tuple[np.datetime64, np.datetime64, LazyText]
"""The first time, the last time and the reason for exclusion."""


def join_actuals(forecasts: pd.DataFrame, series: LoadSeries) -> pd.DataFrame:
    """Return the rows of `forecasts` that have a lead of a day or more and a valid reading.

    The columns `actual`, `type` (the day type) and `scale_mw` are added from `series`.
    """
    steps = to_step_index(forecasts["time"].to_numpy(), series.step_minutes)
    indices = steps - series.first_day * series.slot_count
    is_scored = (indices >= 0) & (indices < series.values.size) & (forecasts["lead_days"] >= 1)
    days, slots = np.divmod(indices[is_scored], series.slot_count)
    rows = forecasts[is_scored].assign(
        actual=np.where(series.flag_storm_slots(slice(None)), series.actual, series.values)[
            days, slots
        ],
        type=series.calendar["type"].to_numpy()[days],
        scale_mw=series.scale_mw[days],
    )
    return rows.dropna(subset="actual")


def select_shortest_lead(scored_rows: pd.DataFrame) -> pd.DataFrame:
    """Return the most recently issued forecast of each time, in time order."""
    return scored_rows.sort_values(["time", "lead_days"]).drop_duplicates("time")


def drop_superseded_runs(daily_runs: Sequence[Run], first_day: date) -> list[Run]:
    """Omit each of `list_daily_forecasts` that a later origin day covers from `first_day` on."""
    periods = []
    for run in daily_runs:
        last_day = datetime.fromisoformat(run.summary["last"]).date()
        periods.append((last_day - timedelta(days=run.summary["lead_days"]), last_day))
    earlier_periods = [period for period in periods if period[0] < first_day]
    latest_origin, covered_day = max(earlier_periods, default=(date.min, date.min))
    return [
        run
        for run, (origin, last_day) in zip(daily_runs, periods, strict=True)
        if origin >= latest_origin or last_day > covered_day
    ]


def compute_accuracy(scored_rows: pd.DataFrame) -> IssuedAccuracy:
    """Score the unadjusted forecasts in `scored_rows`, a result of `join_actuals`."""
    error_mw = (scored_rows["model_forecast"] - scored_rows["actual"]).abs()
    error_pct = (100 * error_mw / scored_rows["scale_mw"]).clip(upper=100)

    def compute_means(column: str) -> dict[str, float]:
        means = error_pct.groupby(scored_rows[column].astype("str")).mean()
        return {str(key): mean for key, mean in means.items()}

    return IssuedAccuracy(
        error_by_lead_pct=compute_means("lead_days"), error_by_day_type_pct=compute_means("type")
    )


def score_adjustment(adjustment: Adjustment, scored_rows: pd.DataFrame) -> AdjustmentScores:
    """Score the rows of `scored_rows` that `adjustment` affected, with and without adjustments."""
    has_reason = scored_rows["reason"].str.contains(adjustment.reason, regex=False)
    rows = select_shortest_lead(scored_rows[has_reason])
    start = pd.Timestamp(adjustment.start)
    if PEAK_HOUR_COLUMN in rows:
        start = start.normalize()
    rows = rows[rows["time"].between(start, adjustment.end, inclusive="left")]
    if rows.empty:
        return AdjustmentScores(model_error_mw=None, adjusted_error_mw=None)
    return AdjustmentScores(
        model_error_mw=compute_mean_error(rows, "model_forecast"),
        adjusted_error_mw=compute_mean_error(rows, "forecast"),
    )


def compute_mean_error(scored_rows: pd.DataFrame, column: str) -> float:
    """Return the mean absolute error of `column` in MW."""
    return float((scored_rows[column] - scored_rows["actual"]).abs().mean())


def _iter_flagged_periods(readings: Readings, first_day: int) -> Iterator[FlaggedPeriod]:
    """Yield each run of consecutive readings that have the same quality flag."""
    flags = readings.flags.ravel()
    step_minutes = DAY_MINUTES // readings.flags.shape[1]
    boundaries = np.flatnonzero(np.diff(flags, prepend=0, append=0))
    for start, end in pairwise(boundaries):
        if flag := QualityFlag(int(flags[start])):
            first_time, last_time = to_datetime(
                first_day, np.array([start, end - 1]) * step_minutes
            )
            yield first_time, last_time, QUALITY_FLAG_LABELS[flag]


def _find_invalid_temperatures(
    repository: LoadRepository, series: LoadSeries
) -> set[np.datetime64]:
    """Return the times of the stored temperatures that cleaning replaced or dropped."""
    times: set[np.datetime64] = set()
    series_days = range(series.first_day, series.first_day + len(series.values))
    for partition_type in WEATHER_TYPES:
        window = repository.restrict_to_days(partition_type, series_days)
        arrays_by_series = window.read_arrays_by_series(partition_type)
        arrays = arrays_by_series.get(series.name) or arrays_by_series.get(ALL_SERIES) or {}
        for name in arrays.keys() & {*TEMPERATURES, "temp_c"}:
            values = arrays[name]
            days = to_day_number(arrays["time"]) - series.first_day
            is_in_series = (days >= 0) & (days < len(series.values))
            if name in TEMPERATURES and partition_type == DAILY_WEATHER:
                cleaned = series.weather[name][np.where(is_in_series, days, 0)]
                is_invalid = np.abs(values - cleaned) > 1e-6
            else:
                minimum, maximum = VALID_RANGES[name]
                is_invalid = (values < minimum) | (values > maximum)
            times.update(arrays["time"][is_in_series & is_invalid])
    return times


def find_excluded_periods(repository: LoadRepository, series: LoadSeries) -> pd.DataFrame:
    """Return the `first_time`, `last_time` and `reason` of each excluded period, newest first."""
    periods: list[FlaggedPeriod] = []
    for readings in (series.readings, series.reported_peaks):
        if readings:
            periods.extend(_iter_flagged_periods(readings, series.first_day))
    for time in _find_invalid_temperatures(repository, series):
        periods.append((time, time, INVALID_TEMPERATURE_LABEL))
    table = pd.DataFrame(periods, columns=["first_time", "last_time", "reason"])
    return table.sort_values("first_time", ascending=False, ignore_index=True)
