"""80% prediction intervals, from held-out residuals by lead and by forecast power level."""

from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field

from app.core.schema import Schema
from app.core.types import FloatArray
from app.modeling.estimator import Dataset
from app.tasks.wind.batch import StepHorizons, WindBatch
from app.tasks.wind.events import WIND_UNCERTAINTY_MS, compute_operating_fraction
from app.tasks.wind.farm import Farm, list_lagging_farms

COVERAGE = 0.8
POWER_LEVELS = np.array([0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1])
"""The normalized forecasts at which quantiles are estimated, from the nearest forecasts."""
NEIGHBOR_FRACTION = 0.12
MIN_NEIGHBOR_COUNT = 60
MIN_ROWS_PER_LEAD = 30
MIN_CORRELATION_ROWS = 300
TAIL_PROBABILITIES = np.arange(0.03, 0.2, 0.005)


class QuantileTable(Schema):
    """The offsets of the interval bounds from the forecast, as fractions of capacity."""

    lead_minutes: Annotated[list[float], Field(alias="minutes")]
    offsets: Annotated[list[list[tuple[float, float]]], Field(alias="ends")]
    """`(lower, upper)`, indexed by lead and then by power level."""

    def predict_interval(self, forecast: FloatArray, lead_minutes: FloatArray) -> FloatArray:
        """Return the bounds of the normalized `forecast`, with shape (2, point count)."""
        offsets = np.array(self.offsets)
        log_leads = np.log(self.lead_minutes)
        lead_weights = np.array(
            [np.interp(np.log(lead_minutes), log_leads, basis) for basis in np.eye(len(log_leads))]
        )
        point_offsets = [
            [np.interp(forecast, POWER_LEVELS, by_level[:, bound]) for by_level in offsets]
            for bound in (0, 1)
        ]
        return np.asarray((forecast + (lead_weights * point_offsets).sum(axis=1)).clip(0, 1))


DEFAULT_TABLE = QuantileTable(
    lead_minutes=[15, 60, 240, 1440],
    offsets=[[(-width, width)] * len(POWER_LEVELS) for width in (0.08, 0.16, 0.28, 0.45)],
)
"""Typical widths, for a farm with too little history to hold any out."""


class IntervalModel(Schema):
    """Quantile tables by farm name. A model card stores this as its calibration."""

    with_forecasts: Annotated[dict[str, QuantileTable], Field(alias="informed")]
    """For points that have an external forecast."""
    without_forecasts: Annotated[dict[str, QuantileTable], Field(alias="blind")]
    correlation: float
    """The correlation between the residuals of different farms."""

    @classmethod
    def fit(cls, dataset: Dataset[WindBatch], held_out: FloatArray) -> Self:
        """Fit on the `held_out` predictions in kW, which are NaN for rows that were not tested."""
        has_forecast = np.empty(len(held_out), bool)
        for farm, row_indices, horizons in dataset.features.iter_farms():
            has_forecast[row_indices] = horizons.has_external_forecast(farm)
        capacity_kw = dataset.rows["capacity"]
        rows = dataset.rows.assign(
            forecast=held_out / capacity_kw,
            actual=dataset.target / capacity_kw,
            residual_kw=held_out - dataset.target,
            has_forecast=has_forecast,
        ).dropna(subset="residual_kw")
        # The correlation serves the fleet total, which excludes lagging farms.
        is_lagging = rows["subject"].isin(list_lagging_farms(dataset.features.series.values()))
        return cls(
            with_forecasts=_fit_tables(rows[rows["has_forecast"]]),
            without_forecasts=_fit_tables(rows[~rows["has_forecast"]]),
            correlation=_estimate_correlation(rows[(rows["withheld"] == 0) & ~is_lagging]),
        )

    def predict_interval(
        self, farm: Farm, horizons: StepHorizons, forecast_kw: FloatArray
    ) -> FloatArray:
        """Return the lower and upper bounds in kW, with shape (2, point count)."""
        forecast = forecast_kw / farm.capacity_kw
        steps_since_reading = horizons.target - farm.last_valid_step[horizons.origin]
        lead_minutes = steps_since_reading * float(farm.step_minutes)
        fallback_table = self.without_forecasts.get(farm.name, DEFAULT_TABLE)
        table = self.with_forecasts.get(farm.name, fallback_table)
        lower, upper = np.where(
            horizons.has_external_forecast(farm),
            table.predict_interval(forecast, lead_minutes),
            fallback_table.predict_interval(forecast, lead_minutes),
        )
        # Near cut-out, the interval also covers a stronger and a weaker wind than forecast.
        operating = compute_operating_fraction(farm, horizons)
        min_operating = compute_operating_fraction(farm, horizons, WIND_UNCERTAINTY_MS)
        max_operating = compute_operating_fraction(farm, horizons, -WIND_UNCERTAINTY_MS)
        upper = np.minimum(upper + max_operating - operating, max_operating)
        return np.multiply([lower * min_operating, np.maximum(upper, forecast)], farm.capacity_kw)


def aggregate_forecasts(table: pd.DataFrame, correlation: float) -> pd.DataFrame:
    """Sum the farms' forecasts in `table` at the times that all of them have.

    Residuals partly cancel, so interval widths add like standard deviations with `correlation`.
    """
    farm_count = table["series_id"].nunique()
    rows = table[table.groupby("time")["time"].transform("size") == farm_count]
    totals = rows.groupby("time")[["forecast", "vendor"]].sum(min_count=farm_count)
    for bound, sign in (("low", -1), ("high", 1)):
        offsets = rows[bound] - rows["forecast"]
        correlated = offsets.groupby(rows["time"]).sum() ** 2
        independent = (offsets**2).groupby(rows["time"]).sum()
        squared_offset = correlation * correlated + (1 - correlation) * independent
        totals[bound] = totals["forecast"] + sign * np.sqrt(squared_offset)
    return totals.round(2).reset_index()


def _fit_tables(rows: pd.DataFrame) -> dict[str, QuantileTable]:
    """Fit a table for each farm that has enough rows at the longest lead."""
    tables = {}
    for name, farm_rows in rows.groupby("subject"):
        offsets = {
            float(lead_rows["minutes"].iloc[0]): _fit_offsets(
                lead_rows["forecast"].to_numpy(), lead_rows["actual"].to_numpy()
            )
            for _, lead_rows in farm_rows.groupby("minutes")
            if len(lead_rows) >= MIN_ROWS_PER_LEAD
        }
        if max(offsets, default=0) >= DEFAULT_TABLE.lead_minutes[-1]:
            tables[str(name)] = QuantileTable(
                lead_minutes=list(offsets), offsets=list(offsets.values())
            )
    return tables


def _fit_offsets(forecast: FloatArray, actual: FloatArray) -> list[tuple[float, float]]:
    """Return `(lower, upper)` offsets at each power level, from normalized values at one lead.

    The tail probability is the one whose interval, clipped to [0, 1], comes closest to `COVERAGE`.
    """
    neighbor_count = max(MIN_NEIGHBOR_COUNT, int(NEIGHBOR_FRACTION * len(forecast)))
    distances = np.abs(forecast - POWER_LEVELS[:, None])
    neighbors = np.argsort(distances, axis=1, kind="stable")[:, :neighbor_count]
    residuals = (actual - forecast)[neighbors]
    lower = np.minimum(np.quantile(residuals, TAIL_PROBABILITIES, axis=1), 0)
    upper = np.maximum(np.quantile(residuals, 1 - TAIL_PROBABILITIES, axis=1), 0)

    def compute_bounds(candidates: FloatArray) -> FloatArray:
        offsets = np.array([np.interp(forecast, POWER_LEVELS, by_level) for by_level in candidates])
        return np.asarray((forecast + offsets).clip(0, 1))

    is_covered = (compute_bounds(lower) <= actual) & (actual <= compute_bounds(upper))
    best = np.abs(is_covered.mean(axis=1) - COVERAGE).argmin()
    return list(zip(lower[best].round(4), upper[best].round(4), strict=True))


def _estimate_correlation(rows: pd.DataFrame) -> float:
    """Return the common pairwise correlation that reproduces the variance of the total residual."""
    residuals = rows.pivot_table("residual_kw", ["minutes", "time"], "subject").dropna()
    independent_variance = residuals.var().sum()
    correlated_variance = residuals.std().sum() ** 2
    row_count, farm_count = residuals.shape
    if (
        farm_count < 2
        or row_count < MIN_CORRELATION_ROWS
        or correlated_variance <= independent_variance
    ):
        return 1
    excess_variance = residuals.sum(axis=1).var() - independent_variance
    return float(np.clip(excess_variance / (correlated_variance - independent_variance), 0, 1))
