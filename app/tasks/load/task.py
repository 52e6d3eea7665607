"""The `load` and `peak` tasks."""

from collections.abc import Mapping
from datetime import datetime
from typing import ClassVar

import pandas as pd

from app.core.types import FloatArray
from app.db import runs
from app.db.database import Database
from app.db.tables import Operation, Run
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.modeling.explanation import Explanation
from app.modeling.model_store import Model
from app.services.context import AppContext
from app.services.snapshot import Snapshot
from app.services.task import ExportOptions, ShapDisplay
from app.services.task_data import ForecastResult, PartitionMerger, ValidationSplit
from app.tasks.load import forecast, validation
from app.tasks.load.batch import LoadBatch
from app.tasks.load.columns import DERIVED_COLUMNS, TYPHOON
from app.tasks.load.dataset import (
    DEFAULT_LEAD_DAYS,
    LoadData,
    LoadInput,
    add_storm_factors,
    compute_storm_digest,
)
from app.tasks.load.importers.buses import BUSES_FILE
from app.tasks.load.importers.readings import LOAD_FILE, PEAKS_FILE
from app.tasks.load.importers.weather import WEATHER_FILE
from app.tasks.load.intervals import IntervalModel
from app.tasks.load.issued_forecasts import (
    CURVE_TASK_NAME,
    IssuedForecasts,
    has_adjusted_rows,
    split_revisions,
)
from app.tasks.load.methods import CURVE_ESTIMATORS, PEAK_ESTIMATORS
from app.tasks.load.metrics import METRICS, PAPER_METRICS, LoadScores, score_rows
from app.tasks.load.repository import BUSES, DAILY_PEAKS, LOAD_READINGS, WEATHER_TYPES
from app.tasks.load.schemas import LoadBacktestSummary, LoadForecastSummary, LoadOptions
from app.tasks.series.merging import SeriesMerger
from app.tasks.series.task import TimeSeriesTask


class LoadTask(TimeSeriesTask[LoadOptions, LoadBatch, LoadForecastSummary]):
    """Forecasts each series' load curve, at the time step of its readings."""

    name = CURVE_TASK_NAME
    label = LazyText("Load curves")
    file_types = (LOAD_FILE, PEAKS_FILE, WEATHER_FILE, BUSES_FILE)
    derived_columns = (*DERIVED_COLUMNS, TYPHOON)
    stored_features = (forecast.STORM_FEATURE,)
    partition_mergers: ClassVar[Mapping[str, PartitionMerger]] = dict.fromkeys(
        (LOAD_READINGS, DAILY_PEAKS, BUSES, *WEATHER_TYPES), SeriesMerger()
    )

    options_class = LoadOptions
    summary_class = LoadForecastSummary
    backtest_summary_class = LoadBacktestSummary
    export_layouts = ("rows", "days")

    estimators = CURVE_ESTIMATORS
    baselines = ("persistence", "last_week")
    metrics = METRICS
    published_metrics = PAPER_METRICS

    quantity_label = LazyText("Load (MW)")
    shap_display = ShapDisplay(LazyText("Effect on the load (MW)"), 1)
    max_plotted_points = 224

    @property
    def routine_summary_values(self) -> Mapping[str, int]:
        return {"lead_days": DEFAULT_LEAD_DAYS}

    def open_data(self, snapshot: Snapshot) -> LoadData:
        return LoadData(snapshot, is_peak_task=False)

    def has_newer_inputs(self, snapshot: Snapshot, run: Run) -> bool:
        summary = self.read_summary(run)
        start, end = map(datetime.fromisoformat, (summary.first_time, summary.last_time))
        return summary.storm_digest != compute_storm_digest(snapshot, start, end)

    def list_dependent_run_ids(self, db: Database, run: Run) -> list[int]:
        """Return the peak forecasts that are reconciled with the load curves of `run`."""
        if run.task != CURVE_TASK_NAME:
            return []
        summary_values = {"curve_history": self.read_summary(run).history_digest}
        peak_runs = runs.list_issued_forecasts(db, run.territory_id, PEAK.name, "", summary_values)
        return [peak_run.id for peak_run in peak_runs]

    def split_dataset(self, dataset: Dataset[LoadBatch]) -> list[ValidationSplit[LoadBatch]]:
        return validation.split_dataset(dataset)

    def compute_scores(self, dataset: Dataset[LoadBatch], predictions: FloatArray) -> LoadScores:
        return score_rows(dataset.rows, dataset.target, predictions)

    def select_plotted_rows(
        self, dataset: Dataset[LoadBatch], predictions: FloatArray
    ) -> pd.DataFrame:
        return validation.select_day_ahead_rows(dataset, predictions)

    def fit_calibration(
        self, dataset: Dataset[LoadBatch], predictions: FloatArray
    ) -> IntervalModel:
        return IntervalModel.fit(dataset, predictions)

    def add_upstream_forecasts(
        self, context: AppContext, snapshot: Snapshot, forecast_input: LoadInput
    ) -> LoadInput:
        return add_storm_factors(context, snapshot, forecast_input)

    def forecast(
        self, model: Model, forecast_input: LoadInput
    ) -> ForecastResult[LoadForecastSummary]:
        return forecast.forecast_load(model, forecast_input)

    def explain(self, model: Model, features: LoadBatch) -> Explanation:
        return forecast.explain_load(model, features)

    def revise_table(
        self, snapshot: Snapshot, run: Run, table: pd.DataFrame, series: str | None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        issued = IssuedForecasts.load(snapshot).finalize_table(run, table, series)
        return issued[table.columns], split_revisions(table, issued)

    def summarize_backtest(
        self, table: pd.DataFrame, rows: pd.DataFrame, skipped_series: list[str]
    ) -> LoadBacktestSummary:
        return forecast.summarize_backtest(table, rows)

    def list_affected_series(
        self, summary: LoadForecastSummary
    ) -> list[tuple[LazyText, list[str]]]:
        return [
            (
                LazyText("A typhoon lowers the load, and widens its range"),
                summary.series_in_storm,
            ),
            (
                LazyText("The typhoon is not included, as no buses file gives the area served"),
                summary.series_without_area,
            ),
            (
                LazyText(
                    "Too few past temperatures are stored, so the effect of heat and cold is not "
                    "included"
                ),
                summary.series_without_past_weather,
            ),
            (
                LazyText("Some days ahead have no weather yet, so their ranges are wider"),
                summary.series_without_future_weather,
            ),
            (
                LazyText("The last day's readings are missing or were excluded"),
                summary.series_with_invalid_latest,
            ),
            (
                LazyText("The load has just jumped, so the range covers the old level and the new"),
                summary.series_with_jump,
            ),
            (
                LazyText(
                    "No earlier Spring Festival is stored, so its drop in load is a rough estimate"
                ),
                summary.series_with_first_festival,
            ),
        ]

    def prepare_export(
        self, snapshot: Snapshot, run: Run, table: pd.DataFrame, options: ExportOptions
    ) -> pd.DataFrame:
        """Apply the adjustments to a forecast, but not to a backtest, and convert its layout."""
        if run.operation == Operation.PREDICT:
            issued = IssuedForecasts.load(Snapshot.load_current(snapshot.db, snapshot.territory))
            table = issued.finalize_table(run, table)
            if not has_adjusted_rows(table):
                table = table.drop(columns=["model_forecast", "reason"])
        if options.layout == "days":
            return forecast.pivot_by_day(table)
        return table.drop(columns=forecast.INTERNAL_COLUMNS, errors="ignore")


class PeakTask(LoadTask):
    """Forecasts each series' daily peak, as a load curve with one slot a day."""

    name = "peak"
    label = LazyText("Daily peaks")
    estimators = PEAK_ESTIMATORS

    def open_data(self, snapshot: Snapshot) -> LoadData:
        return LoadData(snapshot, is_peak_task=True)


LOAD = LoadTask()
PEAK = PeakTask()
