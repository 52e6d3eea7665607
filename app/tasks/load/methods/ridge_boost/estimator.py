"""The default estimator: ridge regressions on calendar, weather and recent load, plus XGBoost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
import xgboost
from pydantic import Field

from app.core.schema import Schema
from app.core.types import FloatArray, IntArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.modeling.explanation import Explanation
from app.modeling.serialization import from_npz, to_npz
from app.modeling.trees import TreeEnsemble
from app.tasks.load.batch import DayEstimator, DayHorizons, LoadBatch
from app.tasks.load.feature_groups import MORNING, RECENT
from app.tasks.load.methods.ridge_boost.components import (
    INTRADAY_HOURS,
    ForecastComponents,
    build_intraday_features,
)
from app.tasks.load.methods.ridge_boost.design_matrix import DESIGN_VERSION, build_design_matrix
from app.tasks.load.methods.ridge_boost.residual_features import ResidualHistory
from app.tasks.load.methods.ridge_boost.ridge import NormalEquations
from app.tasks.load.methods.ridge_boost.scaling import AsinhTransform, ScaledStack
from app.tasks.load.methods.ridge_boost.training_stages import (
    AUTOREGRESSIVE_PENALTY,
    EFFECT_PENALTY,
    INTRADAY_PENALTY,
    AutoregressiveStage,
    EffectStage,
)
from app.tasks.load.series import LoadSeries, select_live_series
from app.tasks.load.series_stack import SeriesStack

TREE_COUNT = 80
MAX_TREE_ROWS = 50_000
BIN_COUNT = 64
XGBOOST_PARAMETERS = {
    "objective": "reg:pseudohubererror",
    "huber_slope": 0.03,
    "base_score": 0,
    "eta": 0.06,
    "max_depth": 6,
    "min_child_weight": 100,
    "colsample_bynode": 0.4,
    "max_bin": BIN_COUNT,
}
# The maximum numbers of series from which the pooled coefficients and the trees are fitted.
MAX_POOLED_CURVE_SERIES = 12
MAX_POOLED_PEAK_SERIES = 60
PEAK_WIDTH = 0.01
"""A slot this far below the day's maximum, on the model's scale, gets 1/e of the peak's excess."""


class ModelConfig(Schema):
    """The contents of `layout.json`."""

    weather_columns: Annotated[list[str], Field(alias="weather")]
    links: dict[str, AsinhTransform]
    """By series name, in the order of the coefficient arrays."""
    design_version: int = 1
    peak_excesses: dict[str, float] = Field(default_factory=dict)
    """By series name, the result of `AutoregressiveStage.estimate_peak_excess`."""


def _fit_corrections(
    stages: list[AutoregressiveStage], pooled_coefficients: FloatArray, weather_columns: list[str]
) -> tuple[TreeEnsemble, FloatArray]:
    """Fit the trees and the intraday coefficients to the residuals of the pooled series."""
    tree_inputs = []
    tree_targets = []
    intraday_systems = []
    for stage in stages:
        residual_stage = stage.build_next_stage(pooled_coefficients)
        inputs, targets = residual_stage.sample_tree_rows(
            MAX_TREE_ROWS // len(stages), weather_columns
        )
        tree_inputs.append(inputs)
        tree_targets.append(targets)
        if stage.history.scaled.stack.readings:
            intraday_systems.append(residual_stage.build_intraday_equations())
    matrix = xgboost.QuantileDMatrix(
        np.concatenate(tree_inputs), np.concatenate(tree_targets), max_bin=BIN_COUNT
    )
    trees = TreeEnsemble.from_booster(xgboost.train(XGBOOST_PARAMETERS, matrix, TREE_COUNT))
    if not intraday_systems:
        return trees, np.zeros(0)
    return trees, NormalEquations.combine(intraday_systems).solve(INTRADAY_PENALTY)


@dataclass(frozen=True)
class RidgeBoostEstimator(DayEstimator):
    """Per-series linear models, with trees and an intraday correction shared by all series.

    The last entry on a series axis holds the pooled coefficients, for series unseen in training.
    """

    label = LazyText("Galegrid: ridge regressions and boosted trees")
    baseline_label = LazyText("The last week's mean")

    config: ModelConfig
    trees: TreeEnsemble
    effect_coefficients: FloatArray
    """Shape (series + 1, terms, hours)."""
    autoregressive_coefficients: FloatArray
    """Shape (series + 1, leads, hours, features)."""
    intraday_coefficients: FloatArray
    """Shape (INTRADAY_HOURS, leads, features, hours). Empty if no series had readings."""

    @classmethod
    def fit(cls, dataset: Dataset[LoadBatch]) -> Self:
        all_series = list(dataset.features.series.values())
        weather_columns = sorted({name for series in all_series for name in series.weather.columns})
        links = {series.name: AsinhTransform.fit(series.values) for series in all_series}

        def build_effect_stage(series: LoadSeries) -> EffectStage:
            scaled = ScaledStack(SeriesStack.from_series([series]), [links[series.name]])
            return EffectStage(scaled, weather_columns)

        is_peak_task = all_series[0].slot_count == 1
        max_pool_size = MAX_POOLED_PEAK_SERIES if is_peak_task else MAX_POOLED_CURVE_SERIES
        live_series = select_live_series(all_series)
        pool = live_series[:: math.ceil(len(live_series) / max_pool_size)]
        effect_stages = {series.name: build_effect_stage(series) for series in pool}
        pooled_effects = NormalEquations.combine(
            [stage.equations for stage in effect_stages.values()]
        ).solve(EFFECT_PENALTY)
        pool_stages = {
            name: stage.build_next_stage(pooled_effects) for name, stage in effect_stages.items()
        }
        pooled_autoregression = NormalEquations.combine(
            [stage.equations for stage in pool_stages.values()]
        ).solve(AUTOREGRESSIVE_PENALTY)

        effects = []
        autoregressions = []
        peak_excesses = {}
        for index, series in enumerate(all_series):
            if index % 100 == 99:
                dataset.progress(index / len(all_series))
            stage = pool_stages.get(series.name)
            if stage is None:
                stage = build_effect_stage(series).build_next_stage(pooled_effects)
            effects.append(stage.effect_coefficients)
            autoregressions.append(stage.solve(pooled_autoregression))
            peak_excesses[series.name] = stage.estimate_peak_excess(autoregressions[-1])

        trees, intraday_coefficients = _fit_corrections(
            list(pool_stages.values()), pooled_autoregression, weather_columns
        )
        return cls(
            ModelConfig(
                weather_columns=weather_columns,
                links=links,
                design_version=DESIGN_VERSION,
                peak_excesses=peak_excesses,
            ),
            trees,
            np.array([*effects, pooled_effects]),
            np.array([*autoregressions, pooled_autoregression[..., 0]]),
            intraday_coefficients,
        )

    @cached_property
    def _indices_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.config.links)}

    def _compute_components(self, stack: SeriesStack, horizons: DayHorizons) -> ForecastComponents:
        """Return the forecast of the linear models, including the intraday correction."""
        indices = [self._indices_by_name.get(series.name, -1) for series in stack.series]
        links = [
            self.config.links.get(series.name) or AsinhTransform.fit_first_days(series)
            for series in stack.series
        ]
        scaled = ScaledStack(stack, links)
        groups, design = build_design_matrix(
            stack, self.config.weather_columns, self.config.design_version
        )
        history = ResidualHistory.from_coefficients(
            scaled, groups, design, self.effect_coefficients[indices]
        )

        def forecast_linear(days: DayHorizons) -> ForecastComponents:
            components = ForecastComponents.from_history(history, days)
            return components.with_autoregression(self.autoregressive_coefficients[indices])

        components = forecast_linear(horizons)
        first_day_rows = np.flatnonzero(horizons.lead == 1)
        rows_by_origin = dict(zip(horizons.origin[first_day_rows], first_day_rows, strict=True))

        def forecast_first_days(days: DayHorizons) -> FloatArray:
            if rows_by_origin.keys() >= set(days.origin):
                return components.total[[rows_by_origin[origin] for origin in days.origin]]
            return forecast_linear(days).total

        correction = np.zeros_like(components.baseline)
        if self.intraday_coefficients.size and stack.readings:
            for minutes in np.unique(horizons.known_minutes[horizons.known_minutes >= 60]):
                matches = horizons.known_minutes == minutes
                selected = horizons[matches]
                today = replace(selected, lead=np.ones_like(selected.lead))
                features = build_intraday_features(scaled, today, forecast_first_days(today))
                hour_index = np.searchsorted(INTRADAY_HOURS, minutes // 60, "right") - 1
                coefficients = self.intraday_coefficients[hour_index][selected.lead - 1]
                correction[matches] = np.einsum("dsf,dfh->dsh", features, coefficients)
        return components.with_contribution(MORNING, correction)

    def forecast_days(self, series: LoadSeries, horizons: DayHorizons) -> FloatArray:
        return self.forecast_stack(SeriesStack.from_series([series]), horizons)[:, 0]

    def forecast_stack(self, stack: SeriesStack, horizons: DayHorizons) -> FloatArray:
        components = self._compute_components(stack, horizons)
        curves = self._forecast_scaled(components)
        curves += self._compute_peak_lift(stack, curves)
        return components.history.scaled.inverse_transform(curves)

    def _forecast_scaled(self, components: ForecastComponents) -> FloatArray:
        """Add the trees to `components`. The result has the shape (horizons, series, slots)."""
        linear = components.total
        day_count, series_count, hour_count = linear.shape
        rows, hours = np.indices((day_count, hour_count)).reshape(2, -1)
        groups, inputs = components.build_tree_inputs(rows, hours, self.config.weather_columns)
        corrections = self.trees.predict(inputs.reshape(-1, len(groups)))
        hourly = linear + corrections.reshape(day_count, hour_count, series_count).swapaxes(1, 2)
        return components.history.scaled.to_slots(hourly, components.horizons)

    def _compute_peak_lift(self, stack: SeriesStack, curves: FloatArray) -> FloatArray:
        """Return the addition to the scaled `curves` that makes each day's maximum its peak."""
        excesses = [[self.config.peak_excesses.get(series.name, 0)] for series in stack.series]
        distances: FloatArray = (curves - curves.max(axis=-1, keepdims=True)) / PEAK_WIDTH
        return np.asarray(np.exp(distances) * excesses)

    def explain_days(
        self, series: LoadSeries, horizons: DayHorizons, slots: IntArray
    ) -> Explanation:
        stack = SeriesStack.from_series([series])
        components = self._compute_components(stack, horizons)
        scaled = components.history.scaled
        point_count = len(horizons)
        hour_weights = scaled.interpolation_matrix[:, slots].T  # shape (points, hours)
        rows, hours = np.nonzero(hour_weights)
        groups, inputs = components.build_tree_inputs(rows, hours, self.config.weather_columns)
        expected_value, shap_values = self.trees.explain(inputs[:, 0])
        tree_terms = np.zeros((point_count, len(groups)))
        np.add.at(tree_terms, rows, shap_values * hour_weights[rows, hours, None])
        linear_terms = [
            (contribution[:, 0] * hour_weights).sum(axis=1)
            for contribution in components.contributions.values()
        ]
        profile = scaled.estimate_subhourly_profile(horizons.origin, horizons.target)
        baseline = (components.baseline[:, 0] * hour_weights).sum(axis=1)
        days, inverse = horizons.deduplicate()
        curves = self._forecast_scaled(self._compute_components(stack, days))
        peak_lift = self._compute_peak_lift(stack, curves)[inverse, 0, slots]
        return Explanation.from_grouped_features(
            baseline + profile[np.arange(point_count), 0, slots],
            np.column_stack([tree_terms, *linear_terms, expected_value + peak_lift]),
            [*groups, *components.contributions, RECENT],
        ).apply_link(lambda values: scaled.inverse_transform(values).reshape(values.shape))

    def save(self) -> dict[str, bytes]:
        return {
            "layout.json": self.config.model_dump_json().encode(),
            "trees.npz": self.trees.to_bytes(),
            "lines.npz": to_npz(
                effects=self.effect_coefficients,
                memory=self.autoregressive_coefficients,
                morning=self.intraday_coefficients,
            ),
        }

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        arrays = from_npz(files["lines.npz"])
        return cls(
            config=ModelConfig.model_validate_json(files["layout.json"]),
            trees=TreeEnsemble.from_bytes(files["trees.npz"]),
            effect_coefficients=arrays["effects"],
            autoregressive_coefficients=arrays["memory"],
            intraday_coefficients=arrays["morning"],
        )
