"""The base class of the estimators that train separate networks for each series."""

import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import SerializeAsAny

from app.core.schema import Schema
from app.core.types import FloatArray, IntArray
from app.modeling.estimator import Dataset
from app.modeling.explanation import Explanation, compute_shapley_values
from app.modeling.serialization import from_npz, to_npz
from app.tasks.load.batch import DayEstimator, DayHorizons, LoadBatch
from app.tasks.load.feature_groups import get_feature_group
from app.tasks.load.methods.baselines import LastWeekBaseline
from app.tasks.load.methods.networks.features import (
    FeatureColumns,
    compute_reference_mw,
    get_scale_mw,
)
from app.tasks.load.methods.networks.network import Network
from app.tasks.load.methods.networks.training_set import TrainingSet
from app.tasks.load.methods.networks.weather_types import classify_weather
from app.tasks.load.series import LoadSeries

MIN_TRAINING_DAYS = 14
MAX_DIAGNOSTIC_SERIES = 3

type NetworksByWeather = dict[str, Network]
"""The first network is the fallback for a weather type that has none."""


class SeriesDiagnostics(Schema):
    """Training diagnostics of one series. Each method adds its fields in a subclass."""

    name: str


class NetworkDiagnostics[Series: SeriesDiagnostics](Schema):
    series: list[SerializeAsAny[Series]]
    """The first `MAX_DIAGNOSTIC_SERIES` series that had enough history for training."""


@dataclass(frozen=True)
class PerSeriesNetworkEstimator(DayEstimator):
    """Falls back to `LastWeekBaseline` for a series that was absent or too short in training."""

    networks: dict[str, NetworksByWeather]
    """By series name."""
    diagnostics: list[SeriesDiagnostics] = field(default_factory=list)

    @staticmethod
    @abstractmethod
    def build_features(series: LoadSeries, horizons: DayHorizons) -> FeatureColumns: ...

    @classmethod
    @abstractmethod
    def fit_series(
        cls, series: LoadSeries, training_set: TrainingSet, check_cancelled: Callable[[], None]
    ) -> tuple[NetworksByWeather, SeriesDiagnostics]:
        """Train the networks of `series`. `check_cancelled` raises if the job was cancelled."""

    @classmethod
    def fit(cls, dataset: Dataset[LoadBatch]) -> Self:
        trainable = [
            series
            for series in dataset.features.series.values()
            if series.is_valid[: series.last_index + 1].sum() >= MIN_TRAINING_DAYS
        ]
        networks = {}
        diagnostics = []
        for index, series in enumerate(trainable):
            check_cancelled = partial(dataset.progress, index / len(trainable))
            training_set = TrainingSet.from_series(series, cls.build_features)
            networks[series.name], series_diagnostics = cls.fit_series(
                series, training_set, check_cancelled
            )
            if index < MAX_DIAGNOSTIC_SERIES:
                diagnostics.append(series_diagnostics)
        return cls(networks, diagnostics)

    def _iter_networks(
        self, series: LoadSeries, horizons: DayHorizons
    ) -> Iterator[tuple[Network, NDArray[np.bool_], pd.DataFrame]]:
        """Yield each required network, the mask of its `horizons`, and their features."""
        networks = self.networks[series.name]
        features = pd.DataFrame(self.build_features(series, horizons))
        weather_types = classify_weather(series.weather)[horizons.target]
        fallback = next(iter(networks))
        weather_types = np.where(np.isin(weather_types, list(networks)), weather_types, fallback)
        for weather_type in np.unique(weather_types):
            mask = weather_types == weather_type
            yield networks[weather_type], mask, features[mask]

    def forecast_days(self, series: LoadSeries, horizons: DayHorizons) -> FloatArray:
        if series.name not in self.networks:
            return LastWeekBaseline().forecast_days(series, horizons)
        deviation = np.empty((len(horizons), series.slot_count))
        for network, mask, features in self._iter_networks(series, horizons):
            deviation[mask] = network.predict(features, series.slot_count)
        return compute_reference_mw(series, horizons) + get_scale_mw(series, horizons) * deviation

    def explain_days(
        self, series: LoadSeries, horizons: DayHorizons, slots: IntArray
    ) -> Explanation:
        """Return Shapley values relative to the mean training row of each day's network."""
        if series.name not in self.networks:
            return LastWeekBaseline().explain_days(series, horizons, slots)
        baseline = compute_reference_mw(series, horizons)[np.arange(len(horizons)), slots]
        contributions: dict[str, FloatArray] = defaultdict(lambda: np.zeros(len(horizons)))
        for network, mask, features in self._iter_networks(series, horizons):
            encoder = network.encoder
            output_weights = network.build_interpolation_matrix(series.slot_count).T[slots[mask]]
            mw_per_output = output_weights * get_scale_mw(series, horizons)[mask]
            baseline[mask] += mw_per_output @ network.compute_outputs(encoder.means[None])[0]
            groups = [get_feature_group(name) for name in encoder.feature_names]
            shapley_values = compute_shapley_values(
                network.compute_outputs, encoder.select_features(features), encoder.means, groups
            )
            for group, values in shapley_values.items():
                contributions[group][mask] = (values * mw_per_output).sum(axis=1)
        return Explanation(baseline, pd.DataFrame(contributions))

    def get_diagnostics(self) -> NetworkDiagnostics[SeriesDiagnostics]:
        return NetworkDiagnostics(series=self.diagnostics)

    def save(self) -> dict[str, bytes]:
        arrays = {
            f"{index}.{weather_type}.{name}": array
            for index, networks in enumerate(self.networks.values())
            for weather_type, network in networks.items()
            for name, array in network.to_arrays().items()
        }
        weather_types = {name: list(networks) for name, networks in self.networks.items()}
        return {"series.json": json.dumps(weather_types).encode(), "networks.npz": to_npz(**arrays)}

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        arrays: dict[str, dict[str, NDArray[Any]]] = defaultdict(dict)
        for key, array in from_npz(files["networks.npz"]).items():
            prefix, _, name = key.rpartition(".")
            arrays[prefix][name] = array
        networks = {}
        for index, (name, weather_types) in enumerate(json.loads(files["series.json"]).items()):
            networks[name] = {
                weather_type: Network.from_arrays(arrays[f"{index}.{weather_type}"])
                for weather_type in weather_types
            }
        return cls(networks)
