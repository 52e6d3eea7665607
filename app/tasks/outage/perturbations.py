"""Equally likely variants of a forecast's weather."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.cyclone.ensemble import MEMBER_COUNT, generate_ensemble_tracks
from app.cyclone.track_errors import TrackErrors
from app.tasks.outage.features import ALL_WINDS, TRACK_WIND, add_regional_winds
from app.tasks.outage.intervals import FORECAST_TRACK_NORM, QUADRATURE_NORM
from app.tasks.outage.wind_basis import WindConversion, convert_winds
from app.tasks.storms.hazard import Hazard

WIND_ERROR_FACTOR = 1.2
"""Forecast wind is assumed to be within this factor of the true wind with probability 0.8."""
WIND_Z_SCORES = [NormalDist().inv_cdf(level) for level in (0.1, 0.3, 0.5, 0.7, 0.9)]
WIND_LOG_STD = math.log(WIND_ERROR_FACTOR) / WIND_Z_SCORES[-1]
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True, kw_only=True)
class WeatherUncertainty:
    """The sources of error in a forecast's weather. It is falsy if there are none."""

    is_forecast: bool
    hazard: Hazard | None
    """The track from which the model's wind is computed, if it is."""
    track_errors: TrackErrors
    members: Sequence[pd.DataFrame]
    """The bulletin's own ensemble, with one row per cell and unconverted winds."""
    conversions: Sequence[WindConversion]
    conversion_log_std: float
    """The error of the conversions of this storm's wind, and of the past storms' winds."""

    def __bool__(self) -> bool:
        return bool(self._uncertain_hazard or self.members or self._wind_log_std)

    @property
    def _uncertain_hazard(self) -> Hazard | None:
        hazard = self.hazard
        return hazard if hazard and (self.is_forecast or hazard.conversion_error) else None

    @property
    def _has_assumed_error(self) -> bool:
        return self.is_forecast and not self.hazard and not self.members

    @property
    def _wind_log_std(self) -> float:
        return math.hypot(self.conversion_log_std, WIND_LOG_STD if self._has_assumed_error else 0)

    @property
    def min_logit_shift(self) -> float:
        """Where wind has no effect, the other forecast weather is still at least as uncertain."""
        return math.log(WIND_ERROR_FACTOR) if self._has_assumed_error else 0

    @property
    def norm_order(self) -> float:
        """The order of the norm that combines the variants' spread with the model's error."""
        return FORECAST_TRACK_NORM if self.hazard and self.is_forecast else QUADRATURE_NORM

    def generate_variants(
        self, features: pd.DataFrame, rows: NDArray[np.intp], spacing_deg: float
    ) -> Iterator[pd.DataFrame]:
        """Yield the features of the cells at `rows`, first unperturbed and then in each variant."""
        sample = features.iloc[rows]
        if hazard := self._uncertain_hazard:
            yield from self._perturb_track(sample, hazard, rows, spacing_deg)
        elif self.members:
            yield from self._substitute_members(sample, rows)
        else:
            for z_score in (0, *WIND_Z_SCORES):
                yield _scale_winds(sample, z_score * self._wind_log_std)

    def _perturb_track(
        self, sample: pd.DataFrame, hazard: Hazard, rows: NDArray[np.intp], spacing_deg: float
    ) -> Iterator[pd.DataFrame]:
        sampler = hazard.terrain.create_sampler(rows, spacing_deg)
        error = hazard.conversion_error
        error = replace(error, wind_log_std=math.hypot(error.wind_log_std, self._wind_log_std))
        members = generate_ensemble_tracks(hazard.model_track, error, self.track_errors)
        for track in (hazard.model_track, *members):
            features = sample.assign(**{TRACK_WIND: sampler.compute_sheltered_peak(track)})
            yield add_regional_winds(convert_winds(features, self.conversions))

    def _substitute_members(
        self, sample: pd.DataFrame, rows: NDArray[np.intp]
    ) -> Iterator[pd.DataFrame]:
        yield add_regional_winds(sample)
        variants = []
        for member in self.members:
            weather = convert_winds(member.iloc[rows], self.conversions)
            values = {
                name: weather[name].fillna(sample[name])
                for name in sample.columns
                if name in weather
            }
            variants.append(add_regional_winds(sample.assign(**values)))
        if self._wind_log_std:
            variants *= math.ceil(MEMBER_COUNT / len(variants))
        # A low-discrepancy order keeps the conversion's error independent of the member.
        ranks = np.argsort(np.arange(len(variants)) * GOLDEN_RATIO % 1)
        z_scores: FloatArray = scipy.special.ndtri((ranks + 0.5) / len(variants))
        for variant, z_score in zip(variants, z_scores, strict=True):
            yield _scale_winds(variant, z_score * self._wind_log_std)


def _scale_winds(features: pd.DataFrame, log_factor: float) -> pd.DataFrame:
    factor = math.exp(log_factor)
    return features.assign(
        **{name: features[name] * factor for name in ALL_WINDS if name in features}
    )
