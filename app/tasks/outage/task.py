"""The `outage` task: the customers that a typhoon will cut off in each cell."""

from collections.abc import Iterable

import pandas as pd

from app.core.parameters import BacktestParameters, TrainParameters
from app.core.types import FloatArray
from app.db.tables import Operation, Run
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.modeling.explanation import Explanation
from app.modeling.model_store import Model
from app.services.snapshot import Snapshot
from app.services.task import ExportOptions, ForecastTask, ShapDisplay
from app.services.task_data import ForecastResult, TrainingSource, ValidationSplit
from app.tasks.outage import backtest, bulletins, export, review, warnings
from app.tasks.outage import forecast as outage_forecast
from app.tasks.outage import metrics as outage_metrics
from app.tasks.outage.dataset import OutageData, OutageInput
from app.tasks.outage.lead_backtest import list_leads
from app.tasks.outage.lead_metrics import LEAD_METRICS
from app.tasks.outage.methods import ESTIMATORS
from app.tasks.outage.schemas import OutageBacktestSummary, OutageOptions, OutageSummary
from app.tasks.outage.training_set import split_by_storm
from app.tasks.outage.training_source import OutageTrainingSource
from app.tasks.storms.columns import PEAK_WIND, SHELTERED_WIND
from app.tasks.storms.importers.boundaries import BOUNDARIES_FILE
from app.tasks.storms.importers.cells import CELLS_FILE
from app.tasks.storms.importers.lines import LINES_FILE
from app.tasks.storms.importers.meters import METERS_FILE
from app.tasks.storms.importers.sites import SITES_FILE
from app.tasks.storms.importers.stations import STATIONS_FILE
from app.tasks.storms.importers.storm import STORM_FILE
from app.tasks.storms.importers.terrain import TERRAIN_FILE
from app.tasks.storms.importers.track import TRACK_FILE
from app.tasks.storms.repository import StormRepository


class OutageTask(ForecastTask[OutageOptions, pd.DataFrame, OutageInput, OutageSummary]):
    name = "outage"
    label = LazyText("Typhoon outages")
    file_types = (
        STORM_FILE,
        TRACK_FILE,
        STATIONS_FILE,
        CELLS_FILE,
        METERS_FILE,
        LINES_FILE,
        TERRAIN_FILE,
        BOUNDARIES_FILE,
        SITES_FILE,
    )
    derived_columns = (PEAK_WIND, SHELTERED_WIND)

    options_class = OutageOptions
    summary_class = OutageSummary
    backtest_summary_class = OutageBacktestSummary

    subject_key = "storm"
    row_key = "cell_id"
    export_layouts = ("rows", "districts")

    estimators = ESTIMATORS
    baselines = ("wind_curve", "mean", "zero")
    metrics = outage_metrics.METRICS
    published_metrics = outage_metrics.PAPER_METRICS
    lead_metrics = LEAD_METRICS

    quantity_label = LazyText("Customers out")
    plot_aggregation = "sum"
    shap_display = ShapDisplay(LazyText("Effect on the outage rate (percentage points)"), 100)
    data_changed_text = LazyText("The cells or past storms have changed since this forecast.")

    def open_data(self, snapshot: Snapshot) -> OutageData:
        return OutageData(snapshot)

    def split_dataset(self, dataset: Dataset) -> list[ValidationSplit[pd.DataFrame]]:
        return split_by_storm(dataset)

    def compute_scores(
        self, dataset: Dataset, predictions: FloatArray
    ) -> outage_metrics.OutageScores:
        return outage_metrics.score_dataset(dataset, predictions)

    def build_validation_points(self, dataset: Dataset, predictions: FloatArray) -> pd.DataFrame:
        return outage_metrics.build_plot_points(dataset, predictions)

    def fit_calibration(
        self, dataset: Dataset, predictions: FloatArray
    ) -> outage_forecast.Calibration:
        return outage_forecast.Calibration.fit(dataset, predictions)

    def forecast(self, model: Model, forecast_input: OutageInput) -> ForecastResult[OutageSummary]:
        return outage_forecast.predict_outages(model, forecast_input)

    def forecast_without_model(
        self, forecast_input: OutageInput, source: TrainingSource[pd.DataFrame]
    ) -> ForecastResult[OutageSummary] | None:
        if isinstance(source, OutageTrainingSource) and source.untrainable_reason:
            return outage_forecast.rank_cells(forecast_input, source.untrainable_reason)
        return None

    def explain(self, model: Model, features: pd.DataFrame) -> Explanation:
        return outage_forecast.explain_shares(model, features)

    def evaluate_backtest(
        self, forecasts: Iterable[tuple[OutageInput, ForecastResult[OutageSummary]]]
    ) -> ForecastResult[OutageBacktestSummary]:
        return backtest.evaluate_forecasts(forecasts)

    def parse_options(self, parameters: TrainParameters) -> OutageOptions:
        options = super().parse_options(parameters)
        if options.lead:
            if not isinstance(parameters, BacktestParameters):
                raise self._create_option_error("lead")
            list_leads(options.lead)  # Rejects an invalid lead before a job is submitted.
        return options

    def list_warnings(self, summary: OutageSummary) -> list[LazyText]:
        return [*warnings.list_warnings(summary), *super().list_warnings(summary)]

    def prepare_export(
        self, snapshot: Snapshot, run: Run, table: pd.DataFrame, options: ExportOptions
    ) -> pd.DataFrame:
        if run.operation == Operation.PREDICT:
            # The outcome is imported after the forecast, so `snapshot` does not contain it.
            repository = StormRepository(Snapshot.load_current(snapshot.db, snapshot.territory))
            storm = repository.get_storm_or_empty(run.subject)
            if storm.outcomes and self.read_summary(run).has_counts:
                table = table.assign(actual=review.read_actual_counts(repository, storm, table))
        level = None if run.operation == Operation.EXPLAIN else options.level
        if run.operation == Operation.PREDICT and options.layout != "districts":
            level = level or self.read_options(run.options).level
        if level is None:
            return export.export_layout(StormRepository(snapshot), table, options.layout)
        total_intervals = self._read_total_intervals(run)
        table = export.export_level(StormRepository(snapshot), table, level, total_intervals)
        return table if options.layout == "locations" else table.drop(columns=["lon", "lat"])

    def _read_total_intervals(self, run: Run) -> export.IntervalsByStorm:
        if run.operation == Operation.PREDICT:
            summary = self.read_summary(run)
            return {run.subject: (summary.low, summary.high)}
        storms = OutageBacktestSummary.model_validate(run.summary).storms
        return {name: (scores.low, scores.high) for name, scores in storms.items()}

    def find_current_run(self, snapshot: Snapshot, subject: str) -> Run | None:
        storm = StormRepository(snapshot).get_storm_or_empty(subject)
        forecasts = bulletins.list_storm_forecasts(snapshot, self.name, subject)
        forecast = bulletins.find_current_forecast(storm, forecasts)
        return forecast.run if forecast else None

    def is_final(self, snapshot: Snapshot, run: Run) -> bool:
        """Return whether `run` was issued before the storm's outcome, which is now known."""
        storm = StormRepository(snapshot).get_storm_or_empty(run.subject)
        return bool(storm.outcomes) and self.read_summary(run).precedes_outcome


OUTAGE = OutageTask()
