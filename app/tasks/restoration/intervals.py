"""80% prediction intervals of customers out, by quantile regression on held-out storms.

Each bound is the forecast times a factor. The log of the factor is linear in terms that grow with
the lead time, with the distance from the area's peak, and with the part of that peak that has yet
to be counted. Errors are shared across a storm, so the terms have one coefficient for the storm's
total, and another that applies increasingly to smaller areas.
"""

from typing import Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from app.core.schema import Schema
from app.core.types import FloatArray
from app.modeling.estimator import Dataset

MIN_STORM_COUNT = 3
TAIL_PROBABILITY = 0.1
MAX_DECAY = 5
MAX_HIGH_DECAY_WEIGHT = 0.75
"""The upper bound falls at least a quarter as fast as the forecast. Above 1, it would rise."""
MAX_SMALLNESS = 3
MIN_CALIBRATION_SHARE = 5e-4
"""A forecast under this fraction of its storm's peak is mostly background, and is not fitted."""
PRIOR_WEIGHT = 1e-3
DEFAULT_LOW = (0.2, 0.5, 0.9, 0.2, 0.3, 0.5)
DEFAULT_HIGH = (0.2, 0.4, 0.9, 0.1, 0.1, 0.2)

type Array = NDArray[np.floating]


def _list_terms(
    forecast: Array, lead_h: Array, peak: Array, out_now: Array, storm_peak: Array | float
) -> list[Array]:
    """Return the six terms, broadcast over the arguments. Peaks are those of the forecast."""
    peak = peak + 1e-6
    decay = np.minimum(-np.log(np.minimum(forecast / peak, 1) + 1e-6), MAX_DECAY)
    uncounted = np.maximum(1 - out_now / peak, 0)
    smallness = np.clip(np.log10(storm_peak / peak + 1e-6), 0, MAX_SMALLNESS)
    terms = [1 - np.exp(-lead_h / 24), np.maximum(decay, 0), uncounted]
    return [*terms, *(term * smallness for term in terms)]


class IntervalModel(Schema):
    """The `calibration` of a restoration model's card: non-negative coefficients of the terms."""

    low: tuple[float, ...] = DEFAULT_LOW
    high: tuple[float, ...] = DEFAULT_HIGH
    storm_count: int = 0
    """The held-out storms that the coefficients are fitted to, or 0 for the defaults."""

    @classmethod
    def fit(cls, dataset: Dataset, held_out: FloatArray) -> Self:
        if np.isnan(held_out).all():
            return cls()
        points = dataset.rows.assign(
            forecast=held_out,
            actual=dataset.target,
            lead_h=dataset.features["lead_h"].to_numpy(),
            out_now=dataset.features["out_now"].fillna(0).to_numpy(),
        ).dropna(subset=["forecast", "lead_h"])
        storm_count = points["subject"].nunique()
        if storm_count < MIN_STORM_COUNT:
            return cls()
        areas = _collect_areas(points)
        columns = ("forecast", "lead_h", "peak", "out_now", "storm_peak")
        terms = np.column_stack(_list_terms(*(areas[name].to_numpy() for name in columns)))
        residuals = np.log((areas["actual"] + 1) / (areas["forecast"] + 1)).to_numpy()
        weights = areas["weight"].to_numpy()
        # Student's t accounts for estimating the spread from few storms.
        quantile = 1 - TAIL_PROBABILITY
        inflation = scipy.special.stdtrit(storm_count, quantile) / scipy.special.ndtri(quantile)
        return cls(
            low=_fit_quantile(terms, -inflation * residuals, weights, DEFAULT_LOW),
            high=_fit_quantile(terms, inflation * residuals, weights, DEFAULT_HIGH),
            storm_count=storm_count,
        )

    def predict_bounds(
        self, forecast: Array, lead_h: Array, out_now: Array, storm_peak: float
    ) -> tuple[Array, Array]:
        """Return `(low, high)` for `forecast`, of shape (areas, times)."""
        peak = np.maximum(forecast.max(axis=1), out_now)[:, None]
        terms = _list_terms(forecast, lead_h, peak, out_now[:, None], storm_peak)
        below = sum(weight * term for weight, term in zip(self.low, terms, strict=True))
        above = sum(weight * term for weight, term in zip(self.high, terms, strict=True))
        decay_excess = (self.high[1] - MAX_HIGH_DECAY_WEIGHT) * terms[1] + self.high[4] * terms[4]
        above -= decay_excess.clip(min=0)
        return forecast * np.exp(-below), forecast * np.exp(above)


def _collect_areas(points: pd.DataFrame) -> pd.DataFrame:
    """Return one row per time of each sampled patch and of each total, with equal total weights."""
    values = ["forecast", "actual", "out_now"]
    labels = {"subject": "first", "case_id": "first", "lead_h": "first", "sample_weight": "first"}
    patches = points.groupby("patch_id").agg(
        {**dict.fromkeys(values, "sum"), **labels, "area_id": "first"}
    )
    weighted = points.assign(**{name: points[name] * points["sample_weight"] for name in values})
    totals = weighted.groupby("total_id").agg({**dict.fromkeys(values, "sum"), **labels})
    totals = totals.assign(area_id=totals["case_id"], sample_weight=1.0)
    storm_peaks = totals.groupby("case_id")[["forecast", "out_now"]].max().max(axis=1)
    count_peaks = totals.groupby("subject")["actual"].max()
    tables = []
    for table in (patches, totals):
        peaks = table.groupby("area_id")["forecast"].transform("max")
        table = table.assign(
            peak=np.maximum(peaks, table["out_now"]), storm_peak=table["case_id"].map(storm_peaks)
        )
        table = table[table["forecast"] > MIN_CALIBRATION_SHARE * table["storm_peak"]]
        # A small storm's counts are mostly background, whose relative errors are large.
        weights = table["sample_weight"] * np.sqrt(table["subject"].map(count_peaks))
        tables.append(table.assign(weight=weights / weights.sum()))
    return pd.concat(tables)


def _fit_quantile(
    terms: FloatArray, residuals: FloatArray, weights: FloatArray, defaults: tuple[float, ...]
) -> tuple[float, ...]:
    """Fit the upper quantile of `residuals` by the pinball loss, smoothed for the optimizer."""

    def compute_loss_and_gradient(coefficients: FloatArray) -> tuple[float, FloatArray]:
        excess = residuals - terms @ coefficients
        deviations = coefficients - defaults
        loss = weights @ (np.logaddexp(0, 20 * excess) / 20 - TAIL_PROBABILITY * excess)
        slopes = weights * (scipy.special.expit(20 * excess) - TAIL_PROBABILITY)
        penalty = PRIOR_WEIGHT * deviations @ deviations
        return float(loss + penalty), 2 * PRIOR_WEIGHT * deviations - slopes @ terms

    result = scipy.optimize.minimize(
        compute_loss_and_gradient, np.array(defaults), jac=True, bounds=[(0, None)] * len(defaults)
    )
    return tuple(result.x.tolist())
