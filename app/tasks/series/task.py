"""`TimeSeriesTask`: the base class of the load, peak and wind tasks."""

from abc import abstractmethod
from collections.abc import Iterable
from datetime import datetime
from typing import ClassVar

import pandas as pd

from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.modeling.explanation import Explanation
from app.modeling.model_store import Model
from app.services.task import ForecastTask
from app.services.task_data import ForecastResult
from app.tasks.series.dataset import SeriesInput
from app.tasks.series.schemas import SeriesBacktestSummary, SeriesForecastSummary, SeriesOptions

FORECAST_COLUMNS = ["series_id", "time", "forecast", "low", "high"]
MAX_LISTED_SERIES = 3


def compute_coverage(table: pd.DataFrame) -> float | None:
    """Return the fraction of known `actual` values that lie between `low` and `high`."""
    scored = table[table["actual"].notna()]
    if scored.empty:
        return None
    return float(scored["actual"].between(scored["low"], scored["high"]).mean())


def _format_series_ids(series_ids: list[str], forecast_count: int) -> LazyText | str:
    listed_ids = ", ".join(series_ids[:MAX_LISTED_SERIES])
    if len(series_ids) <= MAX_LISTED_SERIES:
        return listed_ids
    if len(series_ids) == forecast_count:
        return LazyText("{count:,} series", count=len(series_ids))
    return LazyText(
        "{names} and {count:,} more", names=listed_ids, count=len(series_ids) - MAX_LISTED_SERIES
    )


class TimeSeriesTask[Options: SeriesOptions, Batch, Summary: SeriesForecastSummary](
    ForecastTask[Options, Batch, SeriesInput[Batch], Summary]
):
    subject_key = "series_id"
    row_key = "time"
    plot_aggregation = "mean"
    max_plotted_points: ClassVar[int]
    """The limit per series, in `build_validation_points`."""

    @abstractmethod
    def select_plotted_rows(self, dataset: Dataset[Batch], predictions: FloatArray) -> pd.DataFrame:
        """Return the rows of the first few series at one lead, with `forecast` and `actual`.

        The rows of each series are in time order.
        """

    @abstractmethod
    def summarize_backtest(
        self, table: pd.DataFrame, rows: pd.DataFrame, skipped_series: list[str]
    ) -> SeriesBacktestSummary:
        """Score `table`, which has `FORECAST_COLUMNS` and `actual`.

        `rows` is the folds' `Dataset.rows`, with the same index.
        """

    @abstractmethod
    def list_affected_series(self, summary: Summary) -> list[tuple[LazyText, list[str]]]:
        """Return each task-specific warning with the series that it applies to, if any."""

    def restrict_to_series(self, options: Options, series: str) -> Options:
        return options.model_copy(update={"series": series})

    def get_retention_period(self, summary: Summary) -> str:
        """Return the forecast's last day, which identifies the day of its origin."""
        return datetime.fromisoformat(summary.last_time).date().isoformat()

    def build_validation_points(
        self, dataset: Dataset[Batch], predictions: FloatArray
    ) -> pd.DataFrame:
        rows = self.select_plotted_rows(dataset, predictions)
        rows = rows.groupby("subject").tail(self.max_plotted_points)
        return rows[["subject", "forecast", "actual"]].assign(label=rows["time"].astype("str"))

    def explain(self, model: Model, features: Batch) -> Explanation:
        """Return the estimator's SHAP values, with zero for each feature that it does not use."""
        explanation = model.predictor.explain(features)
        contributions = explanation.contributions.reindex(
            columns=list(model.card.columns), fill_value=0.0
        )
        return Explanation(explanation.baseline, contributions)

    def evaluate_backtest(
        self, forecasts: Iterable[tuple[SeriesInput[Batch], ForecastResult[Summary]]]
    ) -> ForecastResult[SeriesBacktestSummary]:
        tables = []
        row_frames = []
        skipped_series: set[str] = set()
        for forecast_input, result in forecasts:
            tables.append(
                result.table[FORECAST_COLUMNS].assign(actual=forecast_input.dataset.target)
            )
            row_frames.append(forecast_input.dataset.rows)
            skipped_series.update(forecast_input.skipped_series)
        table = pd.concat(tables, ignore_index=True)
        rows = pd.concat(row_frames, ignore_index=True)
        summary = self.summarize_backtest(table, rows, sorted(skipped_series))
        return ForecastResult(table.sort_values(["series_id", "time"], ignore_index=True), summary)

    def list_warnings(self, summary: Summary) -> list[LazyText]:
        affected_series = [
            *self.list_affected_series(summary),
            (LazyText("The readings end earlier than those of the others"), summary.lagging_series),
            (LazyText("There is too little history for a forecast"), summary.skipped_series),
        ]
        warnings = [
            LazyText(
                "{warning}: {series}.",
                warning=warning,
                series=_format_series_ids(series_ids, summary.series_count),
            )
            for warning, series_ids in affected_series
            if series_ids
        ]
        if summary.previous_model:
            warnings.append(LazyText("This forecast used another model than the one before it."))
        return [*warnings, *super().list_warnings(summary)]
