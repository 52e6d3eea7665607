"""Feature names and feature engineering for the outage methods."""

from collections.abc import Collection, Container, Mapping
from typing import Annotated, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from app.core.schema import Schema
from app.core.types import Float32Array, FloatArray
from app.geo.interpolation import Neighborhoods
from app.modeling.encoding import FeatureEncoder
from app.modeling.estimator import Dataset
from app.tasks.storms.columns import SHELTERED_WIND, WEATHER_NAMES

SUPPLIED_WINDS = ("gust_ms", "max_wind_ms")
"""The wind columns of a weather file."""
TRACK_WIND = SHELTERED_WIND.name
WINDS = (*SUPPLIED_WINDS, TRACK_WIND)
"""In descending order of predictive power."""
REGIONAL_WINDS = {wind: f"{wind} around" for wind in WINDS}
"""Maps each wind to its regional mean, a proxy for upstream faults and for crew shortages."""
REGION_SIZE_KM = 100
ALL_WINDS = (*WINDS, *REGIONAL_WINDS.values())
MONOTONIC_FEATURES = (
    *ALL_WINDS,
    "wind_force",
    "hours_above_20",
    "hours_above_30",
    "rain_mm",
    "rain_24h_mm",
    "rain_1h_mm",
)
"""Features in which the predicted outage rate is non-decreasing."""
RATIO_FEATURES = (
    ("poles", "customers"),
    ("line_length_km", "customers"),
    ("customers", "area_km2"),
)
"""`(numerator, denominator)` pairs: exposure per customer, and customer density."""
MIN_STORMS_FOR_STORM_FEATURES = 10
"""With fewer storms, a feature that is constant within each storm only identifies the storm."""


def select_primary_winds(feature_names: Container[str]) -> list[str]:
    """Return the supplied winds in `feature_names`, or the track wind if there are none."""
    if supplied_winds := [name for name in SUPPLIED_WINDS if name in feature_names]:
        return supplied_winds
    return [TRACK_WIND] if TRACK_WIND in feature_names else []


def add_regional_winds(
    features: pd.DataFrame, completed_winds: Mapping[str, FloatArray] | None = None
) -> pd.DataFrame:
    """Add the regional mean of each wind.

    `features` must cover all of a storm's cells, so call this before sampling or filtering rows.
    `completed_winds` replaces the winds that have gaps, for the mean only. A mean over just the
    worst-hit cells would be too high.
    """
    winds = features.assign(**completed_winds or {})
    regions = Neighborhoods(features["lon"].to_numpy(), features["lat"].to_numpy(), REGION_SIZE_KM)
    regional_winds = {
        REGIONAL_WINDS[wind]: regions.compute_mean(winds[wind].to_numpy())
        for wind in WINDS
        if wind in features
    }
    return features.assign(**regional_winds)


def drop_regional_winds(features: pd.DataFrame) -> pd.DataFrame:
    return features.drop(columns=list(REGIONAL_WINDS.values()), errors="ignore")


def select_model_features(features: pd.DataFrame, input_names: Collection[str]) -> pd.DataFrame:
    """Return the columns `input_names`, followed by the regional means of their primary winds."""
    regional_winds = [REGIONAL_WINDS[wind] for wind in select_primary_winds(input_names)]
    return features[[*input_names, *regional_winds]]


def has_weather(features: pd.DataFrame) -> NDArray[np.bool_]:
    """Return a mask of the rows with a primary wind, or with any weather if no wind is used."""
    columns = select_primary_winds(features) or [name for name in WEATHER_NAMES if name in features]
    return features[columns].notna().any(axis=1).to_numpy()


class FeatureBuilder(Schema):
    """Encodes features as a matrix, adding ratios and imputing one supplied wind from the other."""

    encoder: Annotated[FeatureEncoder, Field(alias="encoding")]
    ratios: list[tuple[str, str]]
    gust_ratio: float | None
    """Mean gust over mean sustained wind, if the training data has both."""

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        features = _drop_storm_level_features(dataset)
        return cls(
            encoder=FeatureEncoder.fit(features),
            ratios=[pair for pair in RATIO_FEATURES if set(pair) <= set(features)],
            gust_ratio=_estimate_gust_ratio(features),
        )

    @property
    def column_names(self) -> list[str]:
        """The feature name of each matrix column. A ratio has its numerator's name."""
        return [*self.encoder.sources, *(numerator for numerator, _ in self.ratios)]

    @property
    def sources(self) -> list[str]:
        """The input under which each matrix column is explained."""
        local_winds = {regional: wind for wind, regional in REGIONAL_WINDS.items()}
        return [local_winds.get(name, name) for name in self.column_names]

    def transform(self, features: pd.DataFrame) -> Float32Array:
        """Return a matrix of shape `(len(features), len(column_names))`."""
        regional_winds = [REGIONAL_WINDS[wind] for wind in SUPPLIED_WINDS]
        for gust, wind in (SUPPLIED_WINDS, regional_winds):
            if self.gust_ratio and gust in features:
                imputed = {
                    gust: features[gust].fillna(features[wind] * self.gust_ratio),
                    wind: features[wind].fillna(features[gust] / self.gust_ratio),
                }
                features = features.assign(**imputed)
        # Scaled by 100, so that log(1 + x) still separates small ratios.
        ratios = [
            100 * features[numerator] / features[denominator].where(features[denominator] > 0)
            for numerator, denominator in self.ratios
        ]
        # Each column is contiguous, which halves the time to fill and to select columns.
        return np.vstack([self.encoder.transform(features).T, *ratios], dtype=np.float32).T


def _drop_storm_level_features(dataset: Dataset) -> pd.DataFrame:
    features = dataset.features
    by_storm = features.groupby(dataset.rows["subject"].to_numpy())
    if by_storm.ngroups >= MIN_STORMS_FOR_STORM_FEATURES:
        return features
    numeric_columns = list(features.select_dtypes("number").columns)
    varies_within_storm = (by_storm[numeric_columns].max() > by_storm[numeric_columns].min()).any()
    constant_columns = [
        name
        for name in numeric_columns
        if not varies_within_storm[name] and name not in MONOTONIC_FEATURES
    ]
    return features.drop(columns=constant_columns)


def _estimate_gust_ratio(features: pd.DataFrame) -> float | None:
    if not set(SUPPLIED_WINDS) <= set(features):
        return None
    gust = features["gust_ms"]
    wind = features["max_wind_ms"]
    has_both = gust.notna() & wind.notna()
    if has_both.any():
        gust = gust[has_both]
        wind = wind[has_both]
    ratio = (gust.mean() + 1e-3) / (wind.mean() + 1e-3)
    return ratio if ratio and np.isfinite(ratio) else None
