"""Converts a track to the conventions of the agency whose tracks a model was trained on.

Agencies differ in the wind that they report for the same storm, and in their wind radii. A track
identifies its agency by the averaging period of its wind.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.cyclone import profile, radii
from app.cyclone.ensemble import ConversionError
from app.cyclone.track import Track

# Agencies derive their wind from the same 1-minute Dvorak estimate, by the linear relations in
# table 1 of Knapp and Kruk (2010).
JMA_SCALE = 0.6
JMA_OFFSET_MS = 23.3 * profile.KNOT_MS
NORTHWEST_PACIFIC_SCALES = {1: 1.0, 2: 0.871, 10: 0.0}
"""By averaging period: JTWC, CMA and JMA. An agency's wind is never below JMA's."""
DVORAK_WINDS_MS = np.arange(0, 200, 0.5)
WIND_CONVERSION_LOG_STD = 0.06
"""The difference between two agencies' converted winds, averaged over one storm's passage."""
MIN_SIZE_LOG_STD = 0.15
"""A lower limit for the spread of Holland's B, which can be small by chance in few storms."""
SIZE_SLOPE_PENALTY = 0.1
PASSAGE_MARGIN_KM = 200
"""A storm's size is averaged over the steps within this margin of its closest approach."""


def convert_wind(
    wind_ms: FloatArray, source_min: float, target_min: float, is_northwest_pacific: bool
) -> FloatArray:
    """Convert `wind_ms` between the agencies that average over `source_min` and `target_min`."""

    def compute_reported_winds(averaging_min: float) -> FloatArray:
        if is_northwest_pacific and averaging_min in NORTHWEST_PACIFIC_SCALES:
            # JMA's relation applies to typhoons. For weaker storms, the agencies agree.
            jma_ms = (JMA_SCALE * DVORAK_WINDS_MS + JMA_OFFSET_MS).clip(max=DVORAK_WINDS_MS)
            scaled_ms = NORTHWEST_PACIFIC_SCALES[int(averaging_min)] * DVORAK_WINDS_MS
            return np.asarray(scaled_ms.clip(min=jma_ms))
        factor = profile.compute_ten_minute_factor(np.array(averaging_min))
        return np.asarray(DVORAK_WINDS_MS * profile.ONE_TO_TEN_MINUTES / factor)

    return np.interp(
        wind_ms, compute_reported_winds(source_min), compute_reported_winds(target_min)
    )


def _get_averaging_periods(fixes: pd.DataFrame) -> pd.Series[float]:
    periods = fixes.reindex(columns=["wind_averaging_min"])["wind_averaging_min"]
    return periods.astype(float).ffill().bfill().fillna(profile.DEFAULT_AVERAGING_MIN)


def _has_radii(fixes: pd.DataFrame) -> bool:
    return bool((fixes.filter(radii.RADIUS_COLUMNS) > 0).any(axis=None))


@dataclass(frozen=True)
class SizeModel:
    """Holland's B as a power law of the maximum wind."""

    intercept: float
    slope: float
    log_std: float
    """The standard deviation of a storm's log B about the power law."""

    @classmethod
    def fit(cls, passages: Sequence[Track]) -> Self:
        """Fit a ridge regression in log space, to one mean per track in `passages`."""
        log_wind = np.log([passage.wind_ms.mean() for passage in passages])
        log_b = np.log([passage.holland_b[:, 0].mean() for passage in passages])
        centered = log_wind - log_wind.mean()
        slope = centered @ log_b / (centered @ centered + SIZE_SLOPE_PENALTY)
        residuals = log_b - slope * log_wind
        return cls(residuals.mean(), slope, max(residuals.std(), MIN_SIZE_LOG_STD))

    def apply(self, track: Track) -> Track:
        """Return `track` with the symmetric profile that is typical of its wind at each step."""
        typical_b = np.exp(self.intercept) * track.wind_ms**self.slope
        holland_b = np.zeros_like(track.holland_b)
        holland_b[:, 0] = typical_b.clip(profile.MIN_HOLLAND_B, profile.MAX_HOLLAND_B)
        return replace(track, holland_b=holland_b)


@dataclass(frozen=True)
class Conversion:
    track: Track
    error: ConversionError


@dataclass(frozen=True)
class TrackBasis:
    """The conventions of most of the `past_fixes`, for the territory at `(lon, lat)`."""

    past_fixes: Sequence[pd.DataFrame]
    """One table per past storm."""
    lon: float
    lat: float

    @cached_property
    def _averaging_min(self) -> float:
        counts = Counter(_get_averaging_periods(fixes).iloc[-1] for fixes in self.past_fixes)
        return float(max(counts, key=lambda period: (counts[period], period)))

    @cached_property
    def _fixes_with_radii(self) -> list[pd.DataFrame]:
        """The agency's tracks that have radii, or none if most of its tracks lack them."""
        native_fixes = [
            fixes
            for fixes in self.past_fixes
            if _get_averaging_periods(fixes).iloc[-1] == self._averaging_min
        ]
        with_radii = list(filter(_has_radii, native_fixes))
        return with_radii if 2 * len(with_radii) >= len(native_fixes) else []

    @cached_property
    def _size_model(self) -> SizeModel:
        passages = []
        for track in map(Track.from_fixes, self._fixes_with_radii):
            distance_km = track.compute_distance_km(self.lon, self.lat)
            passages.append(track[distance_km <= distance_km.min() + PASSAGE_MARGIN_KM])
        return SizeModel.fit(passages)

    def convert(
        self, fixes: pd.DataFrame, issue_time: np.datetime64 | None = None
    ) -> Conversion | None:
        """Return the track of `fixes` on this basis, or None if it needs no conversion.

        No conversion of radii between agencies is published, so another agency's are discarded.
        A track without radii gets the size of the past storms. If those have no radii, every track
        gets the default size, as in training.
        """
        if not self.past_fixes:
            return None
        periods = _get_averaging_periods(fixes)
        is_foreign = periods != self._averaging_min
        uses_radii = bool(self._fixes_with_radii)
        if not is_foreign.any() and _has_radii(fixes) == uses_radii:
            return None
        converted = fixes.assign(wind_averaging_min=self._averaging_min)
        if "max_wind_ms" in fixes:
            converted["max_wind_ms"] = self._convert_winds(fixes, periods)
        for name in fixes.filter(["rmax_km", *radii.RADIUS_COLUMNS]).columns:
            is_unused = name != "rmax_km" and not uses_radii
            converted[name] = fixes[name].astype(float).mask(is_foreign | is_unused)
        track = Track.from_fixes(converted, issue_time)
        error = ConversionError(wind_log_std=WIND_CONVERSION_LOG_STD if is_foreign.any() else 0)
        if uses_radii and not _has_radii(converted):
            size_model = self._size_model
            return Conversion(
                size_model.apply(track), replace(error, size_log_std=size_model.log_std)
            )
        return Conversion(track, error)

    def _convert_winds(self, fixes: pd.DataFrame, periods: pd.Series[float]) -> FloatArray:
        is_northwest_pacific = self.lat > 0 and self.lon >= 100
        wind_ms = fixes["max_wind_ms"].to_numpy(np.float64, copy=True)
        for period in set(periods) - {self._averaging_min}:
            rows = (periods == period).to_numpy()
            wind_ms[rows] = convert_wind(
                wind_ms[rows], period, self._averaging_min, is_northwest_pacific
            )
        return wind_ms
