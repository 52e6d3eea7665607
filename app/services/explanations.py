"""SHAP explanations of stored forecasts."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from app.core.errors import AppError, NotFoundError
from app.core.types import JsonObject
from app.db import runs
from app.db.tables import DataPartition, Operation, Run
from app.db.territories import get_territory
from app.i18n import LazyText
from app.jobs.progress import Progress
from app.modeling.diagnostics import to_records
from app.modeling.estimator import to_feature_frame
from app.modeling.explanation import Explanation
from app.modeling.model_store import Model, ModelStore
from app.services.context import AppContext
from app.services.schemas import CausesSummary, Contribution, ForecastSummary, RowExplanation
from app.services.snapshot import Snapshot
from app.services.task import ForecastTask, StoredFeature
from app.services.task_data import ForecastInput

INITIAL_BATCH_SIZE = 32
MAX_BATCH_SIZE = 131_072
TARGET_BATCH_SECONDS = 0.5


@dataclass(frozen=True)
class LoadedRun[Input: ForecastInput[Any] = Any, Summary: ForecastSummary = Any]:
    """A stored forecast with its original input and model, regardless of later imports."""

    task: ForecastTask[Any, Any, Input, Summary]
    run: Run
    forecast_input: Input
    table: pd.DataFrame
    """In the row order of `forecast_input`."""
    summary: Summary
    model_store: ModelStore

    @cached_property
    def model(self) -> Model:
        if self.run.model_version is None:
            text = LazyText("No model made this result, so it has no explanation.")
            raise AppError("no_model", text)
        if self.run.model_version not in self.model_store.list_versions():
            text = LazyText(
                "The model of this forecast has been deleted. Forecast again to get explanations."
            )
            raise NotFoundError("unknown_model", text)
        return self.model_store.load(self.run.model_version)

    def find_row(self, key: str) -> int | None:
        """Return the position of the row whose `task.row_key` column equals `key`."""
        indices = np.flatnonzero(self.table[self.task.row_key] == key)
        if len(indices) > 1:
            raise AppError("no_series", LazyText("This forecast has several series. Name one."))
        return int(indices[0]) if len(indices) else None

    @property
    def stored_features(self) -> list[StoredFeature]:
        return [item for item in self.task.stored_features if item.value_column in self.table]

    def explain(self, rows: list[int] | slice, model: Model | None = None) -> Explanation:
        """Return the SHAP values of the rows at the given positions.

        `model` is the run's model, if the caller has already loaded it.
        """
        indices = np.arange(len(self.table))[rows]
        features = self.forecast_input.dataset.features.take(indices)
        explanation = self.task.explain(model or self.model, features)
        stored = {
            feature.name: self.table[feature.contribution_column].to_numpy()[indices]
            for feature in self.stored_features
        }
        return replace(explanation, contributions=explanation.contributions.assign(**stored))

    def get_feature_values(self, row: int) -> JsonObject:
        """Return the value of each of the model's features at position `row`."""
        features = self.forecast_input.dataset.features.take([row])
        stored = {
            feature.name: self.table[feature.value_column].iloc[row]
            for feature in self.stored_features
        }
        values = to_feature_frame(features, list(self.model.card.columns))
        return to_records(values.assign(**stored))[0]


def get_forecast_run(context: AppContext, run_id: int, task: ForecastTask | None = None) -> Run:
    """Return a stored forecast. Raise NotFoundError for another operation or another `task`."""
    run = runs.get_run(context.db, run_id)
    if task and run.task != task.name:
        raise NotFoundError("unknown_run", LazyText("There is no result {id}.", id=run_id))
    if run.operation != Operation.PREDICT:
        raise NotFoundError("unknown_run", LazyText("Result {id} is not a forecast.", id=run_id))
    return run


def load_run[Input: ForecastInput[Any], Summary: ForecastSummary](
    context: AppContext,
    task: ForecastTask[Any, Any, Input, Summary],
    run: Run,
    extra_partitions: Sequence[DataPartition] = (),
    series: str | None = None,
) -> LoadedRun[Input, Summary]:
    """Rebuild the input of the forecast `run`, and read its table.

    `extra_partitions` are added to the run's data, to supply outcomes that were imported later.
    `series` restricts the result to one series.
    """
    snapshot = Snapshot.load_for_run(context.db, run)
    snapshot = replace(snapshot, partitions=[*snapshot.partitions, *extra_partitions])
    options = task.read_options({**run.options, "subject": run.subject or None})
    if series:
        options = task.restrict_to_series(options, series)
    forecast_input = task.open_data(snapshot).build_input(options)
    row_filter = {task.subject_key: [forecast_input.subject]} if series else None
    return LoadedRun(
        task=task,
        run=run,
        forecast_input=forecast_input,
        table=runs.read_result(context.db, run, row_filter),
        summary=task.read_summary(run),
        model_store=context.get_model_store(snapshot.territory, task),
    )


def get_loaded_run[Input: ForecastInput[Any], Summary: ForecastSummary](
    context: AppContext,
    task: ForecastTask[Any, Any, Input, Summary],
    run: Run,
    extra_partitions: Sequence[DataPartition] = (),
    series: str | None = None,
) -> LoadedRun[Input, Summary]:
    """Return the result of `load_run` through the cache."""
    key = (run.id, series, *(partition.id for partition in extra_partitions))
    return context.caches.runs.get(
        key, lambda: load_run(context, task, run, extra_partitions, series)
    )


def explain_row(
    context: AppContext, run_id: int, row_key: str, series: str | None = None
) -> RowExplanation:
    """Explain the row of a stored forecast that `row_key` and `series` identify."""
    run = get_forecast_run(context, run_id)
    loaded_run = get_loaded_run(context, context.get_task(run.task), run, series=series)
    row = loaded_run.find_row(row_key)
    explanation = None if row is None else loaded_run.explain([row])
    if row is None or explanation is None or np.isnan(explanation.total[0]):
        text = LazyText("This forecast has nothing for “{key}”.", key=row_key)
        raise NotFoundError("unknown_row", text)
    values = loaded_run.get_feature_values(row)
    snapshot = Snapshot.load_current(context.db, get_territory(context.db, run.territory_id))
    series_id = loaded_run.forecast_input.subject if series else None
    table, revisions = loaded_run.task.revise_table(snapshot, run, loaded_run.table, series_id)
    changes = {str(name): change for name, change in revisions.iloc[row].items() if change}
    contributions = explanation.contributions.assign(**changes).iloc[0]
    contributions = contributions.sort_values(key=abs, ascending=False)
    return RowExplanation(
        row=to_records(table.iloc[[row]])[0],
        baseline=float(explanation.baselines[0]),
        contributions=[
            Contribution(feature=str(name), value=values.get(str(name)), contribution=contribution)
            for name, contribution in contributions.items()
        ],
    )


def find_causes_run(context: AppContext, forecast_run: Run) -> Run | None:
    """Return the run that `compute_main_causes` has stored for `forecast_run`."""
    return runs.find_latest_run(
        context.db,
        forecast_run.territory_id,
        forecast_run.task,
        Operation.EXPLAIN,
        str(forecast_run.id),
    )


def _find_largest_contributions(loaded_run: LoadedRun, progress: Progress) -> pd.DataFrame:
    row_count = len(loaded_run.table)
    batches = []
    start = 0
    batch_size = INITIAL_BATCH_SIZE
    while start < row_count:
        progress(start / row_count, LazyText("Finding the main causes"))
        start_time = time.monotonic()
        contributions = loaded_run.explain(slice(start, start + batch_size)).contributions
        maxima = contributions.max(axis=1)
        causes = contributions.fillna(0).idxmax(axis=1).where(maxima > 0)
        batches.append(pd.DataFrame({"cause": causes.astype("str"), "contribution": maxima}))
        start += batch_size
        # The methods' speeds differ a thousandfold, and cancellation is checked between batches.
        if time.monotonic() - start_time < TARGET_BATCH_SECONDS:
            batch_size = min(4 * batch_size, MAX_BATCH_SIZE)
    return pd.concat(batches, ignore_index=True)


def compute_main_causes(context: AppContext, run_id: int, progress: Progress) -> Run:
    """Store, as a new run, the feature with the largest positive contribution to each row."""
    forecast_run = get_forecast_run(context, run_id)
    if causes_run := find_causes_run(context, forecast_run):
        return causes_run
    task = context.get_task(forecast_run.task)
    loaded_run = load_run(context, task, forecast_run)
    keys = loaded_run.table[[task.subject_key, task.row_key]]
    table = keys.join(_find_largest_contributions(loaded_run, progress))
    summary = CausesSummary(forecast_run_id=forecast_run.id, simulated=forecast_run.is_simulated)
    run = Run(
        territory_id=forecast_run.territory_id,
        task=forecast_run.task,
        operation=Operation.EXPLAIN,
        subject=str(forecast_run.id),
        method=forecast_run.method,
        model_version=forecast_run.model_version,
        options=forecast_run.options,
        partition_ids=forecast_run.partition_ids,
        summary=summary.to_json(),
    )
    return runs.add_run(context.db, run, table)
