"""Forecasts and backtests, each stored as a run."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import create_model

from app.core import scope
from app.db import runs
from app.db.tables import Operation, Run, Territory
from app.i18n import LazyText
from app.jobs.progress import Progress, discard_progress, scale_progress
from app.services.context import AppContext
from app.services.model_registry import ModelRegistry
from app.services.schemas import CausesSummary, RunOptions, RunRead, RunSummary
from app.services.snapshot import Snapshot
from app.services.task import ForecastTask
from app.services.task_data import ForecastInput, ForecastResult
from app.services.training import fit_model, train_missing_model


def predict(
    context: AppContext,
    territory: Territory,
    task: ForecastTask,
    options: RunOptions,
    progress: Progress = discard_progress,
) -> Run:
    """Forecast with the active model, and store the run. Train a model first if none fits."""
    progress(0.05, LazyText("Reading the inputs"))
    snapshot = Snapshot.load_current(context.db, territory)
    data = task.open_data(snapshot)
    forecast_input = data.build_input(options)
    source = data.get_source_for_input(forecast_input)
    registry = ModelRegistry(context, territory, task)
    while True:
        selection = registry.load_selection()
        method = options.method or selection.method
        model = registry.find_model(source, method)
        result = None if model else task.forecast_without_model(forecast_input, source)
        if model is None and result is None:
            training_progress = scale_progress(progress, 0.1, 0.8)
            model = train_missing_model(registry, snapshot, source, method, training_progress)
        # A version that a user activated during the training serves this forecast too.
        if registry.load_selection().selected_at == selection.selected_at:
            break
    if model:
        progress(0.8, LazyText("Forecasting"))
        forecast_input = task.add_upstream_forecasts(context, snapshot, forecast_input)
        result = task.forecast(model, forecast_input)
    assert result is not None

    version = model.version if model else None
    previous_run = runs.find_latest_run(
        context.db, territory.id, task.name, Operation.PREDICT, forecast_input.subject
    )
    summary = result.summary
    summary.history_digest = source.digest
    summary.held_out = source.held_out_subject is not None
    summary.simulated = snapshot.simulated or (model is not None and model.card.simulated)
    if method == selection.method:
        summary.missing_pinned_columns = selection.list_missing_pinned_columns(source)
    if previous_run and previous_run.model_version != version:
        summary.previous_model = previous_run.model_version
    run = Run(
        territory_id=territory.id,
        task=task.name,
        operation=Operation.PREDICT,
        subject=forecast_input.subject,
        method=method,
        model_version=version,
        options=options.to_json(),
        partition_ids=forecast_input.partition_ids,
        summary=summary.to_json(),
    )
    is_routine = scope.get_author() == scope.SYSTEM_AUTHOR and options == task.routine_options
    period = task.get_retention_period(summary) if is_routine else None
    return runs.add_run(context.db, run, result.table, period)


def backtest(
    context: AppContext,
    territory: Territory,
    task: ForecastTask,
    options: RunOptions,
    progress: Progress = discard_progress,
) -> Run:
    """Forecast each fold with a model and intervals fitted without it, and store the run."""
    snapshot = Snapshot.load_current(context.db, territory)
    data = task.open_data(snapshot)
    registry = ModelRegistry(context, territory, task)
    method = options.method or registry.load_selection().method
    fold_loaders = data.list_backtest_folds(options)

    def forecast_folds() -> Iterator[tuple[ForecastInput[Any], ForecastResult[Any]]]:
        fold_count = len(fold_loaders)
        source = None
        for index, load_fold in enumerate(fold_loaders):
            fold = load_fold()
            status = LazyText("Holding out {subject}", subject=fold.test.subject or task.label)
            fold_progress = scale_progress(
                progress, index / fold_count, (index + 1) / fold_count, status
            )
            if fold.train is not source:
                source = fold.train
                model = fit_model(task, snapshot, source, method, fold_progress).model
            test_input = task.add_upstream_forecasts(context, snapshot, fold.test)
            yield test_input, task.forecast(model, test_input)

    result = task.evaluate_backtest(forecast_folds())
    result.summary.simulated = snapshot.simulated
    run = Run(
        territory_id=territory.id,
        task=task.name,
        operation=Operation.BACKTEST,
        subject="",
        method=method,
        model_version=None,
        options=options.to_json(),
        partition_ids=[partition.id for partition in snapshot.partitions],
        summary=result.summary.to_json(),
    )
    return runs.add_run(context.db, run, result.table)


@cache
def get_run_schema(summary_class: type[RunSummary]) -> type[RunRead]:
    """Return the schema that has the fields of `RunRead`, followed by those of a summary."""
    name = summary_class.__name__.removesuffix("Summary") + "Run"
    schema: Any = create_model(name, __base__=(summary_class, RunRead))
    return schema  # type: ignore[no-any-return]


def describe_run(context: AppContext, run: Run) -> RunRead:
    """Return `run` with its summary, as the API and `--json` show it."""
    task = context.get_task(run.task)
    summary_classes: dict[str, type[RunSummary]] = {
        Operation.PREDICT: task.summary_class,
        Operation.BACKTEST: task.backtest_summary_class,
        Operation.EXPLAIN: CausesSummary,
    }
    header = RunRead(
        run_id=run.id,
        task=run.task,
        method=run.method,
        model_version=run.model_version,
        author=run.author,
        issued_at=run.created_at.isoformat(),
    )
    schema = get_run_schema(summary_classes[run.operation])
    return schema.model_validate(header.to_json() | run.summary)
