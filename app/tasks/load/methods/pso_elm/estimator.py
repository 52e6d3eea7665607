"""The published method for a bus's daily peak: one IPSO-ELM for each weather type.

By Zhu Heyan, Yu Changyong, He Qingkui, Song Kun, Liu Jingbo, Xu Yanlu, Lu Tianqi and Huang Nantian.
docs/methods.md lists the choices that the paper leaves open.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar

from pydantic import Field

from app.core.schema import Schema, is_none
from app.core.types import FloatArray
from app.i18n import LazyText
from app.tasks.load.methods.networks.estimator import (
    NetworksByWeather,
    PerSeriesNetworkEstimator,
    SeriesDiagnostics,
)
from app.tasks.load.methods.networks.features import build_peak_features
from app.tasks.load.methods.networks.layers import Layers
from app.tasks.load.methods.networks.network import FeatureEncoder, Network
from app.tasks.load.methods.networks.training_set import TrainingSet
from app.tasks.load.methods.pso_elm.training import (
    FeatureSelection,
    fit_tuned_elm,
    run_forward_selection,
    split_by_weather_type,
)
from app.tasks.load.series import LoadSeries


class WeatherTypeDiagnostics(Schema):
    """Diagnostics of one network. A method that skips a step omits that step's keys."""

    day_count: Annotated[int, Field(alias="days")]
    ranked_features: Annotated[list[str] | None, Field(alias="features", exclude_if=is_none)] = None
    information_nats: Annotated[list[float] | None, Field(alias="nats", exclude_if=is_none)] = None
    validation_mape_pct: Annotated[
        Sequence[float | None] | None, Field(alias="mape_pct", exclude_if=is_none)
    ] = None
    selected_count: Annotated[int | None, Field(alias="kept", exclude_if=is_none)] = None
    pso_mape_pct: Annotated[
        Sequence[float | None] | None, Field(alias="swarm_pct", exclude_if=is_none)
    ] = None
    """The best MAPE at each PSO iteration."""


class PeakDiagnostics(SeriesDiagnostics):
    weather_types: Annotated[dict[str, WeatherTypeDiagnostics], Field(alias="types")]


class PsoElmEstimator(PerSeriesNetworkEstimator):
    """Each comparison method overrides either `select_features` or `fit_layers`."""

    label = LazyText("Published method: selected features and IPSO-ELM")
    comparison_methods: ClassVar[tuple[str, ...]] = ("elm", "backprop", "unselected")

    build_features = staticmethod(build_peak_features)

    @staticmethod
    def select_features(training_set: TrainingSet) -> FeatureSelection | None:
        """Return the selection, or None to use every feature."""
        return run_forward_selection(training_set)

    @staticmethod
    def fit_layers(
        inputs: FloatArray, training_set: TrainingSet
    ) -> tuple[Layers, list[float] | None]:
        """Return the layers, and the best MAPE at each iteration if PSO was used."""
        return fit_tuned_elm(inputs, training_set)

    @classmethod
    def _fit_network(cls, training_set: TrainingSet) -> tuple[Network, WeatherTypeDiagnostics]:
        diagnostics = WeatherTypeDiagnostics(day_count=training_set.day_count)
        feature_names = list(training_set.features.columns)
        if selection := cls.select_features(training_set):
            feature_names = selection.selected_features
            diagnostics.ranked_features = selection.ranked_features
            diagnostics.information_nats = selection.information_nats
            diagnostics.validation_mape_pct = selection.validation_mape_pct
            diagnostics.selected_count = selection.selected_count
        encoder = FeatureEncoder.fit(training_set.features[feature_names])
        inputs = encoder.transform(training_set.features)
        layers, diagnostics.pso_mape_pct = cls.fit_layers(inputs, training_set)
        return Network(encoder, layers), diagnostics

    @classmethod
    def fit_series(
        cls, series: LoadSeries, training_set: TrainingSet, check_cancelled: Callable[[], None]
    ) -> tuple[NetworksByWeather, PeakDiagnostics]:
        networks = {}
        diagnostics = {}
        for weather_type, subset in split_by_weather_type(series, training_set).items():
            check_cancelled()
            networks[weather_type], diagnostics[weather_type] = cls._fit_network(subset)
        return networks, PeakDiagnostics(name=series.name, weather_types=diagnostics)
