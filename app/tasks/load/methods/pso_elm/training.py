"""The training steps of the peak method: split by weather type, select features, tune the ELM."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.tasks.load.methods.networks.layers import Layers, fit_elm, predict_elm, to_float32
from app.tasks.load.methods.networks.network import FeatureEncoder
from app.tasks.load.methods.networks.training_set import TrainingSet
from app.tasks.load.methods.networks.weather_types import (
    ALL_WEATHER,
    CLOUDY,
    RAINY,
    SUNNY,
    classify_weather,
)
from app.tasks.load.methods.pso_elm import pso
from app.tasks.load.methods.pso_elm.mutual_information import rank_features
from app.tasks.load.series import LoadSeries

MIN_WEATHER_TYPE_DAYS = 60
HIDDEN_SIZE = 48
SELECTION_SEED_COUNT = 4
"""The number of random ELMs over which feature selection averages the validation error."""


@dataclass(frozen=True)
class FeatureSelection:
    """The result of forward selection. The lists have one entry per ranked feature."""

    ranked_features: list[str]
    information_nats: list[float]
    validation_mape_pct: list[float]
    """The error with each feature and all that rank above it."""
    selected_count: int

    @property
    def selected_features(self) -> list[str]:
        return self.ranked_features[: self.selected_count]


def split_by_weather_type(series: LoadSeries, training_set: TrainingSet) -> dict[str, TrainingSet]:
    """Return a subset for each weather type that has at least `MIN_WEATHER_TYPE_DAYS` days.

    If any type has fewer, the first entry is the full set under `ALL_WEATHER`.
    """
    weather_types = classify_weather(series.weather)[training_set.horizons.target]
    subsets = {name: training_set[weather_types == name] for name in (SUNNY, CLOUDY, RAINY)}
    large_subsets = {
        name: subset
        for name, subset in subsets.items()
        if subset.day_count >= MIN_WEATHER_TYPE_DAYS
    }
    if len(large_subsets) == len(subsets):
        return large_subsets
    return {ALL_WEATHER: training_set} | large_subsets


def _build_hidden_layer(weights: FloatArray) -> FloatArray:
    """Reshape `weights` in [-1, 1] to a layer, scaled so that many inputs do not saturate tanh."""
    layer = weights.reshape(-1, HIDDEN_SIZE)
    return np.vstack([layer[:-1] / np.sqrt(len(layer) - 1), layer[-1]])


def _sample_hidden_layer(input_count: int, seed: int = 0) -> FloatArray:
    # The biases are drawn first, so that adding an input changes none of the other draws.
    draws = np.random.default_rng(seed).uniform(-1, 1, (input_count + 1, HIDDEN_SIZE))
    return _build_hidden_layer(np.roll(draws, -1, axis=0))


def _build_objective(
    inputs: FloatArray, training_set: TrainingSet, is_scored: NDArray[np.bool_]
) -> Callable[[FloatArray], float]:
    """Return a function from a hidden layer to the MAPE on the rows `is_scored`.

    The function fits the output layer to the rows that are not held out for validation.
    """
    is_training = ~training_set.is_validation
    training_inputs = to_float32(inputs[is_training])
    training_target = to_float32(training_set.target[is_training])
    scored_inputs = to_float32(inputs[is_scored])
    scored_set = training_set[is_scored]

    def compute_mape_pct(hidden_layer: FloatArray) -> float:
        layers = fit_elm(to_float32(hidden_layer), training_inputs, training_target)
        return scored_set.compute_mape_pct(predict_elm(layers, scored_inputs))

    return compute_mape_pct


def run_forward_selection(training_set: TrainingSet) -> FeatureSelection:
    """Rank features by mutual information, and select the prefix of least validation error."""
    inputs = FeatureEncoder.fit(training_set.features).transform(training_set.features)
    is_training = ~training_set.is_validation
    varying_columns = np.flatnonzero(inputs.any(axis=0))
    ranking = rank_features(
        inputs[is_training][:, varying_columns], training_set.target[is_training, 0]
    )
    order = varying_columns[list(ranking)]
    errors = []
    for count in range(1, len(order) + 1):
        objective = _build_objective(inputs[:, order[:count]], training_set, ~is_training)
        seed_errors = [
            objective(_sample_hidden_layer(count, seed)) for seed in range(SELECTION_SEED_COUNT)
        ]
        errors.append(float(np.mean(seed_errors)))
    return FeatureSelection(
        ranked_features=list(training_set.features.columns[order]),
        information_nats=list(ranking.values()),
        validation_mape_pct=errors,
        selected_count=int(np.argmin(errors)) + 1,
    )


def fit_random_elm(inputs: FloatArray, training_set: TrainingSet) -> Layers:
    return fit_elm(_sample_hidden_layer(inputs.shape[1]), inputs, training_set.target)


def fit_tuned_elm(inputs: FloatArray, training_set: TrainingSet) -> tuple[Layers, list[float]]:
    """Tune the hidden layer by PSO. Return the layers, and the best MAPE at each iteration."""
    # Score all rows: hundreds of weights would overfit the validation rows alone.
    objective = _build_objective(inputs, training_set, is_scored=np.full(len(inputs), True))
    best_weights, history = pso.minimize(
        lambda weights: objective(_build_hidden_layer(weights)),
        dimension_count=(inputs.shape[1] + 1) * HIDDEN_SIZE,
    )
    return fit_elm(_build_hidden_layer(best_weights), inputs, training_set.target), history
