"""The model's calibration: the distribution of its validation residuals.

Other tasks report this distribution as a prediction interval. This task instead tests each
observed loss rate against it.
"""

import math
from typing import Annotated, Self

import numpy as np
import pandas as pd
import scipy
from pydantic import Field

from app.core.schema import Schema
from app.core.types import FloatArray
from app.modeling.estimator import Dataset
from app.modeling.fold_ensemble import FOLD_COLUMN

MAX_CALIBRATION_ROWS = 20_000
PRIOR_PARAMETERS = (np.log(0.3), -0.2, 0.5, 0.0, -3.0)
PARAMETER_BOUNDS = ((None, None), (-1, 0.5), (0, 3), (-0.2, 0.2), (-7, -1.5))
PRIOR_WEIGHT = 3
"""The weight of the squared distance from `PRIOR_PARAMETERS`, in rows of data."""
FAULT_SCALE_POINTS = 8
"""A fault shifts a loss rate by about this many percentage points, in either direction."""
MIN_FAULT_ODDS = 0.5
"""A fault probability of one third justifies an inspection."""
IMPOSSIBLE_RATE_PCT = -1
"""Meters read at slightly different times can give a small negative rate, but not this low."""
MIN_RESIDUAL_SCALE = 0.03
MIN_RESIDUAL_POINTS = 1.0


class ResidualMixture(Schema):
    """A mixture of ordinary residuals, roughly proportional to the loss, and of faults.

    Ordinary residuals are normal on the asinh scale. Faults are unlabeled, so the mixture is fitted
    by penalized maximum likelihood. A model card stores it as its calibration. In all methods,
    `rate` and `expected` are in percent, and `missing_fraction` is the share of NaN features.
    """

    parameters: Annotated[tuple[float, ...], Field(alias="weights")] = PRIOR_PARAMETERS
    """The log scale, its slopes in log `expected` and `missing_fraction`, the bias, and the log
    odds of a fault."""

    @classmethod
    def fit(cls, rate: FloatArray, expected: FloatArray, missing_fraction: FloatArray) -> Self:
        def compute_objective(parameters: FloatArray) -> float:
            mixture = cls(parameters=tuple(parameters))
            ordinary, fault = mixture._compute_log_densities(rate, expected, missing_fraction)
            penalty = PRIOR_WEIGHT * np.sum((parameters - PRIOR_PARAMETERS) ** 2)
            return float(penalty - np.logaddexp(ordinary, fault).sum()) / len(rate)

        result = scipy.optimize.minimize(
            compute_objective, PRIOR_PARAMETERS, method="L-BFGS-B", bounds=PARAMETER_BOUNDS
        )
        return cls(parameters=tuple(result.x))

    def compute_z_scores(
        self, rate: FloatArray, expected: FloatArray, missing_fraction: FloatArray
    ) -> FloatArray:
        """Return the residuals in standard deviations of the ordinary component."""
        bias = self.parameters[3]
        residuals = np.arcsinh(rate) - np.arcsinh(expected) - bias
        return np.asarray(residuals / self._compute_scale(expected, missing_fraction))

    def flag_faults(
        self, rate: FloatArray, expected: FloatArray, missing_fraction: FloatArray
    ) -> pd.Series[bool]:
        """Flag the rows that are likely faults and at least `MIN_RESIDUAL_POINTS` off."""
        with np.errstate(invalid="ignore"):
            ordinary, fault = self._compute_log_densities(rate, expected, missing_fraction)
        is_likely = (fault - ordinary > np.log(MIN_FAULT_ODDS)) | (rate <= IMPOSSIBLE_RATE_PCT)
        return pd.Series(is_likely & (np.abs(rate - expected) >= MIN_RESIDUAL_POINTS))

    def _compute_scale(self, expected: FloatArray, missing_fraction: FloatArray) -> FloatArray:
        intercept, loss_slope, missing_slope = self.parameters[:3]
        log_expected = np.log(np.maximum(expected, 0.2))
        log_scale = intercept + loss_slope * log_expected + missing_slope * missing_fraction
        return np.hypot(np.exp(log_scale), MIN_RESIDUAL_SCALE)

    def _compute_log_densities(
        self, rate: FloatArray, expected: FloatArray, missing_fraction: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the log densities of the ordinary and fault components, including their priors."""
        log_odds = self.parameters[4]
        scale_pct = self._compute_scale(expected, missing_fraction) * np.hypot(1, rate)
        z_scores = self.compute_z_scores(rate, expected, missing_fraction)
        ordinary = -(z_scores**2) / 2 - np.log(scale_pct * (2 * np.pi) ** 0.5)
        # Faults are Cauchy-distributed, so that even a rate of -500% is more likely a fault.
        scaled_residuals = (rate - expected) / FAULT_SCALE_POINTS
        fault = -np.log(np.pi * FAULT_SCALE_POINTS * (1 + scaled_residuals**2))
        return ordinary - np.logaddexp(0, log_odds), fault - np.logaddexp(0, -log_odds)


def compute_missing_fraction(features: pd.DataFrame) -> FloatArray:
    """Return the fraction of NaN features in each row, not counting `FOLD_COLUMN`."""
    return features.drop(columns=FOLD_COLUMN).isna().mean(axis=1).to_numpy()


def fit_calibration(dataset: Dataset, expected_pct: FloatArray) -> ResidualMixture:
    """Fit the mixture to an evenly spaced sample of the held-out predictions `expected_pct`."""
    step = math.ceil(len(expected_pct) / MAX_CALIBRATION_ROWS)
    missing_fraction = compute_missing_fraction(dataset.features)
    return ResidualMixture.fit(
        dataset.target[::step], expected_pct[::step], missing_fraction[::step]
    )
