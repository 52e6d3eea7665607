"""The default method: a fragility curve for the rise, and an accelerated failure time model."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import pandas as pd
import scipy

from app.core.types import FloatArray
from app.i18n import LazyText
from app.tasks.restoration import columns
from app.tasks.restoration.curves import Curves
from app.tasks.restoration.features import (
    BACKGROUND_SHARE,
    RISE_WIDTH,
    TYPICAL_DURATION_H,
    compute_reference_share,
)
from app.tasks.restoration.methods.base import (
    CurveEstimator,
    CurveFunction,
    Parameters,
    Prior,
    ScaleTerms,
)

TYPICAL_WIND_MS = 25
TYPICAL_SHARE = 0.2
DAILY_HAZARD_LIMITS = (0.1, 1.5)
"""On minus the log of the fraction of outages that remains after a day of repairs."""
MIN_PENDING_FRACTION = 0.05
SHAPE_LIMITS = (0.5, 2.5)

PRIORS = {
    # The logit of the outage rate, at the typical wind and per unit of log wind.
    "damage": Prior(-2.5, 2),
    "damage_wind": Prior(6, 1),
    # How far the counts so far correct that logit.
    "storm_severity": Prior(0.4, 0.3),
    "regional_severity": Prior(0.5, 0.3),
    # Times after the wind's arrival, in units of its duration.
    "rise": Prior(0.4, 0.5),
    "start": Prior(1, 1),
    # The log of the Weibull scale in work hours, in typical conditions and per unit of each term.
    "scale": Prior(3, 1),
    "scale_rate": Prior(0.25, 0.2),
    "scale_regional_rate": Prior(0.5, 0.2),
    "scale_wind": Prior(1.2, 0.5),
    "scale_duration": Prior(0, 0.1),
    # How far the region's repairs in the last day correct that scale.
    "recent_repairs": Prior(0.3, 0.3),
    # The log of the Weibull shape. Above 1, repairs start slowly, as where most lines are down.
    "shape": Prior(0, 0.3),
    "shape_rate": Prior(0.3, 0.3),
}


def _to_log_share(share: FloatArray) -> FloatArray:
    return np.log((np.minimum(share, 1) + BACKGROUND_SHARE) / TYPICAL_SHARE)


class WeibullEstimator(CurveEstimator):
    label = LazyText("Galegrid: wind damage and Weibull repair times")
    priors: ClassVar = PRIORS

    @classmethod
    def prepare_curves(cls, features: pd.DataFrame) -> CurveFunction:
        values: Mapping[str, FloatArray] = {
            str(name): column.to_numpy() for name, column in features.items()
        }
        customers = np.maximum(values["customers"], 1e-6)
        out_now = np.nan_to_num(values["out_now"])
        has_wind = ~np.isnan(values["wind_ms"])
        exposed = np.maximum(values["customers"] - out_now, 0) * has_wind
        wind_ms = np.where(has_wind, values["wind_ms"], TYPICAL_WIND_MS - 1)
        log_wind = np.log((wind_ms + 1) / TYPICAL_WIND_MS)
        log_reference = np.log(compute_reference_share(wind_ms))
        log_duration = np.log(values["duration_h"] / TYPICAL_DURATION_H)
        remaining = np.maximum(1 - values["recently_restored_pct"] / 100, 1e-6)
        daily_hazard = np.clip(-np.log(remaining), *DAILY_HAZARD_LIMITS)
        observed_log_scale = np.log(24 / daily_hazard)
        width_h = RISE_WIDTH * values["duration_h"]

        def build_curves(parameters: Parameters) -> tuple[Curves, ScaleTerms]:
            logit = parameters["damage"] + parameters["damage_wind"] * log_wind
            for scope in ("storm", "regional"):
                expected_severity = scipy.special.log_expit(logit) - log_reference
                gain = parameters[f"{scope}_severity"] * values[f"{scope}_weight"]
                logit = logit + gain * (values[f"{scope}_severity"] - expected_severity)
            rise_h = values["arrival_h"] + parameters["rise"] * values["duration_h"]
            start_h = values["arrival_h"] + parameters["start"] * values["duration_h"]
            pending = scipy.special.expit((rise_h - values["counted_h"]) / width_h)
            # The rise ends, so that an area that is counted as restored after the wind stays so.
            taper = np.clip(pending / MIN_PENDING_FRACTION - 1, 0, 1)
            damage = exposed * scipy.special.expit(logit) * taper
            added = damage * pending

            log_share = _to_log_share((out_now + added) / customers)
            log_regional = _to_log_share(values["regional_rate_pct"] / 100 + added / customers)
            terms = {
                columns.OUTAGE_RATE.name: parameters["scale_rate"] * log_share,
                columns.REGIONAL_RATE.name: parameters["scale_regional_rate"] * log_regional,
                columns.WIND.name: parameters["scale_wind"] * log_wind,
                columns.DURATION.name: parameters["scale_duration"] * log_duration,
            }
            log_scale = parameters["scale"] + np.sum(list(terms.values()), axis=0)
            regional_log_scale = log_scale + parameters["scale_rate"] * (log_regional - log_share)
            correction = np.nan_to_num(observed_log_scale - regional_log_scale)
            terms[columns.RECENT_REPAIRS.name] = parameters["recent_repairs"] * correction
            shape = np.exp(parameters["shape"] + parameters["shape_rate"] * log_share)
            curves = Curves(
                total_out=out_now + added,
                damage=damage,
                rise_h=rise_h,
                rise_width_h=width_h,
                start_h=np.maximum(start_h, values["counted_h"]),
                scale_h=np.exp(log_scale + terms[columns.RECENT_REPAIRS.name]),
                shape=shape.clip(*SHAPE_LIMITS),
            )
            return curves, terms

        return build_curves
