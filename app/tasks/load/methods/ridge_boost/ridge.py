"""Weighted ridge regression that can be pooled over series and shrunk toward a prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.core.types import FloatArray

HUBER_THRESHOLD = 1.5
"""A row is down-weighted if its residual exceeds this multiple of the median residual."""


@dataclass(frozen=True)
class NormalEquations:
    """A batch of weighted least-squares problems. Leading axes index the problems."""

    gram: FloatArray
    """X'WX."""
    moment: FloatArray
    """X'Wy."""

    @classmethod
    def from_samples(cls, x: FloatArray, y: FloatArray, sample_weight: FloatArray) -> Self:
        """Build from `x` of shape (..., rows, features) and `y` of shape (..., rows, outputs)."""
        weighted = (x * sample_weight[..., None]).swapaxes(-1, -2)
        return cls(weighted @ x, weighted @ y)

    @classmethod
    def from_huber_samples(
        cls, x: FloatArray, y: FloatArray, sample_weight: FloatArray, penalty: float
    ) -> Self:
        """Build with Huber weights, taken from the residuals of a ridge fit with `penalty`."""
        coefficients = cls.from_samples(x, y, sample_weight).solve(penalty)
        residuals = np.sqrt(np.mean((y - x @ coefficients) ** 2, axis=-1))
        threshold = HUBER_THRESHOLD * np.median(residuals, axis=-1, keepdims=True) + 1e-9
        return cls.from_samples(x, y, sample_weight * threshold / np.maximum(residuals, threshold))

    @classmethod
    def combine(cls, systems: Sequence[NormalEquations]) -> Self:
        """Pool the rows of all `systems`, which must not be empty."""
        gram = sum(system.gram for system in systems)
        moment = sum(system.moment for system in systems)
        return cls(np.asarray(gram), np.asarray(moment))

    def solve(self, penalty: float, prior: FloatArray | float = 0.0) -> FloatArray:
        """Return the coefficients, with an L2 `penalty` on their distance from `prior`."""
        coefficients = np.linalg.solve(
            self.gram + penalty * np.eye(self.gram.shape[-1]), self.moment + penalty * prior
        )
        return np.asarray(coefficients, dtype=np.float64)
