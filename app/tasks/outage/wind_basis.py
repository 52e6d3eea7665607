"""Converts between the winds of tracks, weather models and stations.

A wind's basis is its origin and its column. Each basis is a constant factor of the track's wind.
The factors have lognormal priors, which the past storms that have several bases update.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from app.core.schema import Schema
from app.core.types import FloatArray
from app.cyclone.profile import GUST_FACTOR, LAND_FACTOR, MIN_TRACK_WIND_MS
from app.tasks.outage.features import TRACK_WIND
from app.tasks.outage.fragility_curve import PRIOR_SLOPE
from app.tasks.storms.schemas import WindOrigin


class Basis(NamedTuple):
    origin: WindOrigin
    column: str

    @property
    def key(self) -> Basis:
        """The entry of `PRIORS`. A wind of unstated origin is assumed to be from stations."""
        return Basis("station", self.column) if self.origin == "unstated" else self


TRACK_BASIS = Basis("track", TRACK_WIND)
PRIORS = {
    TRACK_BASIS: (1.0, 1e-3),
    Basis("model", "gust_ms"): (GUST_FACTOR, 0.15),
    Basis("model", "max_wind_ms"): (LAND_FACTOR / GUST_FACTOR, 0.15),
    Basis("station", "gust_ms"): (GUST_FACTOR, 0.12),
    Basis("station", "max_wind_ms"): (LAND_FACTOR / GUST_FACTOR, 0.35),
}
"""Each factor's median and log standard deviation.

A gust is relative to the track's wind. A sustained wind is relative to the gust of its origin,
because a station's exposure affects it far more than the gust.
"""
STORM_LOG_STD = 0.07
"""The prior scatter of one storm's wind in one basis about the factor."""
STORM_PRIOR_DEGREES = 3
"""The weight of `STORM_LOG_STD`, in degrees of freedom."""
THRESHOLD_FEATURES = ("wind_force", "hours_above_20", "hours_above_30")
"""Features that depend on the wind's origin, and that no factor converts."""


class WindConversion(Schema):
    """The wind `source_column` times `factor`, used as the wind `target_column`."""

    source_origin: WindOrigin
    source_column: str
    target_origin: WindOrigin
    target_column: str
    factor: float
    log_std: float
    """The standard deviation of the log of one storm's true factor."""
    storm_count: Annotated[int, Field(alias="fitted_storms")]
    """The past storms that the factor was fitted to, or 0 for the default factor."""


class WindBasis(Schema):
    """The wind that a forecast and its model use."""

    origin: WindOrigin
    storm_counts: Annotated[dict[WindOrigin, int], Field(alias="history")]
    """The number of the model's past storms, by the origin of their wind."""
    converted_storm_count: Annotated[int, Field(alias="converted_storms")]
    """The number of those storms whose wind was converted for training."""
    conversions: list[WindConversion]
    """Empty if the forecast's wind is used as it is."""
    member_count: Annotated[int, Field(alias="members")]
    """The number of the bulletin's ensemble members that the intervals are computed from."""


def convert_winds(weather: pd.DataFrame, conversions: Iterable[WindConversion]) -> pd.DataFrame:
    """Return `weather` with the target column of each conversion whose source column it has."""
    winds = {
        conversion.target_column: weather[conversion.source_column] * conversion.factor
        for conversion in conversions
        if conversion.source_column in weather
    }
    return weather.assign(**winds)


def find_origin(
    bases: Iterable[Basis], winds: Sequence[str], conversions: Sequence[WindConversion]
) -> WindOrigin | None:
    """Return the origin of a model's `winds` in a storm with `bases`, or None if it has no wind."""
    if conversions:
        return conversions[0].source_origin
    return next((basis.origin for basis in bases if basis.column in winds), None)


def compute_wind_levels(winds: Mapping[Basis, FloatArray]) -> dict[Basis, float]:
    """Return the log of the power mean of one storm's `winds`, over the cells that have them all.

    The power is that of the damage, so that a factor preserves the storm's total.
    """
    values: FloatArray = np.array(list(winds.values()), np.float64)
    values = values[:, ~np.isnan(values).any(axis=0)]
    if not values.size:
        return {}
    powers: FloatArray = values**PRIOR_SLOPE
    means: FloatArray = powers.mean(axis=1) ** (1 / PRIOR_SLOPE)
    return {
        basis.key: float(np.log(mean_ms))
        for basis, mean_ms in zip(winds, means, strict=True)
        if mean_ms > (MIN_TRACK_WIND_MS if basis == TRACK_BASIS else 0)
    }


@dataclass(frozen=True)
class WindFactors:
    """The posterior distribution of the log factors, in the order of `PRIORS`."""

    mean: FloatArray
    covariance: FloatArray
    storm_variance: float
    storms: Sequence[Mapping[Basis, float]]

    @classmethod
    def fit(cls, storms: Iterable[Mapping[Basis, float]]) -> Self:
        """Fit to each storm's result of `compute_wind_levels`, by Bayesian linear regression."""
        paired_storms = [levels for levels in storms if len(levels) > 1]
        design: FloatArray = np.empty((0, len(PRIORS)))
        for levels in paired_storms:
            indicators: FloatArray = np.array(list(map(_to_indicator, levels)))
            # Centering within a storm removes the storm's own strength.
            design = np.vstack([design, indicators - indicators.mean(axis=0)])
        target: FloatArray = np.array(
            [
                level - sum(levels.values()) / len(levels)
                for levels in paired_storms
                for level in levels.values()
            ]
        )
        prior_mean: FloatArray = np.log([factor for factor, _ in PRIORS.values()])
        prior_precision: FloatArray = np.diag([log_std**-2 for _, log_std in PRIORS.values()])
        gram: FloatArray = design.T @ design
        precision: FloatArray = prior_precision + gram / STORM_LOG_STD**2
        covariance: FloatArray = np.linalg.inv(precision)
        prior_residuals: FloatArray = target - design @ prior_mean
        gradient: FloatArray = design.T @ prior_residuals / STORM_LOG_STD**2
        mean: FloatArray = prior_mean + covariance @ gradient
        residuals: FloatArray = target - design @ mean
        degrees = len(target) - len(paired_storms) - int(np.linalg.matrix_rank(gram))
        square_sum = STORM_PRIOR_DEGREES * STORM_LOG_STD**2 + float(residuals @ residuals)
        return cls(mean, covariance, square_sum / (STORM_PRIOR_DEGREES + degrees), paired_storms)

    def get_conversion(self, source: Basis, target: Basis) -> WindConversion:
        contrast: FloatArray = _to_indicator(target.key) - _to_indicator(source.key)
        variance = float(contrast @ self.covariance @ contrast) + 2 * self.storm_variance
        return WindConversion(
            source_origin=source.origin,
            source_column=source.column,
            target_origin=target.origin,
            target_column=target.column,
            factor=round(float(np.exp(contrast @ self.mean)), 3),
            log_std=round(variance**0.5, 3),
            storm_count=sum(_links_bases(levels, source.key, target.key) for levels in self.storms),
        )


def _links_bases(keys: Collection[Basis], source: Basis, target: Basis) -> bool:
    """Return whether a storm with the bases `keys` is evidence on `target` over `source`."""
    if source.origin == target.origin:
        return source in keys and target in keys
    return len({key.origin for key in keys}) > 1


def _to_indicator(key: Basis) -> FloatArray:
    """Return 1 for each entry of `PRIORS` that is part of the factor of `key`, and otherwise 0."""
    parts = (key, Basis(key.origin, "gust_ms"))
    return np.array([candidate in parts for candidate in PRIORS], np.float64)
