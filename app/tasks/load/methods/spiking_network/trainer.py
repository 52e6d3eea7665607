"""Architecture search and training of the spiking network for one series."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from app.tasks.load.methods.networks import spiking
from app.tasks.load.methods.networks.features import LAGGED_CURVES, WEATHER_FACTORS, WEATHER_FORMS
from app.tasks.load.methods.networks.network import FeatureEncoder, Network
from app.tasks.load.methods.networks.training_set import TrainingSet
from app.tasks.load.methods.spiking_network import genetic_search
from app.tasks.load.methods.spiking_network.weather_index import WeatherIndex
from app.tasks.load.series import LoadSeries
from app.timeseries.day_arrays import to_datetime

SEARCH_STEP_COUNT = 150
"""Gradient steps for a candidate architecture."""
FINAL_STEP_COUNT = 1200
"""Gradient steps for the selected architecture, in each of its two training phases."""
MAX_EPOCHS = 120
TARGET_SCALE = 0.1
"""The relative deviation that corresponds to an output of 1 during training."""
DIAGNOSTIC_DAYS = 14


class Architecture(NamedTuple):
    block_count: int
    """Each lagged curve is reduced to this many block means, which sets the number of inputs."""
    output_count: int
    depth: int
    width: int


SEARCH_SPACE = ((1, 2, 4, 8), (6, 12, 24, 48), (1, 2, 3), (24, 48))
"""The candidate values of each field of `Architecture`."""


@dataclass(frozen=True)
class SpikingNetworkTrainer:
    series: LoadSeries
    training_set: TrainingSet

    @cached_property
    def weather_factors(self) -> pd.DataFrame:
        """The non-constant weather factors on the target days, indexed by day index."""
        days = np.unique(self.training_set.horizons.target)
        columns = {name: self.series.weather[name][days] for name in WEATHER_FACTORS}
        varying = {name: values for name, values in columns.items() if np.ptp(values) > 1e-9}
        return pd.DataFrame(varying, index=days)

    @cached_property
    def weather_index(self) -> WeatherIndex:
        return WeatherIndex.fit(self.weather_factors.to_numpy())

    def _fit_encoder(self, block_count: int) -> FeatureEncoder:
        """Encode lagged curves as block means, weather as its index, and other features as is."""
        features = self.training_set.features
        load_names = [f"{curve} {hour}" for curve in LAGGED_CURVES for hour in range(24)]
        weather_names = [
            f"{name} {form}" for form in WEATHER_FORMS for name in self.weather_factors.columns
        ]
        other_names = [
            name
            for name in features.columns
            if name not in load_names and not name.startswith(WEATHER_FACTORS)
        ]
        hours_to_blocks = np.eye(block_count).repeat(24 // block_count, axis=0)
        blocks = [hours_to_blocks for _ in LAGGED_CURVES]
        blocks += [self.weather_index.projection for _ in WEATHER_FORMS]
        projection = scipy.linalg.block_diag(*blocks, np.eye(len(other_names)))
        return FeatureEncoder.fit(features[load_names + weather_names + other_names], projection)

    def _initialize_network(self, architecture: Architecture) -> Network:
        encoder = self._fit_encoder(architecture.block_count)
        hidden_sizes = [architecture.width] * architecture.depth
        output_count = min(architecture.output_count, self.series.slot_count)
        layer_sizes = [encoder.projection.shape[1], *hidden_sizes, output_count]
        return Network(encoder, spiking.initialize_layers(layer_sizes), is_spiking=True)

    def _train_network(self, network: Network, subset: TrainingSet, max_steps: int) -> Network:
        inputs = network.encoder.transform(subset.features)
        *hidden_layers, output_layer = spiking.train(
            [*network.layers[:-1], network.layers[-1] / TARGET_SCALE],
            inputs,
            subset.target / TARGET_SCALE,
            network.build_interpolation_matrix(self.series.slot_count),
            step_count=min(max_steps, MAX_EPOCHS * len(inputs) // spiking.BATCH_SIZE),
        )
        layers = [*hidden_layers, output_layer * TARGET_SCALE]
        return Network(network.encoder, layers, is_spiking=True)

    def search_architecture(
        self, check_cancelled: Callable[[], None]
    ) -> tuple[Architecture, list[float]]:
        """Return the best architecture, and each generation's best validation MAPE in percent."""
        is_validation = self.training_set.is_validation
        training = self.training_set[~is_validation]
        validation = self.training_set[is_validation]

        def compute_validation_loss(*genes: int) -> float:
            check_cancelled()
            network = self._initialize_network(Architecture(*genes))
            network = self._train_network(network, training, SEARCH_STEP_COUNT)
            predictions = network.predict(validation.features, self.series.slot_count)
            return validation.compute_mape_pct(predictions) / 100

        genes, history = genetic_search.minimize(compute_validation_loss, SEARCH_SPACE)
        return Architecture(*genes), [100 * loss for loss in history]

    def train(self, architecture: Architecture) -> tuple[Network, dict[str, list[float]]]:
        """Train without the validation days, and then continue on all days.

        Return the final network, and the validation error quartiles after the first phase.
        """
        training = self.training_set[~self.training_set.is_validation]
        network = self._initialize_network(architecture)
        network = self._train_network(network, training, FINAL_STEP_COUNT)
        final_network = self._train_network(network, self.training_set, FINAL_STEP_COUNT)
        return final_network, self._compute_error_quartiles(network)

    def _compute_error_quartiles(self, network: Network) -> dict[str, list[float]]:
        """Map each recent date to the five-number summary of its day-ahead percentage errors."""
        is_day_ahead = self.training_set.horizons.lead == 1
        validation = self.training_set[self.training_set.is_validation & is_day_ahead]
        predictions = network.predict(validation.features, self.series.slot_count)
        errors = validation.compute_errors_pct(predictions)[-DIAGNOSTIC_DAYS:]
        quartiles = np.nanpercentile(errors, [0, 25, 50, 75, 100], axis=1)
        days = to_datetime(self.series.first_day + validation.horizons.target[-DIAGNOSTIC_DAYS:])
        dates = np.datetime_as_string(days, "D").tolist()
        return dict(zip(dates, quartiles.T.tolist(), strict=True))
