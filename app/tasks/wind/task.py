"""The `wind` task, and the warnings that accompany its forecasts."""

from collections.abc import Mapping
from datetime import datetime
from typing import ClassVar

import pandas as pd

from app.core.types import FloatArray
from app.db import runs
from app.db.tables import Run
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.modeling.estimator import Dataset
from app.modeling.model_store import Model
from app.services.snapshot import Snapshot
from app.services.task import ExportOptions, ShapDisplay
from app.services.task_data import ForecastResult, PartitionMerger, ValidationSplit
from app.tasks.series.merging import SeriesMerger
from app.tasks.series.task import TimeSeriesTask
from app.tasks.storms.effect.periods import compute_partitions_digest
from app.tasks.wind.batch import WindBatch
from app.tasks.wind.columns import DERIVED_COLUMNS, TYPHOON
from app.tasks.wind.dataset import WindData, WindInput
from app.tasks.wind.events import CutOutRisk, FarmEvent, Ramp
from app.tasks.wind.farm import MAX_LEAD_MINUTES
from app.tasks.wind.forecast import STORM_FEATURE, compute_forecast, summarize_backtest
from app.tasks.wind.importers import FARMS_FILE, WIND_FILE
from app.tasks.wind.intervals import IntervalModel
from app.tasks.wind.methods import ESTIMATORS
from app.tasks.wind.metrics import (
    METRICS,
    PAPER_METRICS,
    WindScores,
    compute_scores,
    select_plotted_rows,
)
from app.tasks.wind.repository import EXTERNAL_FORECASTS, READINGS
from app.tasks.wind.schemas import WindBacktestSummary, WindForecastSummary, WindOptions
from app.tasks.wind.storm_input import list_wind_sources
from app.tasks.wind.validation import create_splits
from app.timeseries.day_arrays import DAY_MINUTES
from app.timeseries.wind_constants import FARMS_PARTITION_TYPE


def _format_period(event: FarmEvent) -> LazyText:
    return LazyText(
        "{start:%m-%d %H:%M} to {end:%m-%d %H:%M}",
        start=datetime.fromisoformat(event.start),
        end=datetime.fromisoformat(event.end),
    )


def _describe_event(event: CutOutRisk | Ramp) -> LazyText:
    period = _format_period(event)
    if isinstance(event, Ramp):
        return LazyText(
            "Large ramp, {period}: {change:+,.0f} kW.", period=period, change=event.change_kw
        )
    return LazyText(
        "Cut-out risk, {period}: wind of up to {wind:.0f} m/s.", period=period, wind=event.wind_ms
    )


def list_event_warnings(
    cut_out_risks: list[CutOutRisk], ramps: list[Ramp]
) -> list[tuple[str, LazyText]]:
    """Return `(series id, warning)` for each event, in order of its start."""
    events: list[CutOutRisk | Ramp] = [*cut_out_risks, *ramps]
    events.sort(key=lambda event: event.start)
    return [(event.series_id, _describe_event(event)) for event in events]


class WindTask(TimeSeriesTask[WindOptions, WindBatch, WindForecastSummary]):
    name = "wind"
    label = LazyText("Wind power")
    file_types = (WIND_FILE, FARMS_FILE)
    derived_columns: ClassVar[tuple[ColumnSpec, ...]] = (*DERIVED_COLUMNS, TYPHOON)
    stored_features = (STORM_FEATURE,)
    partition_mergers: ClassVar[Mapping[str, PartitionMerger]] = {
        READINGS: SeriesMerger(),
        EXTERNAL_FORECASTS: SeriesMerger(keeps_superseded_rows=True),
        FARMS_PARTITION_TYPE: SeriesMerger(),
    }

    options_class = WindOptions
    summary_class = WindForecastSummary
    backtest_summary_class = WindBacktestSummary

    estimators = ESTIMATORS
    baselines = ("persistence", "vendor")
    metrics = METRICS
    published_metrics = PAPER_METRICS

    quantity_label = LazyText("Power (kW)")
    shap_display = ShapDisplay(LazyText("Effect on the power (kW)"), 1)
    max_plotted_points = 300

    @property
    def routine_options(self) -> WindOptions:
        return WindOptions(lead="72h")

    def find_current_run(self, snapshot: Snapshot, subject: str) -> Run | None:
        """Return the newest forecast of 72 hours or, as earlier releases made them, of 24."""
        candidates = [
            run
            for minutes in (MAX_LEAD_MINUTES, DAY_MINUTES)
            for run in runs.list_issued_forecasts(
                snapshot.db, snapshot.territory.id, self.name, subject, {"lead_minutes": minutes}, 1
            )
        ]
        return max(candidates, key=lambda run: run.id, default=None)

    def has_newer_inputs(self, snapshot: Snapshot, run: Run) -> bool:
        summary = self.read_summary(run)
        start, end = map(datetime.fromisoformat, (summary.first_time, summary.last_time))
        sources = list_wind_sources(snapshot, start, end)
        return summary.storm_digest != (compute_partitions_digest(sources) if sources else None)

    def open_data(self, snapshot: Snapshot) -> WindData:
        return WindData(snapshot)

    def split_dataset(self, dataset: Dataset[WindBatch]) -> list[ValidationSplit[WindBatch]]:
        return create_splits(dataset)

    def compute_scores(self, dataset: Dataset[WindBatch], predictions: FloatArray) -> WindScores:
        return compute_scores(dataset, predictions)

    def select_plotted_rows(
        self, dataset: Dataset[WindBatch], predictions: FloatArray
    ) -> pd.DataFrame:
        return select_plotted_rows(dataset, predictions)

    def fit_calibration(
        self, dataset: Dataset[WindBatch], predictions: FloatArray
    ) -> IntervalModel:
        return IntervalModel.fit(dataset, predictions)

    def forecast(
        self, model: Model, forecast_input: WindInput
    ) -> ForecastResult[WindForecastSummary]:
        return compute_forecast(model, forecast_input)

    def summarize_backtest(
        self, table: pd.DataFrame, rows: pd.DataFrame, skipped_series: list[str]
    ) -> WindBacktestSummary:
        return summarize_backtest(table, rows, skipped_series)

    def prepare_export(
        self, snapshot: Snapshot, run: Run, table: pd.DataFrame, options: ExportOptions
    ) -> pd.DataFrame:
        names = ["vendor", STORM_FEATURE.value_column, STORM_FEATURE.contribution_column]
        return table.drop(columns=names, errors="ignore")

    def list_affected_series(
        self, summary: WindForecastSummary
    ) -> list[tuple[LazyText, list[str]]]:
        estimated_capacity = LazyText("No farms file gives the capacity, so it is an estimate")
        forecast_gaps = LazyText(
            "Some times ahead have no weather or vendor's forecast, so their ranges are wider"
        )
        invalid_latest = LazyText(
            "The last reading is implausible, so the forecast starts from an earlier one"
        )
        uncalibrated = LazyText(
            "There is too little history to test the model, so the range is a typical one"
        )
        return [
            (estimated_capacity, summary.series_with_estimated_capacity),
            (forecast_gaps, summary.series_with_forecast_gaps),
            (invalid_latest, summary.series_with_invalid_latest),
            (uncalibrated, summary.uncalibrated_series),
        ]

    def list_quality_warnings(self, summary: WindForecastSummary) -> list[LazyText]:
        """Return the warnings about the data and the model, without those about events."""
        return super().list_warnings(summary)

    def list_warnings(self, summary: WindForecastSummary) -> list[LazyText]:
        event_warnings = [
            LazyText("{farm}: {warning}", farm=series_id, warning=warning)
            for series_id, warning in list_event_warnings(summary.cut_out_risks, summary.ramps)
        ]
        return event_warnings + self.list_quality_warnings(summary)


WIND = WindTask()
