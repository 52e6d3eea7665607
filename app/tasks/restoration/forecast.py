"""Turns a model's curves into the forecast table and its summary, and exports them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from app.core.parameters import AreaLevel
from app.modeling.diagnostics import to_records
from app.modeling.model_store import Model
from app.services.task_data import ForecastResult
from app.tasks.restoration.area_explanation import build_area_explanation
from app.tasks.restoration.dataset import RestorationInput
from app.tasks.restoration.intervals import IntervalModel
from app.tasks.restoration.methods.base import CurveEstimator
from app.tasks.restoration.outlook import TOTAL_CURVE_KEY, Outlook
from app.tasks.restoration.schemas import AreaRow, RestorationSummary
from app.tasks.restoration.work_clock import WorkClock
from app.tasks.storms.areas import Areas, group_segments
from app.tasks.storms.live_counts import LiveCounts

BATCH_SIZE = 50_000
MAX_COUNT_VALUES = 20_000_000
"""The most areas × count times whose history is read, for counted peaks and past times."""


def get_estimator(model: Model) -> CurveEstimator:
    assert isinstance(model.predictor, CurveEstimator)
    return model.predictor


def create_outlook(table: pd.DataFrame, summary: RestorationSummary) -> Outlook:
    clock = WorkClock(pd.Timestamp(summary.origin), summary.solar_hour)
    return Outlook.from_table(table, clock, summary.interval_model)


def read_area_counts(counts: LiveCounts, areas: Areas, origin: pd.Timestamp) -> pd.DataFrame | None:
    """Return the areas' counts up to `origin`, or None if there are too many to read."""
    if len(counts.times) * len(areas.names) > MAX_COUNT_VALUES:
        return None
    return counts.sum_by_area(areas).loc[:origin]


def describe_areas(outlook: Outlook, counts: LiveCounts, level: AreaLevel) -> pd.DataFrame:
    """Return one row per area of `level`, with the columns of `AreaRow`."""
    areas = group_segments(counts.repository.segments, level)
    table = outlook.build_area_table(areas, read_area_counts(counts, areas, outlook.clock.origin))
    return table[list(AreaRow.model_fields)]


def to_area_row(table: pd.DataFrame) -> AreaRow:
    """Convert a result of `Outlook.build_area_table` that has one row."""
    (record,) = to_records(table)
    return AreaRow.model_validate(record)


def predict_restoration(
    model: Model, forecast_input: RestorationInput
) -> ForecastResult[RestorationSummary]:
    """Return the table of curve parameters, with one row per segment, and the storm's totals."""
    features = forecast_input.dataset.features
    predict_curves = get_estimator(model).predict_curves
    curves = pd.concat(
        (
            predict_curves(features.iloc[start : start + BATCH_SIZE])[0].to_frame()
            for start in range(0, len(features), BATCH_SIZE)
        ),
        ignore_index=True,
    )
    table = pd.concat(
        [
            forecast_input.dataset.rows[["cell_id"]],
            features[["customers", "out_now", "peak"]],
            curves,
        ],
        axis="columns",
    )
    table.insert(0, "storm", forecast_input.subject)
    clock = forecast_input.clock
    interval_model = IntervalModel.model_validate(model.card.calibration)
    counts = forecast_input.timeline.counts
    outlook = Outlook.from_table(table, clock, interval_model)
    (total_curve,) = outlook.curves.sum_by_area(np.zeros(len(table), np.intp), 1).tolist()
    outlook = replace(outlook, total_curve=total_curve)
    table.attrs[TOTAL_CURVE_KEY] = total_curve
    total = to_area_row(describe_areas(outlook, counts, "total"))
    count_times = counts.times[counts.times <= clock.origin]
    summary = RestorationSummary(
        storm=forecast_input.subject,
        origin=clock.origin,
        counted_at=count_times[-1] if len(count_times) else None,
        solar_hour=clock.solar_hour,
        has_track=bool(features["wind_ms"].notna().any()),
        past_storm_count=len(model.card.subjects) if model.card.row_count else 0,
        has_repair_history=forecast_input.has_repair_history,
        uncounted_out=round(table["total_out"][table["out_now"].isna()].sum()),
        interval_model=interval_model,
        total=total,
        explanation=build_area_explanation(
            predict_curves, features, table["total_out"], total, clock.origin
        ),
    )
    return ForecastResult(table, summary)
