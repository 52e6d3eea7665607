"""The published method for a region's load curve: a weather index and an evolved spiking network.

By Liu Ju, Liu Chuang, Xu Da, Li Jun, Ma Xiaolong and Yang Hao. docs/methods.md lists the choices
that the paper leaves open.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, ClassVar

from pydantic import Field

from app.i18n import LazyText
from app.tasks.load.methods.networks.estimator import (
    NetworksByWeather,
    PerSeriesNetworkEstimator,
    SeriesDiagnostics,
)
from app.tasks.load.methods.networks.features import build_curve_features
from app.tasks.load.methods.networks.training_set import TrainingSet
from app.tasks.load.methods.networks.weather_types import ALL_WEATHER
from app.tasks.load.methods.spiking_network.trainer import Architecture, SpikingNetworkTrainer
from app.tasks.load.methods.spiking_network.weather_index import (
    CorrelationMatrix,
    compute_seasonal_correlations,
)
from app.tasks.load.series import LoadSeries


class CurveDiagnostics(SeriesDiagnostics):
    factors: list[str]
    """The weather columns in the weather index."""
    correlations: dict[str, CorrelationMatrix]
    """By season."""
    loadings: list[list[float]]
    """One row per factor and one column per principal component."""
    explained_variance_ratio: Annotated[list[float], Field(alias="shares")]
    component_count: Annotated[int, Field(alias="kept")]
    search_mape_pct: Annotated[Sequence[float | None], Field(alias="search_pct")]
    """The best validation MAPE of each generation."""
    layer_sizes: Annotated[list[int], Field(alias="neurons")]
    """From the inputs to the outputs."""
    error_quartiles_pct: Annotated[Mapping[str, Sequence[float | None]], Field(alias="errors_pct")]
    """By date: the minimum, quartiles and maximum of the day-ahead validation errors."""


class SpikingNetworkEstimator(PerSeriesNetworkEstimator):
    label = LazyText("Published method: weather index and evolved spiking network")
    comparison_methods: ClassVar[tuple[str, ...]] = ("untuned",)

    build_features = staticmethod(build_curve_features)

    @staticmethod
    def select_architecture(
        trainer: SpikingNetworkTrainer, check_cancelled: Callable[[], None]
    ) -> tuple[Architecture, list[float]]:
        """Return the architecture, and each generation's best validation MAPE in percent."""
        return trainer.search_architecture(check_cancelled)

    @classmethod
    def fit_series(
        cls, series: LoadSeries, training_set: TrainingSet, check_cancelled: Callable[[], None]
    ) -> tuple[NetworksByWeather, CurveDiagnostics]:
        trainer = SpikingNetworkTrainer(series, training_set)
        architecture, search_history = cls.select_architecture(trainer, check_cancelled)
        check_cancelled()
        network, error_quartiles = trainer.train(architecture)

        factors = trainer.weather_factors
        months = series.calendar["month"].to_numpy()[factors.index]
        input_count = len(network.layers[0]) - 1
        diagnostics = CurveDiagnostics(
            name=series.name,
            factors=list(factors.columns),
            correlations=compute_seasonal_correlations(factors, months),
            loadings=trainer.weather_index.loadings.tolist(),
            explained_variance_ratio=trainer.weather_index.explained_variance_ratio.tolist(),
            component_count=trainer.weather_index.component_count,
            search_mape_pct=search_history,
            layer_sizes=[input_count, *(layer.shape[1] for layer in network.layers)],
            error_quartiles_pct=error_quartiles,
        )
        return {ALL_WEATHER: network}, diagnostics


class UntunedSpikingEstimator(SpikingNetworkEstimator):
    """The paper's comparison method: a fixed architecture, without the genetic search."""

    label = LazyText("Untuned spiking network")
    comparison_methods = ()

    @staticmethod
    def select_architecture(
        trainer: SpikingNetworkTrainer, check_cancelled: Callable[[], None]
    ) -> tuple[Architecture, list[float]]:
        return Architecture(block_count=4, output_count=24, depth=1, width=24), []
