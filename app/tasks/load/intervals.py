"""80% prediction intervals, calibrated on held-out residuals.

The absolute residual is modeled as log-linear in the lead, the day type, the weather and the
series' recent volatility. With a short history, the weights stay near those of a typical series.
"""

from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import Field

from app.core.schema import Schema
from app.core.types import FloatArray, IntArray
from app.modeling.estimator import Dataset
from app.tasks.load.batch import DayHorizons, LoadBatch
from app.tasks.load.series_stack import SeriesStack
from app.timeseries.day_arrays import DAY_MINUTES, compute_trailing_mean, forward_fill

COVERAGE = 0.8
PRIOR_WEIGHTS = {
    "constant": -0.9,
    "lead": 0.2,
    "restless": 0.7,  # four-week volatility
    "restless lately": 0.1,  # five-day volatility, relative to four weeks
    "move": 0.1,  # forecast change from the origin day
    "level": 0.3,
    "break": 0.3,
    "after a break": 0.15,
    "spring festival": 0.4,
    "off": 0.0,
    "hot": 0.1,
    "cold": 0.05,
    "morning": -0.2,  # observed part of the current day
    "soon": -0.6,  # proximity to the last reading
    "young": 1.0,  # shortness of the history
}
"""Model cards store these keys, so they must not be renamed."""
PRIOR_STRENGTH_DAYS = 10
PRIOR_QUANTILE = 1.6
"""The `COVERAGE` quantile of a Laplace residual's magnitude, in mean absolute residuals."""
DEGREES_OF_FREEDOM = 4


def _compute_volatility(
    stack: SeriesStack, origin: IntArray, slots: IntArray, window_days: int
) -> FloatArray:
    """Return the trailing mean absolute change in MW at each point, of shape (points, series).

    It is the smaller of the changes at lags 1 and 7, averaged with its mean over the day's slots.
    """
    # A slot with an empty window takes an earlier value, at most from the day of its last reading.
    has_reading: NDArray[np.bool_] = ~np.isnan(stack.values[origin.min() :: -1])
    start = max(int(origin.min() - has_reading.argmax(axis=0).max()) + 1 - window_days, 0)
    days: IntArray = np.arange(start, len(stack.values))

    def compute_mean_change(lag: int) -> FloatArray:
        lagged_days = (days - lag).clip(min=0)
        changes: FloatArray = stack.values[start:] - stack.filled[lagged_days]
        return compute_trailing_mean(np.abs(changes), window_days)

    daily = compute_mean_change(1)
    weekly = compute_mean_change(7)
    weekly[days < 7] = np.nan
    by_slot: FloatArray = np.nan_to_num(forward_fill(np.fmin(daily, weekly)))
    rows: IntArray = origin - start
    return np.asarray((by_slot[rows, :, slots] + by_slot.mean(axis=-1)[rows]) / 2)


def _build_stack_features(
    stack: SeriesStack, horizons: DayHorizons, slots: IntArray, predictions: FloatArray
) -> list[FloatArray]:
    """Return the features of `PRIOR_WEIGHTS`, each of shape (points, series) or (points, 1)."""
    origin = horizons.origin
    target = horizons.target
    calendar = stack.calendar
    scale: FloatArray = stack.scale_mw[origin]
    if "tmean_c" in stack.weather.columns:
        temperature = stack.weather["tmean_c"][target]
    else:
        temperature = np.full(len(horizons), 18.0)
    in_break = calendar["break_days"].to_numpy() > 0
    festival_distance = np.abs(calendar["from_spring_festival"].to_numpy() - 2)
    slot_minutes = (slots + 0.5) * stack.step_minutes
    hours_ahead = (horizons.lead - 1) * 24 + (slot_minutes - horizons.known_minutes) / 60
    volatility: FloatArray = _compute_volatility(stack, origin, slots, 28) / scale + 0.003
    recent_volatility: FloatArray = _compute_volatility(stack, origin, slots, 5) / scale + 0.003
    relative_change: FloatArray = np.abs(predictions - stack.filled[origin, :, slots]) / scale
    earlier_day_counts = [series.earlier_day_count for series in stack.series]
    day_counts: IntArray = np.cumsum(stack.is_valid, axis=0) + earlier_day_counts
    columns = {
        "constant": np.ones(len(horizons)),
        "lead": np.log(target[:, None] - stack.last_valid_index[origin]),
        "restless": np.log(volatility),
        "restless lately": np.log(recent_volatility / volatility),
        "move": np.log(0.3 + relative_change / volatility),
        "level": np.log(0.5 + np.abs(predictions) / scale / 2),
        "break": in_break[target],
        "after a break": in_break[origin],
        "spring festival": np.interp(festival_distance[target], (6, 14), (1, 0)),
        "off": calendar["off"].to_numpy()[target],
        "hot": np.maximum(temperature - 21, 0) / 5,
        "cold": np.maximum(14 - temperature, 0).clip(max=10) / 5,
        "morning": horizons.known_minutes / DAY_MINUTES / horizons.lead * 4,
        "soon": np.exp(-np.maximum(hours_ahead, 0) / 5),
        "young": day_counts[origin] ** -0.5,
    }
    return [columns[name].reshape(len(horizons), -1) for name in PRIOR_WEIGHTS]


def _build_features(batch: LoadBatch, predictions: FloatArray) -> FloatArray:
    features = np.empty((len(batch), len(PRIOR_WEIGHTS)), order="F")
    for stack, rows, horizons, slots in batch.iter_stacks():
        columns = _build_stack_features(stack, horizons, slots, predictions[rows])
        for column, values in zip(features.T, columns, strict=True):
            column[rows] = values
    return features


class IntervalModel(Schema):
    """Stored as `ModelCard.calibration`. A missing or renamed field silently takes the prior."""

    weights: dict[str, float] = PRIOR_WEIGHTS
    quantile: float = PRIOR_QUANTILE
    """The half-width, as a multiple of the predicted absolute residual."""
    negative_series: list[str] = Field(default_factory=list)
    """The series with a valid negative value in the training data, which have no lower bound."""

    @classmethod
    def fit(cls, dataset: Dataset[LoadBatch], predictions: FloatArray) -> Self:
        """Fit to held-out `predictions` in MW, which are NaN for rows that were not held out."""
        all_series = dataset.features.series.values()
        negative_series = [series.name for series in all_series if (series.values < 0).any()]
        is_held_out = ~np.isnan(predictions)
        if not is_held_out.any():
            return cls(negative_series=negative_series)
        dataset = dataset[is_held_out]
        predictions = predictions[is_held_out]
        features = _build_features(dataset.features, predictions)
        scale = dataset.rows["scale_mw"].to_numpy()
        residuals = (np.abs(dataset.target - predictions) / scale).clip(1e-4, 2)

        # Residuals of one day are correlated across slots and series, so the sample size is days.
        prior_strength = PRIOR_STRENGTH_DAYS / dataset.rows["time"].dt.normalize().nunique()
        penalties = np.full(len(PRIOR_WEIGHTS), prior_strength)
        penalties[0] = prior_strength / 5
        # Center every feature except the constant, whose weight absorbs the offset.
        means = features.mean(axis=0)
        means[0] = 0
        centered = features - means
        prior = np.array(list(PRIOR_WEIGHTS.values()))
        prior[0] += prior @ means

        def compute_loss_and_gradient(weights: FloatArray) -> tuple[float, FloatArray]:
            log_scale = centered @ weights
            deviation = weights - prior
            ratios = residuals * np.exp(-log_scale)
            loss = float(np.mean(ratios + log_scale) + penalties @ deviation**2 / 2)
            return loss, centered.T @ (1 - ratios) / len(residuals) + penalties * deviation

        weights = scipy.optimize.minimize(
            compute_loss_and_gradient, prior, jac=True, method="L-BFGS-B"
        ).x
        empirical_quantile = np.quantile(residuals * np.exp(-centered @ weights), COVERAGE)
        weights[0] -= weights @ means
        return cls(
            weights=dict(zip(PRIOR_WEIGHTS, weights, strict=True)),
            quantile=(empirical_quantile + prior_strength * PRIOR_QUANTILE) / (1 + prior_strength),
            negative_series=negative_series,
        )

    def predict_interval(self, dataset: Dataset[LoadBatch], predictions: FloatArray) -> FloatArray:
        """Return the half-width in MW of the symmetric interval around each of `predictions`."""
        weights = [self.weights[name] for name in PRIOR_WEIGHTS]
        relative_residuals = np.exp(_build_features(dataset.features, predictions) @ weights)
        return np.asarray(self.quantile * relative_residuals * dataset.rows["scale_mw"].to_numpy())


def compute_exceedance_probability(
    limit: FloatArray, predictions: FloatArray, half_width: FloatArray
) -> FloatArray:
    """Return P(load > `limit`). Residuals are heavy-tailed, so this uses Student's t."""
    distance = (predictions - limit) / np.maximum(half_width, 1e-9)
    critical_value = scipy.special.stdtrit(DEGREES_OF_FREEDOM, (1 + COVERAGE) / 2)
    return np.asarray(scipy.special.stdtr(DEGREES_OF_FREEDOM, distance * critical_value))
