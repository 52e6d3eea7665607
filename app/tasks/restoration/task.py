"""The `restoration` task."""

from collections.abc import Iterable

import pandas as pd

from app.core.types import FloatArray
from app.db.tables import Operation, Run
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.modeling.explanation import Explanation
from app.modeling.model_store import Model
from app.services.context import AppContext
from app.services.snapshot import Snapshot
from app.services.task import ExportOptions, ForecastTask, ShapDisplay
from app.services.task_data import ForecastResult, ValidationSplit
from app.tasks.restoration import backtest, forecast
from app.tasks.restoration import metrics as restoration_metrics
from app.tasks.restoration.columns import FEATURE_COLUMNS
from app.tasks.restoration.crews.roster import CREWS_FILE
from app.tasks.restoration.dataset import (
    RestorationData,
    RestorationInput,
    list_input_partitions,
    parse_lead,
)
from app.tasks.restoration.effect import RestorationForecaster
from app.tasks.restoration.intervals import IntervalModel
from app.tasks.restoration.methods import ESTIMATORS
from app.tasks.restoration.schemas import (
    RestorationBacktestSummary,
    RestorationOptions,
    RestorationSummary,
)
from app.tasks.restoration.training_set import split_by_storm
from app.tasks.storms.areas import get_default_level, group_segments
from app.tasks.storms.effect.reader import OutageForecaster, OutageForecastSource
from app.tasks.storms.importers.live import LIVE_FILE_TYPES
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.repository import StormRepository

MAX_UNCOUNTED_SHARE = 0.02
"""Above this fraction of the peak, outages in areas without a count get a warning."""


class RestorationTask(
    ForecastTask[RestorationOptions, pd.DataFrame, RestorationInput, RestorationSummary],
    OutageForecastSource,
):
    name = "restoration"
    label = LazyText("Restoration")
    file_types = (*LIVE_FILE_TYPES, CREWS_FILE)
    derived_columns = FEATURE_COLUMNS

    options_class = RestorationOptions
    summary_class = RestorationSummary
    backtest_summary_class = RestorationBacktestSummary

    subject_key = "storm"
    row_key = "cell_id"
    export_layouts = ("rows", "curves")

    estimators = ESTIMATORS
    baselines = ("decay", "persistence")
    metrics = restoration_metrics.METRICS
    published_metrics = ()

    quantity_label = LazyText("Customers out")
    plot_aggregation = "mean"
    shap_display = ShapDisplay(LazyText("Effect on the time to 90% restored (hours)"), 1)
    data_changed_text = LazyText("Newer counts or bulletins have come since this forecast.")

    def open_data(self, snapshot: Snapshot) -> RestorationData:
        return RestorationData(snapshot)

    def open_forecaster(self, context: AppContext, repository: StormRepository) -> OutageForecaster:
        return RestorationForecaster(self, context, repository)

    def split_dataset(self, dataset: Dataset) -> list[ValidationSplit[pd.DataFrame]]:
        return split_by_storm(dataset)

    def compute_scores(
        self, dataset: Dataset, predictions: FloatArray
    ) -> restoration_metrics.RestorationScores:
        return restoration_metrics.score_dataset(dataset, predictions)

    def build_validation_points(self, dataset: Dataset, predictions: FloatArray) -> pd.DataFrame:
        return restoration_metrics.build_plot_points(dataset, predictions)

    def fit_calibration(self, dataset: Dataset, predictions: FloatArray) -> IntervalModel:
        return IntervalModel.fit(dataset, predictions)

    def forecast(
        self, model: Model, forecast_input: RestorationInput
    ) -> ForecastResult[RestorationSummary]:
        return forecast.predict_restoration(model, forecast_input)

    def explain(self, model: Model, features: pd.DataFrame) -> Explanation:
        return model.predictor.explain(features)

    def evaluate_backtest(
        self, forecasts: Iterable[tuple[RestorationInput, ForecastResult[RestorationSummary]]]
    ) -> ForecastResult[RestorationBacktestSummary]:
        return backtest.evaluate_forecasts(forecasts)

    def list_warnings(self, summary: RestorationSummary) -> list[LazyText]:
        warnings = super().list_warnings(summary)
        if not summary.has_repair_history:
            text = LazyText(
                "No past storm has snapshots or tickets, so these times rest on default repair "
                "rates."
            )
            warnings.append(text)
        if summary.counted_at and summary.uncounted_out > MAX_UNCOUNTED_SHARE * summary.total.peak:
            text = LazyText(
                "Some areas have no count. The forecast includes {customers:,} customers out in "
                "them, estimated from the wind.",
                customers=summary.uncounted_out,
            )
            warnings.append(text)
        if not summary.has_track:
            text = LazyText(
                "This storm has no track, so outages that are still to come are omitted."
            )
            warnings.append(text)
        return warnings

    def prepare_export(
        self, snapshot: Snapshot, run: Run, table: pd.DataFrame, options: ExportOptions
    ) -> pd.DataFrame:
        if run.operation != Operation.PREDICT:
            if options.level or options.layout == "curves":
                raise self._create_option_error("level" if options.level else "shape=curves")
            return table
        run_options = self.read_options(run.options)
        repository = StormRepository(snapshot)
        level = options.level or run_options.level or get_default_level(repository.segments)
        outlook = forecast.create_outlook(table, self.read_summary(run))
        counts = LiveCounts(repository, repository.get_storm_or_empty(run.subject))
        if options.layout == "curves":
            areas = group_segments(repository.segments, level)
            table = outlook.build_curve_table(areas, parse_lead(run_options.lead))
        elif options.layout == "locations":
            table = forecast.describe_areas(outlook, counts, "cell")
            table[["lon", "lat"]] = repository.locations[["lon", "lat"]].to_numpy()
        else:
            table = forecast.describe_areas(outlook, counts, level)
        table.insert(0, "storm", run.subject)
        return table

    def has_newer_inputs(self, snapshot: Snapshot, run: Run) -> bool:
        repository = StormRepository(snapshot)
        partitions = list_input_partitions(repository, repository.get_storm_or_empty(run.subject))
        return [partition.id for partition in partitions] != run.partition_ids


RESTORATION = RestorationTask()
