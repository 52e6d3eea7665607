"""The three stages of training on one series. Each fits the residuals of the previous stage."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.core.types import Float32Array, FloatArray, IntArray
from app.tasks.load.batch import DayHorizons
from app.tasks.load.methods.ridge_boost.components import (
    INTRADAY_HOURS,
    ForecastComponents,
    build_intraday_features,
)
from app.tasks.load.methods.ridge_boost.design_matrix import build_design_matrix
from app.tasks.load.methods.ridge_boost.residual_features import ResidualHistory
from app.tasks.load.methods.ridge_boost.ridge import NormalEquations
from app.tasks.load.methods.ridge_boost.scaling import ScaledStack
from app.tasks.load.series import MAX_LEAD_DAYS
from app.timeseries.filters import accumulate_with_decay

LEVEL_DECAY = 0.75
"""Effects are fitted to deviations from an exponential moving average with this decay, so that a
drifting level cannot bias them."""
HALF_LIFE_DAYS = 700
PRIOR_RESIDUAL = 0.06
PRIOR_RESIDUAL_DAYS = 60
WARM_UP_DAYS = 3
PEAK_EXCESS_DAYS = 365
PEAK_EXCESS_PRIOR_DAYS = 30
MAX_PEAK_EXCESS = 0.04
# A penalty shrinks the pooled coefficients toward zero. A shrinkage shrinks the coefficients of
# one series toward the pooled ones.
EFFECT_PENALTY = 3.0
EFFECT_SHRINKAGE = 10.0
AUTOREGRESSIVE_PENALTY = 0.01
AUTOREGRESSIVE_SHRINKAGE = 0.5
INTRADAY_PENALTY = 0.02


def _compute_recency_weight(day_indices: IntArray, last_index: int) -> FloatArray:
    return np.asarray(0.5 ** ((last_index - day_indices) / HALF_LIFE_DAYS))


def _group_by_lead(values: FloatArray) -> FloatArray:
    """Reshape (leads * origins, ...) to (leads, origins, ...)."""
    return values.reshape(MAX_LEAD_DAYS, -1, *values.shape[1:])


@dataclass(frozen=True)
class EffectStage:
    """Stage 1: regresses the load on calendar and weather terms."""

    scaled: ScaledStack
    """Holds one series."""
    weather_columns: list[str]

    @cached_property
    def _design(self) -> tuple[list[str], FloatArray]:
        return build_design_matrix(self.scaled.stack, self.weather_columns)

    @cached_property
    def equations(self) -> NormalEquations:
        (series,) = self.scaled.stack.series
        _, design = self._design
        rows = np.flatnonzero(series.is_valid)
        samples = np.hstack([design[rows], self.scaled.values[rows, 0]])
        differences = np.diff(samples, axis=0, prepend=samples[:1])
        detrended = accumulate_with_decay(differences, LEVEL_DECAY)
        # The first day, and a day that follows a long gap, have no level to deviate from.
        has_level = np.diff(rows, prepend=-99) < 7
        weight = _compute_recency_weight(rows, series.last_index) * has_level
        if series.weather.has_temperature.any():
            weight *= np.where(series.weather.has_temperature[rows], 1, 0.1)
        x, y = np.hsplit(detrended, [design.shape[1]])
        # Inverse-variance weighting: a noisy series adds less to the pool and is shrunk more.
        coefficients = NormalEquations.from_samples(x, y, weight).solve(EFFECT_PENALTY)
        residual_sum = np.abs(y - x @ coefficients).mean(axis=1).sum()
        prior_sum = PRIOR_RESIDUAL * PRIOR_RESIDUAL_DAYS
        noise = (residual_sum + prior_sum) / (len(y) + PRIOR_RESIDUAL_DAYS)
        return NormalEquations.from_huber_samples(
            x, y, weight * (PRIOR_RESIDUAL / noise) ** 2, EFFECT_PENALTY
        )

    def build_next_stage(self, pooled_coefficients: FloatArray) -> AutoregressiveStage:
        coefficients = self.equations.solve(EFFECT_SHRINKAGE, pooled_coefficients)
        groups, design = self._design
        history = ResidualHistory.from_coefficients(self.scaled, groups, design, coefficients[None])
        return AutoregressiveStage(history, coefficients)


@dataclass(frozen=True)
class AutoregressiveStage:
    """Stage 2: regresses stage 1's residuals on their recent values, for each lead and hour."""

    history: ResidualHistory
    effect_coefficients: FloatArray

    @cached_property
    def horizons(self) -> DayHorizons:
        """Every lead from every valid origin, sorted by lead."""
        (series,) = self.history.scaled.stack.series
        origins = np.flatnonzero(series.is_valid[: series.last_index])[WARM_UP_DAYS:]
        lead, origin = np.meshgrid(np.arange(1, MAX_LEAD_DAYS + 1), origins, indexing="ij")
        return DayHorizons(origin.ravel(), lead.ravel(), np.zeros_like(lead.ravel()))

    @cached_property
    def sample_weight(self) -> FloatArray:
        (series,) = self.history.scaled.stack.series
        recency = _compute_recency_weight(self.horizons.origin, series.last_index)
        return recency * series.is_valid[self.horizons.target]

    @cached_property
    def _components(self) -> ForecastComponents:
        return ForecastComponents.from_history(self.history, self.horizons)

    def _compute_residuals(self, components: ForecastComponents) -> FloatArray:
        targets: FloatArray = self.history.scaled.values[self.horizons.target]
        return np.nan_to_num((targets - components.total)[:, 0])

    @cached_property
    def equations(self) -> NormalEquations:
        residuals = self._compute_residuals(self._components)
        x = _group_by_lead(self._components.features[:, 0]).swapaxes(1, 2)
        y = _group_by_lead(residuals[..., None]).swapaxes(1, 2)
        weight = _group_by_lead(self.sample_weight)[:, None]
        return NormalEquations.from_huber_samples(x, y, weight, AUTOREGRESSIVE_PENALTY)

    def solve(self, pooled_coefficients: FloatArray) -> FloatArray:
        """Return this series' coefficients, of shape (leads, hours, features)."""
        return self.equations.solve(AUTOREGRESSIVE_SHRINKAGE, pooled_coefficients)[..., 0]

    def estimate_peak_excess(self, coefficients: FloatArray) -> float:
        """Return the median excess of a day's scaled peak over the maximum of its forecast curve.

        A forecast curve is smoother than the load, so its maximum is too low. `coefficients` is a
        result of `solve`.
        """
        scaled = self.history.scaled
        rows = np.flatnonzero((self.horizons.lead == 1) & (self.sample_weight > 0))
        if scaled.stack.slot_count == 1 or not len(rows):
            return 0.0
        horizons = self.horizons[rows[-PEAK_EXCESS_DAYS:]]
        components = ForecastComponents.from_history(self.history, horizons)
        curves = scaled.to_slots(components.with_autoregression(coefficients[None]).total, horizons)
        peaks: FloatArray = np.nanmax(scaled.transform(scaled.stack.values[horizons.target]), -1)
        excess = float(np.median(peaks - curves.max(axis=-1)))
        weight = len(horizons) / (len(horizons) + PEAK_EXCESS_PRIOR_DAYS)
        return min(max(weight * excess, 0), MAX_PEAK_EXCESS)

    def build_next_stage(self, pooled_coefficients: FloatArray) -> ResidualStage:
        components = self._components.with_autoregression(self.solve(pooled_coefficients)[None])
        return ResidualStage(components, self._compute_residuals(components), self.sample_weight)


@dataclass(frozen=True)
class ResidualStage:
    """Stage 3: the linear model's residuals, as targets for the trees and the intraday model."""

    components: ForecastComponents
    residuals: FloatArray
    sample_weight: FloatArray

    def sample_tree_rows(
        self, max_row_count: int, weather_columns: list[str]
    ) -> tuple[Float32Array, FloatArray]:
        """Return the tree inputs and targets of a random sample of (horizon, hour) pairs."""
        usable_rows = np.flatnonzero(self.sample_weight)
        hour_count = self.residuals.shape[1]
        rng = np.random.default_rng(len(usable_rows))
        points = rng.permutation(len(usable_rows) * hour_count)[:max_row_count]
        rows = usable_rows[points // hour_count]
        hours = points % hour_count
        _, inputs = self.components.build_tree_inputs(rows, hours, weather_columns)
        return inputs[:, 0], self.residuals[rows, hours]

    def build_intraday_equations(self) -> NormalEquations:
        """Return one least-squares problem for each of `INTRADAY_HOURS` and each lead."""
        scaled = self.components.history.scaled
        horizons = self.components.horizons
        today = horizons[horizons.lead == 1]
        expected = _group_by_lead(self.components.total)[0]
        features = []
        for hour_count in INTRADAY_HOURS:
            partial_days = replace(today, known_minutes=today.known_minutes + 60 * hour_count)
            features.append(build_intraday_features(scaled, partial_days, expected)[:, 0])
        return NormalEquations.from_huber_samples(
            np.stack(features)[:, None],
            _group_by_lead(self.residuals),
            _group_by_lead(self.sample_weight),
            INTRADAY_PENALTY,
        )
