"""Restoration curves: each segment's customers out, as a function of work hours after the origin.

Customers out rise along a logistic curve while the wind passes, and fall along a Weibull survival
curve once repairs start.
"""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from app.core.types import Float32Array, FloatArray

MAX_WORK_HOURS = 90 * 24
KNOTS = np.concatenate([np.arange(0, 16.0), np.geomspace(16, MAX_WORK_HOURS, 64)])
"""The work hours at which an area's curve is evaluated. It is linear between them."""
BLOCK_SIZE = 2_000
"""Segments in one block of the evaluation, chosen to fit in the CPU cache."""
MIN_CUSTOMERS_OUT = 1e-3
MAX_EXPONENT = 40
"""Keeps `exp` from overflowing, and from returning subnormal numbers, which are slow."""


@dataclass(frozen=True)
class Curves:
    """Arrays with one value per segment. Times are in work hours after the origin."""

    total_out: NDArray[np.floating]
    """The latest count, plus the customers who are expected to lose power after it."""
    damage: NDArray[np.floating]
    """The height of the whole rise, including the part that precedes the latest count."""
    rise_h: NDArray[np.floating]
    """The midpoint of the rise."""
    rise_width_h: NDArray[np.floating]
    start_h: NDArray[np.floating]
    """When repairs start. It is not before the latest count."""
    scale_h: NDArray[np.floating]
    """The time after `start_h` at which 1/e of `total_out` remains."""
    shape: NDArray[np.floating]

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        return cls(*(frame[field.name].to_numpy() for field in fields(cls)))

    def to_float32(self) -> Self:
        """Return the parameters in single precision, as a forecast table stores them."""
        return type(self)(*(values.astype(np.float32) for values in vars(self).values()))

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(vars(self.to_float32()))

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(values[index] for values in vars(self).values()))

    def evaluate(self, work_hours: NDArray[np.floating]) -> NDArray[np.floating]:
        """Return customers out at `work_hours`, which is broadcast against the parameters."""
        rise_exponent = (work_hours - self.rise_h) / self.rise_width_h
        pending = self.damage / (1 + np.exp(rise_exponent.clip(-MAX_EXPONENT, MAX_EXPONENT)))
        progress = np.maximum((work_hours - self.start_h) / self.scale_h, 1e-12)
        hazard = np.minimum(np.exp(self.shape * np.log(progress)), MAX_EXPONENT)
        return np.asarray(np.maximum(self.total_out - pending, 0) * np.exp(-hazard))

    def sum_by_area(self, area_indices: NDArray[np.intp], area_count: int) -> Float32Array:
        """Return each area's customers out at `KNOTS`, of shape (areas, knots)."""
        rows = np.flatnonzero(self.total_out >= MIN_CUSTOMERS_OUT)
        rows = rows[np.argsort(area_indices[rows], kind="stable")]
        sums = np.zeros((area_count, len(KNOTS)), np.float32)
        for start in range(0, len(rows), BLOCK_SIZE):
            block = rows[start : start + BLOCK_SIZE]
            values = self[block, None].evaluate(KNOTS.astype(self.total_out.dtype))
            block_areas, first_rows = np.unique(area_indices[block], return_index=True)
            sums[block_areas] += np.add.reduceat(values, first_rows)
        return sums


def interpolate_knots(values: Float32Array, work_hours: FloatArray) -> FloatArray:
    """Interpolate `values`, of shape (areas, knots), to shape (areas, `len(work_hours)`)."""
    weights = scipy.interpolate.BSpline.design_matrix(
        work_hours, np.pad(KNOTS, 1, mode="edge"), k=1
    )
    return np.asarray(weights @ values.T).T


def find_last_crossing(
    values: NDArray[np.floating], times: FloatArray, thresholds: FloatArray
) -> FloatArray:
    """Return the time from which each row of `values` stays at or under its threshold.

    `values` has one column per element of `times`, and is linear between them. The result is NaN
    for a row that is never above its threshold, and infinite for one that ends above it.
    """
    # Without these annotations, mypy takes minutes to resolve NumPy's overloads.
    is_above: NDArray[np.bool_] = values > thresholds[:, None]
    last: NDArray[np.intp] = len(times) - 1 - is_above[:, ::-1].argmax(axis=1)
    following: NDArray[np.intp] = (last + 1).clip(max=len(times) - 1)
    rows = np.arange(len(values))
    last_values: FloatArray = values[rows, last].astype(np.float64)
    drop: FloatArray = (last_values - values[rows, following]).clip(min=1e-12)
    fraction: FloatArray = (last_values - thresholds) / drop
    crossings: FloatArray = times[last] + fraction * (times[following] - times[last])
    crossings[is_above[:, -1]] = np.inf
    crossings[~is_above.any(axis=1)] = np.nan
    return np.asarray(crossings)
