"""`ForecastTask`: what a task implements to get training, backtests, forecasts and explanations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import pandas as pd

from app.core.errors import AppError, NotFoundError
from app.core.parameters import AreaLevel, ExportLayout, TrainParameters, get_public_names
from app.core.schema import Schema
from app.core.types import FloatArray, JsonObject
from app.db import runs
from app.db.database import Database
from app.db.tables import Run
from app.i18n import JoinedText, LazyText
from app.ingest.columns import ColumnSpec
from app.modeling.estimator import Dataset, Estimator, EstimatorRegistry, Predictor
from app.modeling.explanation import Explanation
from app.modeling.metrics import Metric
from app.modeling.model_store import Model
from app.services.file_type import FileType
from app.services.schemas import ForecastSummary, RunOptions, RunSummary
from app.services.snapshot import Snapshot
from app.services.task_data import (
    ForecastInput,
    ForecastResult,
    PartitionMerger,
    TaskData,
    TrainingSource,
    ValidationSplit,
)

if TYPE_CHECKING:
    from app.services.context import AppContext

type TableLayout = ExportLayout | Literal["locations"]
"""`locations` adds coordinates to the stored rows, for GeoJSON."""

FORECAST_LABEL = LazyText("Forecast")


@dataclass(frozen=True)
class ExportOptions:
    layout: TableLayout = "rows"
    level: AreaLevel | None = None
    """None for the level in the run's options."""


@dataclass(frozen=True)
class ShapDisplay:
    """How SHAP values are labelled and scaled in charts."""

    label: LazyText
    scale: float
    """The factor from the target's unit to the displayed unit."""
    total_label: LazyText = FORECAST_LABEL
    """The label of the baseline plus all contributions."""


@dataclass(frozen=True)
class StoredFeature:
    """A feature that is applied after the model, and whose effect a forecast table stores."""

    name: str
    value_column: str
    contribution_column: str


class ForecastTask[
    Options: RunOptions = Any,
    Features = Any,
    Input: ForecastInput[Any] = Any,
    Summary: ForecastSummary = Any,
](ABC):
    """A forecasting problem. Instances are stateless; `open_data` binds one to a snapshot."""

    name: ClassVar[str]
    """The public task name, which runs and model cards store."""
    label: ClassVar[LazyText]
    file_types: ClassVar[tuple[FileType, ...]]
    derived_columns: ClassVar[tuple[ColumnSpec, ...]] = ()
    """Features that are computed, and so belong to no file type."""
    stored_features: ClassVar[tuple[StoredFeature, ...]] = ()
    """A table has their columns only if they affect one of its rows."""
    partition_mergers: ClassVar[Mapping[str, PartitionMerger]] = {}
    """By partition type. Compaction leaves the partitions of any other type as they are."""

    options_class: type[Options]
    summary_class: type[Summary]
    backtest_summary_class: ClassVar[type[RunSummary]]

    subject_key: ClassVar[str]
    row_key: ClassVar[str]
    """With `subject_key`, the column that identifies a row of a forecast table."""
    export_layouts: ClassVar[tuple[ExportLayout, ...]] = ("rows",)

    estimators: ClassVar[EstimatorRegistry]
    baselines: ClassVar[tuple[str, ...]]
    """The methods that every model is compared with."""
    metrics: ClassVar[tuple[Metric, ...]]
    """The first metric ranks the methods, and lower is better."""
    published_metrics: ClassVar[tuple[Metric, ...]]
    lead_metrics: ClassVar[tuple[Metric, ...]] = ()
    """The metrics in the `leads` of a backtest's summary, if the task's summary has that field."""

    quantity_label: ClassVar[LazyText]
    """The axis label in plots of forecast against actual."""
    plot_aggregation: ClassVar[Literal["sum", "mean"]]
    """How those plots aggregate the points of one subject."""
    shap_display: ClassVar[ShapDisplay]
    data_changed_text: ClassVar[LazyText] = LazyText("Newer data has arrived since this forecast.")

    # Training

    @abstractmethod
    def open_data(self, snapshot: Snapshot) -> TaskData[Options, Features, Input]:
        """Return the task's view of `snapshot`. Partitions are read on demand."""

    @abstractmethod
    def split_dataset(self, dataset: Dataset[Features]) -> list[ValidationSplit[Features]]:
        """Return the validation splits, or an empty list if `dataset` is too small for any."""

    def fit_final_model(
        self,
        fold_estimators: Sequence[Estimator[Features]],
        fit_on_all_rows: Callable[[], Estimator[Features]],
    ) -> Predictor[Features]:
        """Return the predictor to save, given the estimators of the validation splits."""
        return fit_on_all_rows()

    @abstractmethod
    def compute_scores(self, dataset: Dataset[Features], predictions: FloatArray) -> Schema:
        """Score validation predictions. The result has a JSON key for each metric."""

    @abstractmethod
    def build_validation_points(
        self, dataset: Dataset[Features], predictions: FloatArray
    ) -> pd.DataFrame:
        """Return points to plot, with the columns `forecast`, `actual`, `subject` and `label`."""

    @abstractmethod
    def fit_calibration(self, dataset: Dataset[Features], predictions: FloatArray) -> Schema:
        """Fit the interval parameters to validation predictions, NaN for rows without one."""

    # Forecasting

    def add_upstream_forecasts(
        self, context: AppContext, snapshot: Snapshot, forecast_input: Input
    ) -> Input:
        """Add what `forecast` needs from another task's model. An explanation gets none of it."""
        return forecast_input

    @abstractmethod
    def forecast(self, model: Model, forecast_input: Input) -> ForecastResult[Summary]:
        """Return one table row per row of `forecast_input`, with intervals, and the summary."""

    def forecast_without_model(
        self, forecast_input: Input, source: TrainingSource[Features]
    ) -> ForecastResult[Summary] | None:
        """Return a fallback result if no model can be trained on `source`, or None to train."""
        return None

    @abstractmethod
    def explain(self, model: Model, features: Features) -> Explanation:
        """Return SHAP values that add up to `forecast` without the `stored_features`.

        They are NaN for rows without a forecast.
        """

    def revise_table(
        self, snapshot: Snapshot, run: Run, table: pd.DataFrame, series: str | None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the stored `table` of `run` with the values that are issued, and their changes.

        The changes have a column per cause. `table` has only the rows of `series` if that is set.
        """
        return table, table[[]]

    @abstractmethod
    def evaluate_backtest(
        self, forecasts: Iterable[tuple[Input, ForecastResult[Summary]]]
    ) -> ForecastResult[Any]:
        """Combine the folds' forecasts with their outcomes into a `backtest_summary_class`."""

    def list_warnings(self, summary: Summary) -> list[LazyText]:
        """Return the caveats that must be shown with a forecast. An override extends them."""
        if not summary.missing_pinned_columns:
            return []
        columns = {name: self.find_column(name) for name in summary.missing_pinned_columns}
        labels = [column.label if column else name for name, column in columns.items()]
        text = LazyText(
            "The pinned model needs inputs that this forecast lacks: {names}. "
            "Its method was trained without them.",
            names=JoinedText(labels, ", "),
        )
        return [text]

    @abstractmethod
    def prepare_export(
        self, snapshot: Snapshot, run: Run, table: pd.DataFrame, options: ExportOptions
    ) -> pd.DataFrame:
        """Convert the stored `table` of `run` to the documented export columns."""

    # The current forecast. See `get_current_forecast`.

    @property
    def routine_options(self) -> Options:
        """The options of the forecast that pages request and show."""
        return self.options_class()

    @property
    def routine_summary_values(self) -> Mapping[str, int]:
        """The values, by JSON key, that the summary of such a forecast has."""
        return {}

    def find_current_run(self, snapshot: Snapshot, subject: str) -> Run | None:
        """Return the newest routine forecast of `subject`."""
        forecasts = runs.list_issued_forecasts(
            snapshot.db,
            snapshot.territory.id,
            self.name,
            subject,
            summary_values=self.routine_summary_values,
            limit=1,
        )
        return forecasts[0] if forecasts else None

    def has_newer_inputs(self, snapshot: Snapshot, run: Run) -> bool:
        """Return whether inputs of `run` that are not training data have changed since."""
        return False

    def is_final(self, snapshot: Snapshot, run: Run) -> bool:
        """Return whether `run` is a historical record, which never becomes stale."""
        return False

    # Retention. See `app.automation.retention`.

    def get_retention_period(self, summary: Summary) -> str | None:
        """Return the period whose last routine forecast is kept, or None to keep every one."""
        return None

    def list_dependent_run_ids(self, db: Database, run: Run) -> list[int]:
        """Return the runs whose displayed values depend on the forecast `run`."""
        return []

    # Options and summaries

    def parse_options(self, parameters: TrainParameters) -> Options:
        """Validate CLI or API parameters. Raise AppError for one that this task does not take."""
        values = {name: value for name, value in asdict(parameters).items() if value}
        public_names = get_public_names(type(parameters))
        for name in values:
            if name not in self.options_class.model_fields:
                raise self._create_option_error(public_names[name])
        return self.options_class.model_validate(values)

    def check_export_layout(self, layout: ExportLayout, level: AreaLevel | None = None) -> None:
        """Raise AppError if this task's runs cannot be exported in `layout`, or by `level`."""
        if level and "level" not in self.options_class.model_fields:
            raise self._create_option_error("level")
        if layout not in self.export_layouts:
            raise self._create_option_error(f"shape={layout}")

    def _create_option_error(self, option: str) -> AppError:
        text = LazyText(
            "The option “{option}” does not apply to the task “{task}”.",
            option=option,
            task=self.name,
        )
        return AppError("bad_request", text)

    def read_options(self, stored_options: JsonObject) -> Options:
        """Deserialize a run's or a job's options. Version 0.1.0 stored every task's keys."""
        return self.options_class.model_validate(stored_options, extra="ignore")

    def restrict_to_series(self, options: Options, series: str) -> Options:
        """Return `options` for the one series named `series`."""
        raise NotFoundError("unknown_series", LazyText("This result has no series."))

    def read_summary(self, run: Run) -> Summary:
        """Deserialize the summary of a forecast run."""
        return self.summary_class.model_validate(run.summary)

    # Labels

    def find_column(self, name: str) -> ColumnSpec | None:
        """Return the definition of a feature, or None for a user-defined column."""
        file_columns = (column for file_type in self.file_types for column in file_type.columns)
        columns = (*self.derived_columns, *file_columns)
        return next((column for column in columns if column.name == name), None)

    def get_feature_label(self, name: str) -> str:
        """Return the translated label of a feature. A user-defined column keeps its name."""
        column = self.find_column(name)
        return str(column.label) if column else name
