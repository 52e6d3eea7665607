"""A logistic curve in log wind speed, which is bounded, increasing and safe to extrapolate."""

import math
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
import scipy
from pydantic import Field

from app.core.schema import Schema
from app.core.types import Float32Array, FloatArray
from app.tasks.outage.features import ALL_WINDS, WINDS

RIDGE_PENALTY = 1e-3
# Damage grows with about the fourth power of wind speed. One storm's range of winds may be too
# narrow to show this, so the slope has a weak prior and a lower bound.
PRIOR_SLOPE = 4.0
SLOPE_PRIOR_WEIGHT = 2e-4
MIN_SLOPE = 1.0
MAX_TRAINING_ROWS = 60_000


class FragilityCurve(Schema):
    """`logit(share) = intercept + Σ weight × (log(1 + x) − center)`, over selected columns."""

    columns: list[int]
    """Indices into the feature matrix. The other lists have one entry per index."""
    centers: Annotated[list[float], Field(alias="centres")]
    lower_bounds: Annotated[list[float], Field(alias="lowest")]
    upper_bounds: Annotated[list[float], Field(alias="highest")]
    """Limits on `log(1 + x)`, which clip every feature except wind to its training range."""
    weights: list[float]
    intercept: float

    @classmethod
    def fit(
        cls, matrix: Float32Array, names: Sequence[str], columns: Sequence[int], share: FloatArray
    ) -> Self:
        """Fit to the outage rates `share`, using those of `columns` that are not all NaN.

        `names` has the feature name of every column of `matrix`.
        """
        stride = math.ceil(len(share) / MAX_TRAINING_ROWS)
        columns = [column for column in columns if not np.isnan(matrix[::stride, column]).all()]
        log_features = _to_signed_log(matrix[::stride, columns])
        share = share[::stride]
        feature_names = [names[column] for column in columns]
        is_wind = np.isin(feature_names, ALL_WINDS)
        centers = np.nanmean(log_features, axis=0)
        scales = np.where(is_wind, 1.0, np.maximum(np.nanstd(log_features, axis=0), 1e-3))
        design_matrix = np.column_stack(
            [np.ones(len(share)), np.nan_to_num((log_features - centers) / scales)]
        )

        # The first coefficient is the intercept.
        is_wind_coefficient = np.append(False, is_wind)
        ridge = np.append(1e-9, np.where(is_wind, RIDGE_PENALTY / 100, RIDGE_PENALTY))
        prior_weight = SLOPE_PRIOR_WEIGHT if is_wind.any() else 0.0

        def compute_loss_and_gradient(coefficients: FloatArray) -> tuple[float, FloatArray]:
            logit = design_matrix @ coefficients
            slope_deviation = coefficients[is_wind_coefficient].sum() - PRIOR_SLOPE
            log_loss = np.mean(np.logaddexp(0, logit) - share * logit)
            penalty = (ridge @ coefficients**2 + prior_weight * slope_deviation**2) / 2
            loss_gradient = design_matrix.T @ (scipy.special.expit(logit) - share) / len(share)
            prior_gradient = prior_weight * slope_deviation * is_wind_coefficient
            return log_loss + penalty, loss_gradient + ridge * coefficients + prior_gradient

        coefficients = scipy.optimize.minimize(
            compute_loss_and_gradient,
            np.zeros(len(is_wind_coefficient)),
            jac=True,
            bounds=_build_coefficient_bounds(feature_names),
            options={"ftol": 1e-10, "gtol": 1e-7},
        ).x
        return cls(
            columns=columns,
            centers=centers.tolist(),
            lower_bounds=np.where(is_wind, 0, np.nanmin(log_features, axis=0)).tolist(),
            upper_bounds=np.where(is_wind, 99, np.nanmax(log_features, axis=0)).tolist(),
            weights=(coefficients[1:] / scales).tolist(),
            intercept=coefficients[0],
        )

    def compute_terms(self, matrix: Float32Array) -> FloatArray:
        """Return the logit terms, of shape `(row_count, len(columns))`.

        The model is linear in the logit, so each term is its column's SHAP value.
        """
        terms = _to_signed_log(matrix[:, self.columns])
        terms.clip(self.lower_bounds, self.upper_bounds, out=terms)
        terms -= self.centers
        terms *= self.weights
        terms[np.isnan(terms)] = 0
        return terms

    def predict_logit(self, matrix: Float32Array) -> FloatArray:
        return np.asarray(self.intercept + self.compute_terms(matrix).sum(axis=1))


def _to_signed_log(values: Float32Array) -> FloatArray:
    return np.copysign(np.log1p(np.abs(values)), values).astype(np.float64)


def _build_coefficient_bounds(feature_names: Sequence[str]) -> list[tuple[float | None, None]]:
    """Return `(lower, upper)` for the intercept and each feature. Only winds are bounded."""
    min_weights = dict.fromkeys(ALL_WINDS, 0.0)
    if best_wind := next((name for name in WINDS if name in feature_names), None):
        min_weights[best_wind] = MIN_SLOPE
    return [(None, None), *((min_weights.get(name), None) for name in feature_names)]
