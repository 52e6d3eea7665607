"""A trained network, spiking or not, with the encoder that turns features into its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.tasks.load.methods.networks import spiking
from app.tasks.load.methods.networks.layers import Layers, predict_elm

MAX_TRAINING_INPUT = 4
"""Inputs are scaled so that no training value exceeds this magnitude."""
MAX_INPUT = 6
"""Inputs are clipped to this magnitude."""


@dataclass(frozen=True)
class FeatureEncoder:
    """Centers features, and projects them to network inputs of about unit variance."""

    feature_names: list[str]
    means: FloatArray
    projection: FloatArray
    """Shape (features, inputs)."""

    @classmethod
    def fit(cls, features: pd.DataFrame, projection: FloatArray | None = None) -> Self:
        """Fit the means and scales. Without `projection`, each feature becomes one input."""
        values = features.to_numpy()
        if projection is None:
            projection = np.eye(values.shape[1])
        means = values.mean(axis=0)
        inputs = (values - means) @ projection
        scale = np.maximum(inputs.std(axis=0), np.abs(inputs).max(axis=0) / MAX_TRAINING_INPUT)
        gain = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 1e-9)
        return cls(list(features.columns), means, projection * gain)

    def select_features(self, features: pd.DataFrame) -> FloatArray:
        """Return the columns `feature_names`, with the training mean for a missing value."""
        values = features.reindex(columns=self.feature_names).to_numpy(np.float64)
        return np.where(np.isnan(values), self.means, values)

    def encode(self, values: FloatArray) -> FloatArray:
        """Convert the result of `select_features` to network inputs."""
        return np.asarray(np.clip((values - self.means) @ self.projection, -MAX_INPUT, MAX_INPUT))

    def transform(self, features: pd.DataFrame) -> FloatArray:
        return self.encode(self.select_features(features))


@dataclass(frozen=True)
class Network:
    encoder: FeatureEncoder
    layers: Layers
    is_spiking: bool = False
    """If false, the network has one hidden layer of tanh neurons."""

    def compute_outputs(self, values: FloatArray) -> FloatArray:
        """Map feature values of shape (rows, features) to shape (rows, outputs)."""
        predict = spiking.predict if self.is_spiking else predict_elm
        return predict(self.layers, self.encoder.encode(values))

    def build_interpolation_matrix(self, slot_count: int) -> FloatArray:
        """Return weights of shape (outputs, slots). Outputs are evenly spaced over the day."""
        output_count = self.layers[-1].shape[1]
        output_times = (np.arange(output_count) + 0.5) / output_count
        slot_times = (np.arange(slot_count) + 0.5) / slot_count
        return np.array(
            [np.interp(slot_times, output_times, unit) for unit in np.eye(output_count)]
        )

    def predict(self, features: pd.DataFrame, slot_count: int) -> FloatArray:
        """Return the relative deviation from the reference load, of shape (rows, slots)."""
        outputs = self.compute_outputs(self.encoder.select_features(features))
        deviation: FloatArray = outputs @ self.build_interpolation_matrix(slot_count)
        return deviation

    def to_arrays(self) -> dict[str, Any]:
        """Return the weights under their keys in `networks.npz`."""
        return {
            "names": self.encoder.feature_names,
            "means": self.encoder.means,
            "mixing": self.encoder.projection,
            "spikes": self.is_spiking,
            **{f"layer{depth}": layer for depth, layer in enumerate(self.layers)},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        encoder = FeatureEncoder(arrays["names"].tolist(), arrays["means"], arrays["mixing"])
        layers = [arrays[key] for key in sorted(arrays) if key.startswith("layer")]
        return cls(encoder, layers, bool(arrays["spikes"]))
