"""The `loss` task."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar

import pandas as pd

from app.core.clock import get_current_time
from app.core.types import FloatArray, JsonObject
from app.db.tables import Run
from app.i18n import LazyText
from app.modeling.estimator import Dataset, Estimator
from app.modeling.explanation import Explanation
from app.modeling.fold_ensemble import FoldEnsemble
from app.modeling.model_store import Model
from app.services.snapshot import Snapshot
from app.services.task import ExportOptions, ForecastTask, ShapDisplay
from app.services.task_data import ForecastResult, PartitionMerger, ValidationSplit
from app.tasks.line_loss.classification import Thresholds, rank_areas, to_export_table
from app.tasks.line_loss.dataset import LossData, LossInput, split_by_area
from app.tasks.line_loss.forecast import explain_loss_rates, forecast_losses, score_forecast
from app.tasks.line_loss.importers import LOSSES_FILE
from app.tasks.line_loss.intervals import ResidualMixture, fit_calibration
from app.tasks.line_loss.methods import ESTIMATORS
from app.tasks.line_loss.metrics import (
    METRICS,
    PAPER_METRICS,
    LossScores,
    compute_errors,
    select_plot_points,
)
from app.tasks.line_loss.repository import LOSSES, LossMerger
from app.tasks.line_loss.schemas import LossBacktestSummary, LossForecastSummary, LossOptions

LEGACY_OPTIONS = {"feature_period_count": 7}
"""Version 0.1.0 did not store these. They are needed to explain its runs' expected losses."""


class LineLossTask(ForecastTask[LossOptions, pd.DataFrame, LossInput, LossForecastSummary]):
    name = "loss"
    label = LazyText("Line loss")
    file_types = (LOSSES_FILE,)
    partition_mergers: ClassVar[Mapping[str, PartitionMerger]] = {LOSSES: LossMerger()}

    options_class = LossOptions
    summary_class = LossForecastSummary
    backtest_summary_class = LossBacktestSummary

    subject_key = "cluster"
    row_key = "transformer_id"

    estimators = ESTIMATORS
    baselines = ("mean",)
    metrics = METRICS
    published_metrics = PAPER_METRICS

    quantity_label = LazyText("Loss rate (%)")
    plot_aggregation = "mean"
    shap_display = ShapDisplay(LazyText("Effect on the expected loss (points)"), scale=1)
    data_changed_text = LazyText("Newer data has been imported since this list was made.")

    def read_options(self, stored_options: JsonObject) -> LossOptions:
        return super().read_options(LEGACY_OPTIONS | stored_options)

    def open_data(self, snapshot: Snapshot) -> LossData:
        return LossData(snapshot)

    def get_retention_period(self, summary: LossForecastSummary) -> str:
        """Return today's date in UTC."""
        return get_current_time().date().isoformat()

    def split_dataset(self, dataset: Dataset) -> list[ValidationSplit[pd.DataFrame]]:
        return split_by_area(dataset)

    def fit_final_model(
        self, fold_estimators: Sequence[Estimator], fit_on_all_rows: Callable[[], Estimator]
    ) -> FoldEnsemble:
        """Return the validation fits, so that an area's fault cannot leak into its prediction."""
        return FoldEnsemble(fold_estimators)

    def compute_scores(self, dataset: Dataset, predictions: FloatArray) -> LossScores:
        return compute_errors(dataset.target, predictions)

    def build_validation_points(self, dataset: Dataset, predictions: FloatArray) -> pd.DataFrame:
        return select_plot_points(dataset, predictions)

    def fit_calibration(self, dataset: Dataset, predictions: FloatArray) -> ResidualMixture:
        return fit_calibration(dataset, predictions)

    def forecast(
        self, model: Model, forecast_input: LossInput
    ) -> ForecastResult[LossForecastSummary]:
        return forecast_losses(model, forecast_input)

    def explain(self, model: Model, features: pd.DataFrame) -> Explanation:
        return explain_loss_rates(model, features)

    def evaluate_backtest(
        self, forecasts: Iterable[tuple[LossInput, ForecastResult[LossForecastSummary]]]
    ) -> ForecastResult[LossBacktestSummary]:
        [(_, result)] = forecasts  # A loss backtest has exactly one fold.
        return score_forecast(result)

    def prepare_export(
        self, snapshot: Snapshot, run: Run, table: pd.DataFrame, options: ExportOptions
    ) -> pd.DataFrame:
        """Rank and classify the areas under the territory's current thresholds."""
        if options.layout == "locations":
            return table  # Areas have no coordinates, so the GeoJSON writer raises AppError.
        return to_export_table(rank_areas(table, Thresholds.from_territory(snapshot.territory)))


LOSS = LineLossTask()
