"""80% prediction intervals, calibrated on the residuals of held-out storms.

Residuals are correlated within a storm, so the interval of a total is modeled separately and is
not the sum of the cells' intervals. Residuals and widths are on the logit of the outage rate.
"""

from typing import Annotated, Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike
from pydantic import Field

from app.core.schema import Schema
from app.core.types import FloatArray
from app.modeling.estimator import Dataset
from app.tasks.storms.columns import get_district_keys

type UncertaintyBounds = tuple[FloatArray, FloatArray]
"""The logit distances `(below, above)` by which weather uncertainty can move a forecast."""

MIN_STORM_COUNT = 3
SEVERE_SHARE = 0.5
"""The outage rate from which a cell or a district is severely affected."""
SHARE_PADDING = 0.001
"""Damps the logit near zero: a threefold error in a tiny storm says little about a large one."""
MIN_TOTAL_RMSE = 0.1
"""A lower limit for the storm totals' RMS residual, which can be small by chance in few storms."""
BIN_EDGES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
MIN_BIN_SIZE = 10
QUADRATURE_NORM = 2
"""The order of the norm that combines the half widths of independent normal errors."""
FORECAST_TRACK_NORM = 4
"""Calibrated on NHC's bulletins, whose heavy-tailed errors make quadrature too wide."""


def to_padded_logit(share: ArrayLike) -> FloatArray:
    """Return the logit of `share`, padded so that it is finite at 0 and 1."""
    return np.asarray(
        scipy.special.logit((np.asarray(share) + SHARE_PADDING) / (1 + 2 * SHARE_PADDING))
    )


def shift_share(share: ArrayLike, logit_shift: ArrayLike) -> FloatArray:
    """Add `logit_shift` to the padded logit of `share`, and convert back to a rate in [0, 1]."""
    padded_share = scipy.special.expit(to_padded_logit(share) + np.asarray(logit_shift))
    return np.asarray(np.clip(padded_share * (1 + 2 * SHARE_PADDING) - SHARE_PADDING, 0, 1))


def compute_aggregate_interval(
    share: ArrayLike,
    half_width: float | FloatArray,
    uncertainty: UncertaintyBounds,
    norm_order: float = QUADRATURE_NORM,
) -> tuple[FloatArray, FloatArray]:
    """Return the `(low, high)` outage rates of a district or a storm.

    The model's `half_width` and the weather's `uncertainty` are combined by the norm of
    `norm_order`, so the interval is at least as wide as either of them.
    """
    below, above = (
        (half_width**norm_order + distance**norm_order) ** (1 / norm_order)
        for distance in uncertainty
    )
    return shift_share(share, -below), shift_share(share, above)


class IntervalModel(Schema):
    """Interval widths for totals, and a lookup table by forecast outage rate for cells."""

    total_half_width: Annotated[float, Field(alias="total")]
    district_half_width: Annotated[float, Field(alias="district")]
    forecast_shares: Annotated[list[float], Field(alias="forecast")]
    """The table's ascending key. The lists below have one entry for each of its values."""
    low_shares: Annotated[list[float], Field(alias="low")]
    """The 10% quantile of the actual outage rate."""
    high_shares: Annotated[list[float], Field(alias="high")]
    """The 90% quantile of the actual outage rate."""
    severe_probabilities: Annotated[list[float], Field(alias="severe")]
    """The fraction of cells whose actual outage rate reached `SEVERE_SHARE`."""

    @classmethod
    def fit(cls, dataset: Dataset, held_out: FloatArray) -> Self | None:
        """Fit to `held_out` predictions. Return None with fewer than `MIN_STORM_COUNT` storms."""
        rows = dataset.rows.assign(actual=dataset.target, forecast=held_out)
        if rows["subject"].nunique() < MIN_STORM_COUNT:
            return None
        residuals, _ = _compute_group_residuals(rows, ["subject"])
        # Student's t accounts for estimating the spread from few storms.
        t_quantile = scipy.special.stdtrit(len(residuals), 0.9)
        total_half_width = t_quantile * max(np.sqrt(np.mean(residuals**2)), MIN_TOTAL_RMSE)
        # Weight by outage rate, or the many barely affected districts would dominate the width.
        residuals, shares = _compute_group_residuals(rows, ["subject", *get_district_keys(rows)])
        district_half_width = t_quantile * np.sqrt(np.average(residuals**2, weights=shares + 1e-9))

        rows = rows.assign(severe=rows["actual"] >= SEVERE_SHARE)
        bins = rows.groupby(np.digitize(held_out, BIN_EDGES))
        table = bins[["forecast", "severe"]].mean()
        table = table.assign(low=bins["actual"].quantile(0.1), high=bins["actual"].quantile(0.9))
        table = table[bins.size() >= MIN_BIN_SIZE]
        # The cumulative minimum and maxima make each column non-decreasing.
        low_shares = table["low"].iloc[::-1].cummin().iloc[::-1].tolist()
        return cls(
            total_half_width=float(total_half_width),
            district_half_width=float(max(district_half_width, total_half_width)),
            forecast_shares=[0, *table["forecast"], 1],
            low_shares=[0, *low_shares, max(low_shares, default=0)],
            high_shares=[0, *table["high"].cummax(), 1],
            severe_probabilities=[0, *table["severe"].cummax(), 1],
        )

    def predict_interval(
        self, share: FloatArray, uncertainty: UncertaintyBounds
    ) -> tuple[FloatArray, FloatArray]:
        """Return the `(low, high)` outage rates of cells whose forecast rate is `share`."""
        # The table already includes the model's error, so shift only by the weather's excess.
        below, above = uncertainty
        half_width = self.total_half_width
        lower = shift_share(share, -(np.hypot(half_width, below) - half_width))
        upper = shift_share(share, np.hypot(half_width, above) - half_width)
        return (
            np.minimum(np.interp(lower, self.forecast_shares, self.low_shares), lower),
            np.maximum(np.interp(upper, self.forecast_shares, self.high_shares), upper),
        )

    def predict_cell_severe_probability(self, share: FloatArray) -> FloatArray:
        """Return the probability that a cell with forecast rate `share` reaches `SEVERE_SHARE`."""
        return np.interp(share, self.forecast_shares, self.severe_probabilities)

    def predict_district_severe_probability(self, share: FloatArray) -> FloatArray:
        """Return the same probability for a district, assuming normal residuals in the logit."""
        margin = to_padded_logit(share) - to_padded_logit(SEVERE_SHARE)
        return np.asarray(
            scipy.special.ndtr(margin / self.district_half_width * scipy.special.ndtri(0.9))
        )


def _compute_group_residuals(rows: pd.DataFrame, keys: list[str]) -> tuple[FloatArray, FloatArray]:
    """Return the logit residual and the forecast outage rate of each group that has customers."""
    counts = rows[["actual", "forecast"]].mul(rows["customers"], axis=0)
    sums = counts.join(rows[[*keys, "customers"]]).groupby(keys, dropna=False).sum()
    sums = sums[sums["customers"] > 0]
    actual = (sums["actual"] / sums["customers"]).clip(0, 1)
    forecast = (sums["forecast"] / sums["customers"]).clip(0, 1)
    return to_padded_logit(actual) - to_padded_logit(forecast), forecast.to_numpy()
