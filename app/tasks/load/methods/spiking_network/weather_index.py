"""The composite weather index: the leading principal components of the weather factors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from app.core.types import FloatArray, IntArray
from app.modeling.diagnostics import to_columns

MIN_EXPLAINED_VARIANCE = 0.85
MIN_COMPONENT_COUNT = 3
SEASONS = ("dec_feb", "mar_may", "jun_aug", "sep_nov")
MIN_SEASON_DAYS = 10

type CorrelationMatrix = dict[str, list[float | None]]
"""One column per factor. A correlation with a constant factor is None."""


def compute_seasonal_correlations(
    factors: pd.DataFrame, months: IntArray
) -> dict[str, CorrelationMatrix]:
    """Return the Pearson correlations of `factors` in each season that has `MIN_SEASON_DAYS`."""
    correlations = {}
    for index, season in enumerate(SEASONS):
        season_factors = factors[months % 12 // 3 == index]
        if len(season_factors) >= MIN_SEASON_DAYS:
            correlations[season] = to_columns(season_factors.corr())
    return correlations


@dataclass(frozen=True)
class WeatherIndex:
    """A principal component analysis of standardized weather factors."""

    standard_deviations: FloatArray
    loadings: FloatArray
    """Shape (factors, components), in order of decreasing variance."""
    explained_variance_ratio: FloatArray

    @classmethod
    def fit(cls, factors: FloatArray) -> Self:
        """Fit to `factors` of shape (days, factors), in which no column is constant."""
        standard_deviations = factors.std(axis=0)
        standardized = (factors - factors.mean(axis=0)) / standard_deviations
        variances, vectors = np.linalg.eigh(standardized.T @ standardized / len(factors))
        # An eigenvector's sign is arbitrary, so make its sum non-negative.
        vectors[:, vectors.sum(axis=0) < 0] *= -1
        return cls(standard_deviations, vectors[:, ::-1], variances[::-1] / variances.sum())

    @property
    def component_count(self) -> int:
        """The number of components in the index."""
        ratios = self.explained_variance_ratio
        required_count = int(np.searchsorted(ratios.cumsum(), MIN_EXPLAINED_VARIANCE)) + 1
        rank = int((ratios > 1e-6).sum())
        return min(max(required_count, MIN_COMPONENT_COUNT), rank)

    @property
    def projection(self) -> FloatArray:
        """The matrix that maps centered factors to the index."""
        return self.loadings[:, : self.component_count] / self.standard_deviations[:, None]
