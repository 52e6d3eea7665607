"""Training a model, with scores and intervals from cross-validation."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from filelock import Timeout

from app.core import scope
from app.core.clock import get_current_time
from app.core.types import FloatArray, JsonObject
from app.db import retention
from app.db.tables import Territory
from app.i18n import LazyText
from app.jobs.progress import Progress, discard_progress, scale_progress
from app.modeling.card import FeatureDomain, ModelCard, compute_columns_key
from app.modeling.diagnostics import ModelDiagnostics, ShapSample, to_columns
from app.modeling.estimator import Dataset, Estimator, to_feature_frame
from app.modeling.fold_ensemble import FoldEnsemble
from app.modeling.model_store import Model
from app.services.context import AppContext
from app.services.model_comparison import collect_saved_scores
from app.services.model_registry import ModelRegistry
from app.services.schemas import ModelVersionRead, RunOptions
from app.services.snapshot import Snapshot
from app.services.task import ForecastTask
from app.services.task_data import TrainingSource

SHAP_SAMPLE_SIZE = 300
LOCK_TIMEOUT_SECONDS = 1
"""The interval at which a job that waits for another's training checks for cancellation."""


@dataclass(frozen=True)
class FitResult:
    model: Model
    dataset: Dataset[Any]
    holdout_predictions: FloatArray
    """One value per row of `dataset`, and NaN for rows that no split holds out."""


def _fit_estimator(
    estimator_class: type[Estimator[Any]],
    dataset: Dataset[Any],
    progress: Progress,
    status: LazyText,
) -> Estimator[Any]:
    progress(0, status)
    dataset = replace(dataset, progress=lambda fraction: progress(fraction, status))
    return estimator_class.fit(dataset)


def _run_cross_validation(
    task: ForecastTask, method: str, dataset: Dataset[Any], progress: Progress
) -> tuple[FloatArray, list[Estimator[Any]]]:
    """Return the holdout prediction of each row, NaN if it has none, and the fitted estimators."""
    splits = task.split_dataset(dataset)
    predictions = np.full(len(dataset.target), np.nan)
    estimators = []
    for index, split in enumerate(splits):
        status = LazyText(
            "Testing on held-out data ({number} of {count})", number=index + 1, count=len(splits)
        )
        split_progress = scale_progress(progress, index / len(splits), (index + 1) / len(splits))
        estimator = _fit_estimator(
            task.estimators[method], split.load_training_set(), split_progress, status
        )
        estimators.append(estimator)
        indices = split.validation_indices
        if len(indices):
            predictions[indices] = estimator.predict(dataset.features.take(indices))
    return predictions, estimators


def _score_predictions(
    task: ForecastTask, dataset: Dataset[Any], predictions: FloatArray
) -> JsonObject | None:
    """Score the rows that have a prediction, or return None if there are none."""
    has_prediction = ~np.isnan(predictions)
    if not has_prediction.any():
        return None
    return task.compute_scores(dataset[has_prediction], predictions[has_prediction]).to_json()


def fit_model(
    task: ForecastTask, snapshot: Snapshot, source: TrainingSource, method: str, progress: Progress
) -> FitResult:
    """Cross-validate `method` on `source`, then fit and calibrate the model. Nothing is saved."""
    estimator_class = task.estimators[method]  # Rejects an unknown method before reading data.
    progress(0, LazyText("Reading the history"))
    dataset = source.load()
    predictions, fold_estimators = _run_cross_validation(
        task, method, dataset, scale_progress(progress, 0.05, 0.7)
    )

    def fit_on_all_rows() -> Estimator[Any]:
        status = LazyText("Training on all the history")
        return _fit_estimator(estimator_class, dataset, scale_progress(progress, 0.7, 1), status)

    predictor = task.fit_final_model(fold_estimators, fit_on_all_rows)
    feature_frame = to_feature_frame(dataset.features, source.columns)
    card = ModelCard(
        task=task.name,
        method=method,
        columns={
            str(name): FeatureDomain.from_values(values) for name, values in feature_frame.items()
        },
        territory=snapshot.territory.name,
        simulated=snapshot.simulated,
        subjects=source.subjects,
        held_out_subject=source.held_out_subject,
        row_count=len(dataset.target),
        history_digest=source.digest,
        author=scope.get_author(),
        trained_at=get_current_time(),
        scores=_score_predictions(task, dataset, predictions),
        calibration=task.fit_calibration(dataset, predictions).to_json(),
        fold_count=len(predictor.members) if isinstance(predictor, FoldEnsemble) else 0,
    )
    return FitResult(Model(card, predictor), dataset, predictions)


def _sample_shap_values(task: ForecastTask, model: Model, dataset: Dataset[Any]) -> ShapSample:
    if not len(dataset.target):  # A model with default parameters.
        return ShapSample(rows=[], values={}, contributions={}, baseline=[])
    order = np.random.default_rng(0).permutation(len(dataset.target))
    sample = dataset[order[:SHAP_SAMPLE_SIZE]]
    row_labels = sample.rows["subject"] + " · " + sample.rows[task.row_key].astype("str")
    return ShapSample.from_explanation(
        row_labels.str.lstrip(" ·").tolist(),
        to_feature_frame(sample.features, list(model.card.columns)),
        task.explain(model, sample.features),
    )


def _list_comparison_methods(task: ForecastTask, method: str) -> list[str]:
    """Return the methods to score beside `method`: its own comparisons, and the baselines."""
    candidates = (*task.estimators[method].comparison_methods, *task.baselines)
    return [candidate for candidate in candidates if candidate != method]


def _compute_diagnostics(
    registry: ModelRegistry, fit_result: FitResult, progress: Progress
) -> ModelDiagnostics:
    task = registry.task
    model = fit_result.model
    dataset = fit_result.dataset
    methods = _list_comparison_methods(task, model.card.method)
    comparison_scores = {}
    default_method = task.estimators.default
    # A baseline needs no such comparison, since every model of the default method has it.
    if model.card.method not in (default_method, *task.baselines):
        if saved_scores := collect_saved_scores(registry, model.card).get(default_method):
            comparison_scores[default_method] = saved_scores
        else:
            methods.append(default_method)
    step_count = len(methods) + 1
    for index, method in enumerate(methods):
        status = LazyText("Comparing with: {method}", method=task.estimators[method].label)
        method_progress = scale_progress(
            progress, index / step_count, (index + 1) / step_count, status
        )
        predictions, _ = _run_cross_validation(task, method, dataset, method_progress)
        if scores := _score_predictions(task, dataset, predictions):
            comparison_scores[method] = scores

    progress(len(methods) / step_count, LazyText("Computing explanations"))
    shap_sample = _sample_shap_values(task, model, dataset)
    has_prediction = ~np.isnan(fit_result.holdout_predictions)
    points = task.build_validation_points(
        dataset[has_prediction], fit_result.holdout_predictions[has_prediction]
    )
    estimator_diagnostics = model.predictor.get_diagnostics()
    return ModelDiagnostics(
        comparison_scores=comparison_scores,
        points=to_columns(points),
        shap=shap_sample,
        estimator_diagnostics=estimator_diagnostics.to_json() if estimator_diagnostics else {},
    )


@contextmanager
def _lock_training(
    registry: ModelRegistry, source: TrainingSource, method: str, progress: Progress
) -> Iterator[None]:
    """Wait until no other thread or process trains `method` on the columns of `source`."""
    registry.task.estimators[method]  # Rejects an unknown method, which must not name a file.
    lock = registry.create_lock(f"training-{method}-{compute_columns_key(source.columns)}")
    while True:
        with suppress(Timeout):
            lock.acquire(timeout=LOCK_TIMEOUT_SECONDS)
            break
        progress(0, LazyText("Waiting for another job to finish training the model"))
    try:
        yield
    finally:
        lock.release()


def _train_version(
    registry: ModelRegistry,
    snapshot: Snapshot,
    source: TrainingSource,
    method: str,
    selected_at: datetime | None,
    progress: Progress,
) -> Model:
    """Fit a model on `source`, compute its diagnostics, and pass it to `registry.add_model`."""
    task = registry.task
    fit_result = fit_model(task, snapshot, source, method, scale_progress(progress, 0, 0.7))
    diagnostics = _compute_diagnostics(registry, fit_result, scale_progress(progress, 0.7, 1))
    progress(1, LazyText("Finishing the model"))  # The last cancellation point.
    return registry.add_model(fit_result.model, diagnostics, source, selected_at)


def train_missing_model(
    registry: ModelRegistry,
    snapshot: Snapshot,
    source: TrainingSource,
    method: str,
    progress: Progress,
) -> Model:
    """Train a model of `method` for `source`. Concurrent callers share one training."""
    with _lock_training(registry, source, method, progress):
        selected_at = registry.load_selection().selected_at
        if model := registry.find_model(source, method):
            return model
        model = _train_version(registry, snapshot, source, method, selected_at, progress)
    retention.add_routine_model(snapshot.db, snapshot.territory.id, model.card.task, model.version)
    return model


def train(
    context: AppContext,
    territory: Territory,
    task: ForecastTask,
    options: RunOptions,
    progress: Progress = discard_progress,
) -> ModelVersionRead:
    """Train on all of the territory's data, and save the model as a new version."""
    snapshot = Snapshot.load_current(context.db, territory)
    source = task.open_data(snapshot).get_training_source(options)
    registry = ModelRegistry(context, territory, task)
    selection = registry.load_selection()
    method = options.method or selection.method
    with _lock_training(registry, source, method, progress):
        model = _train_version(registry, snapshot, source, method, selection.selected_at, progress)
    return registry.describe_version(model.version)
