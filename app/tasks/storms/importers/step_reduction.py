"""Reduction of weather over time, from a model's steps or a file's rows, to a storm's columns.

Times are in seconds, and arrays of values have the shape (steps, points).
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from app.core.types import FloatArray, IntArray
from app.ingest.aggregation import is_running_total, number_groups
from app.ingest.duplicates import QUESTION_CODE, find_labels
from app.ingest.grids.accumulation import Intervals, infer_start_times
from app.ingest.parsed_table import ParsedTable
from app.ingest.row_labels import COMPACT_HOUR_RANGE, LabelRole, find_step_hours, rank_labels
from app.ingest.time_text import HOUR_SECONDS
from app.tasks.storms.columns import RAINFALL, WIND
from app.tasks.storms.importers.quantities import combine_storm_rows

WIND_THRESHOLDS_MS = {"hours_above_20": 20, "hours_above_30": 30}
RAIN_WINDOW_HOURS = {"rain_1h_mm": 1, "rain_24h_mm": 24}
MAX_STEP_HOURS = 12
"""The longest time for which one step stands, if steps are missing beside it."""
MAX_MATRIX_SIZE = 50_000_000
DECIMALS = 2


def find_peak(steps: Iterable[FloatArray]) -> FloatArray:
    """Return the maximum of `steps` at each point, ignoring NaN."""
    peak = np.array(np.nan)
    for values in steps:
        peak = np.fmax(peak, values)
    return peak


def summarize_wind(times: IntArray, steps: Iterable[FloatArray]) -> dict[str, FloatArray]:
    """Return the peak of the speeds in `steps` and, if there are several, the hours above limits.

    A step stands for half the time to each neighbor, and the first and last for a whole interval.
    """
    if len(times) == 1:
        return {WIND.name: find_peak(steps)}
    step_hours = np.gradient(times / HOUR_SECONDS).clip(max=MAX_STEP_HOURS)
    peak = np.array(np.nan)
    durations = dict.fromkeys(WIND_THRESHOLDS_MS, np.array(0.0))
    for hours, speed in zip(step_hours, steps, strict=True):
        peak = np.fmax(peak, speed)
        for name, threshold in WIND_THRESHOLDS_MS.items():
            increment = (speed > threshold) * hours
            durations[name] = durations[name] + increment
    is_missing = np.isnan(peak)
    masked = {name: np.where(is_missing, np.nan, hours) for name, hours in durations.items()}
    return {WIND.name: peak, **masked}


def summarize_rain(intervals: Intervals) -> dict[str, FloatArray]:
    """Return the total, and the most in each window that `intervals` both resolve and span."""
    starts = intervals.starts
    ends = intervals.ends
    columns = {RAINFALL.name: intervals.compute_amounts(starts[:1], ends[-1:])[0]}
    for name, hours in RAIN_WINDOW_HOURS.items():
        seconds = hours * HOUR_SECONDS
        if np.median(ends - starts) <= seconds <= ends[-1] - starts[0]:
            columns[name] = intervals.compute_amounts(ends - seconds, ends).max(axis=0)
    return columns


def reduce_point_rows(table: ParsedTable, key: list[str], names: list[str]) -> pd.DataFrame:
    """Return one row per `key` with the weather columns `names`, from rows that may list times."""
    summary = combine_storm_rows(table, key, names)
    rows = table.frame[[*key, *names]]
    times = find_times(table, rows, key)
    if times is None:
        return summary
    results = [
        _reduce_storm_rows(table, storm_rows, key, times[storm_rows.index])
        for _, storm_rows in rows.groupby("storm")
    ]
    reduced = summary[key].merge(pd.concat(results), "left").set_axis(summary.index)
    # A column that the file has stands, except for rain, which may have been in buckets.
    added_names = [name for name in reduced if name not in names or name == RAINFALL.name]
    return reduced[added_names].combine_first(summary)[summary.columns.union(added_names, False)]


def find_times(table: ParsedTable, rows: pd.DataFrame, key: list[str]) -> pd.Series[int] | None:
    """Return the time of each row from any origin, or None if the rows are not time steps."""
    if table.prompts.options.answers.get(QUESTION_CODE, "max") != "max":
        return None
    if not rows.duplicated(key).any():
        return None
    labels, roles = find_labels(table, rows, key)
    labels = labels[[name for name, role in roles.items() if role is LabelRole.TIME]]
    step_hours = find_step_hours(labels, number_groups(rows, key))
    if step_hours is None or labels.isna().any(axis=None):
        return None
    ranks = pd.DataFrame({name: rank_labels(labels[name]) for name in labels})
    step_indices = ranks.groupby(list(ranks.columns)).ngroup()
    times = ranks.iloc[:, -1]
    if times.nunique() == step_indices.nunique():
        if pd.api.types.is_numeric_dtype(times) and times.between(*COMPACT_HOUR_RANGE).all():
            times = pd.to_datetime(times.astype("str"), format="%Y%m%d%H", errors="coerce")
        if pd.api.types.is_datetime64_any_dtype(times) and times.notna().all():
            return pd.Series(times.dt.as_unit("s"), dtype="int64")
        if len(ranks.columns) == 1 and "hour" in str(times.name).casefold():
            return (times * HOUR_SECONDS).astype("int64")
    return step_indices * max(1, round(step_hours * HOUR_SECONDS))


def _reduce_storm_rows(
    table: ParsedTable, rows: pd.DataFrame, key: list[str], times: pd.Series[int]
) -> pd.DataFrame:
    points = rows[key].drop_duplicates()
    if len(points) * times.nunique() > MAX_MATRIX_SIZE:
        return points
    groups = rows.groupby([times.to_numpy(), number_groups(rows, key)])
    columns: dict[str, FloatArray] = {}
    if WIND.name in rows and rows[WIND.name].notna().any():
        speeds = groups[WIND.name].max().unstack()
        # Stations may report at different times, or miss a report.
        speeds = speeds.interpolate("index", limit_area="inside")
        columns |= summarize_wind(speeds.index.to_numpy(), speeds.to_numpy())
    if RAINFALL.name in rows and rows[RAINFALL.name].notna().any() and times.nunique() > 1:
        rain = groups[RAINFALL.name].max().unstack()
        ends = rain.index.to_numpy()
        changes = pd.Series(rain.ffill().diff().to_numpy().ravel())
        is_step_sum = not is_running_total(table.get_header(RAINFALL.name), changes)
        starts = infer_start_times(ends, rain.to_numpy(), None, is_step_sum=is_step_sum)
        columns |= summarize_rain(Intervals.from_amounts(starts, ends, rain.to_numpy()))
    return points.assign(**{name: values.round(DECIMALS) for name, values in columns.items()})
