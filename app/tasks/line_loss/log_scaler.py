"""Standardization of features on a log-like scale, with imputation of missing values."""

from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field

from app.core.schema import Schema
from app.core.types import FloatArray

MAX_Z_SCORE = 5
"""Standardized values are clipped to this, so that a typo cannot make a power law overflow."""
CORRELATION_SHRINKAGE = 0.05


class LogScaler(Schema):
    """Standardizes `asinh(value / linear_width)` for each feature. Stored as `logs.json`."""

    feature_names: Annotated[list[str], Field(alias="names")]
    linear_widths: Annotated[list[float], Field(alias="bends")]
    """The transform is linear below this value and logarithmic well above it, so zero is valid."""
    means: list[float]
    scales: Annotated[list[float], Field(alias="spreads")]
    """Standard deviations, with 1 for a constant feature."""
    correlations: list[list[float]]

    @classmethod
    def fit(cls, features: pd.DataFrame) -> Self:
        linear_widths = (features.abs().replace(0, np.nan).median() / 20).fillna(1)
        logs = pd.DataFrame(np.arcsinh(features / linear_widths))
        z_scores = ((logs - logs.mean()) / logs.std()).fillna(0).to_numpy()
        return cls(
            feature_names=list(features.columns),
            linear_widths=linear_widths.tolist(),
            means=logs.mean().fillna(0).tolist(),
            scales=logs.std().where(lambda scale: scale > 1e-9, 1).tolist(),
            correlations=(z_scores.T @ z_scores / len(z_scores)).tolist(),
        )

    def transform(self, features: pd.DataFrame) -> FloatArray:
        """Return z-scores, with each NaN imputed by regression on the row's other features."""
        logs = np.arcsinh(features[self.feature_names].to_numpy(np.float64) / self.linear_widths)
        z_scores = np.clip((logs - self.means) / self.scales, -MAX_Z_SCORE, MAX_Z_SCORE)
        is_nan = np.isnan(z_scores)
        incomplete_rows = np.flatnonzero(is_nan.any(axis=1))
        feature_count = len(self.feature_names)
        covariance = np.array(self.correlations) + CORRELATION_SHRINKAGE * np.eye(feature_count)
        # Rows that miss the same features share one regression.
        patterns = pd.DataFrame(is_nan[incomplete_rows]).groupby(list(range(feature_count)))
        for positions in patterns.indices.values():
            rows = incomplete_rows[positions]
            missing = is_nan[rows[0]]
            observed = ~missing
            coefficients = np.linalg.solve(
                covariance[observed][:, observed], covariance[observed][:, missing]
            )
            z_scores[np.ix_(rows, missing)] = z_scores[np.ix_(rows, observed)] @ coefficients
        return np.asarray(z_scores)
