"""Datasets of load points, and holdout validation on the latest part of the history."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.modeling.estimator import Dataset
from app.services.task_data import ValidationSplit
from app.tasks.load.batch import DayHorizons, LoadBatch
from app.tasks.load.series import MAX_LEAD_DAYS, LoadSeries, select_live_series
from app.tasks.series.dataset import create_holdout_splits
from app.timeseries.calendar import DAY_TYPES
from app.timeseries.day_arrays import to_datetime

HOLDOUT_FRACTION = 1 / 3
MAX_HOLDOUT_DAYS = 365
MAX_VALIDATED_CURVE_SERIES = 12
MAX_VALIDATED_PEAK_SERIES = 60
MAX_PLOTTED_SERIES = 8
VALIDATION_POINTS_PER_DAY = 8
FILING_CUTOFF_MINUTES = 9 * 60
"""The time of day at which a dispatcher files the next day's forecast."""
RANDOM_CUTOFF_MINUTES = (3 * 60, 7 * 60, 12 * 60, 18 * 60)
MIN_RELATIVE_PEAK = 0.1
"""A peak below this fraction of the previous peaks' median is a fault, and is not in the MAPE."""


def _compute_mape_floor(series: LoadSeries) -> FloatArray:
    """Return, for each day, the load in MW that a reading must exceed to count in the MAPE."""
    if series.slot_count > 1:
        return np.zeros(len(series.actual))
    previous_median = pd.Series(series.actual[:, 0]).expanding().median().shift()
    return MIN_RELATIVE_PEAK * previous_median.clip(lower=0).to_numpy()


def build_dataset(batch: LoadBatch, *, use_raw_target: bool = False) -> Dataset[LoadBatch]:
    """Add the target and the row metadata to `batch`.

    The target is the cleaned load, or with `use_raw_target` the readings as they were imported.
    """
    point_count = len(batch)
    target = np.empty(point_count)
    scale_mw = np.empty(point_count)
    mape_floor_mw = np.zeros(point_count)
    times = np.empty(point_count, "datetime64[s]")
    type_codes = np.empty(point_count, np.intp)
    type_names = pd.Index(list(DAY_TYPES), dtype="str")
    for stack, row_indices, horizons, slots in batch.iter_stacks():
        days = horizons.target
        load_mw = stack.actual if use_raw_target else stack.values
        target[row_indices] = load_mw[days, :, slots]
        times[row_indices.T] = to_datetime(stack.first_day + days, slots * stack.step_minutes)
        type_codes[row_indices.T] = type_names.get_indexer(pd.Index(stack.calendar["type"]))[days]
        scale_mw[row_indices] = stack.scale_mw[horizons.origin]
        if use_raw_target:
            floors_mw = [_compute_mape_floor(series)[days] for series in stack.series]
            mape_floor_mw[row_indices.T] = floors_mw
    rows = batch.points[["lead", "known"]].assign(
        subject=batch.points["series_id"].astype("str"),
        time=times,
        type=type_names.take(type_codes),
        scale_mw=scale_mw,
        mape_floor_mw=mape_floor_mw,
    )
    return Dataset(batch, target, rows)


def _find_last_training_day(series_list: Collection[LoadSeries]) -> int:
    """Return the day number after which the holdout period begins."""
    live_series = select_live_series(series_list)
    first_day = min(series.first_day for series in live_series)
    last_day = int(np.median([series.last_day for series in live_series]))
    return last_day - min(MAX_HOLDOUT_DAYS, int((last_day - first_day + 1) * HOLDOUT_FRACTION))


def _sample_horizons(
    series: LoadSeries, last_training_day: int, rng: np.random.Generator
) -> DayHorizons:
    """Return the horizons to validate, from every origin in the holdout period.

    Each origin has every lead from a complete day. A series with intraday readings also gets the
    day-ahead forecast at the filing cut-off, and one forecast with a random lead and cut-off.
    """
    origin = np.arange(last_training_day - series.first_day, series.last_index)
    leads = [np.full_like(origin, lead) for lead in range(1, MAX_LEAD_DAYS)]
    known_minutes = [np.zeros_like(origin) for _ in leads]
    if series.readings:
        leads.append(np.full_like(origin, 2))
        known_minutes.append(np.full_like(origin, FILING_CUTOFF_MINUTES))
        # Lead 1, the remainder of the partly observed day, has twice the probability.
        leads.append(rng.choice([1, 1, *range(2, MAX_LEAD_DAYS + 1)], len(origin)))
        known_minutes.append(rng.choice(RANDOM_CUTOFF_MINUTES, len(origin)))
    horizons = DayHorizons(
        np.tile(origin, len(leads)), np.concatenate(leads), np.concatenate(known_minutes)
    )
    return horizons[horizons.target <= series.last_index]


def build_training_dataset(series_list: list[LoadSeries]) -> Dataset[LoadBatch]:
    """Return a dataset that holds all of `series_list`, with validation points for a sample."""
    last_training_day = _find_last_training_day(series_list)
    candidates = [
        series
        for series in select_live_series(series_list)
        if series.last_day > last_training_day
        and series.truncate_after(last_training_day).can_be_forecast
    ]
    first_series = series_list[0]
    if candidates:
        has_peaks = first_series.slot_count == 1
        max_count = MAX_VALIDATED_PEAK_SERIES if has_peaks else MAX_VALIDATED_CURVE_SERIES
        stride = math.ceil(len(candidates) / max_count)
        rng = np.random.default_rng(0)
        requests = [
            (series, _sample_horizons(series, last_training_day, rng))
            for series in candidates[::stride]
        ]
    else:
        # The history is too short for a holdout period, but the SHAP sample still needs rows.
        last_day_horizon = DayHorizons(
            origin=np.array([first_series.last_index - 1]),
            lead=np.array([1]),
            known_minutes=np.array([0]),
        )
        requests = [(first_series, last_day_horizon)]
    batch = LoadBatch.from_horizons(requests, VALIDATION_POINTS_PER_DAY)
    return build_dataset(batch.with_series({series.name: series for series in series_list}))


def split_dataset(dataset: Dataset[LoadBatch]) -> list[ValidationSplit[LoadBatch]]:
    """Return the holdout split of a dataset from `build_training_dataset`, if it has one."""
    series_by_id = dataset.features.series
    last_training_day = _find_last_training_day(series_by_id.values())
    truncated = (
        series_by_id[series_id].truncate_after(last_training_day)
        for series_id in dataset.rows["subject"].unique()
    )
    training_series = {series.name: series for series in truncated if series.can_be_forecast}
    validation_indices = np.flatnonzero(~np.isnan(dataset.target))
    return create_holdout_splits(dataset, training_series, validation_indices)


def select_day_ahead_rows(dataset: Dataset[LoadBatch], predictions: FloatArray) -> pd.DataFrame:
    """Return the day-ahead `forecast` and `actual` of the first `MAX_PLOTTED_SERIES` series."""
    rows = dataset.rows.assign(forecast=predictions, actual=dataset.target)
    rows = rows[(rows["lead"] == 1) & (rows["known"] == 0)].drop_duplicates(["subject", "time"])
    rows = rows[rows["subject"].isin(rows["subject"].unique()[:MAX_PLOTTED_SERIES])]
    return rows.sort_values(["subject", "time"])
