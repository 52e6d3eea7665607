"""Flagging of readings that do not reflect the available wind power, using the power curve."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from pydantic import Field

from app.core.schema import Schema
from app.core.types import FloatArray
from app.i18n import LazyText
from app.tasks.wind.columns import POWER, WIND
from app.tasks.wind.farm import Farm

BIN_WIDTH_MS = 0.5
MIN_READINGS_PER_BIN = 5
MAX_WIND_MS = 80
# Fractions of capacity.
STOPPED_POWER = 0.02
WINDY_POWER = 0.3
FULL_POWER = 0.9
FLAT_TOLERANCE = 0.01
# Fractions of the power curve below which any reading, or a flat run, counts as curtailed.
CURTAILMENT_RATIO = 0.5
FLAT_CURTAILMENT_RATIO = 0.75

FLAT_MINUTES = 180
FROZEN_MINUTES = 120
MIN_FROZEN_STEPS = 5


class QualityFlag(IntEnum):
    """The default cleaning's verdict on a reading. `/wind/cleaning` outputs the member names."""

    NONE = 0
    SPIKE = 1
    FROZEN = 2
    STOP = 3
    CURTAILED = 4


QUALITY_FLAG_LABELS = {
    QualityFlag.NONE: LazyText("Kept"),
    QualityFlag.SPIKE: LazyText("Spike"),
    QualityFlag.FROZEN: LazyText("Frozen sensor"),
    QualityFlag.STOP: LazyText("Stopped"),
    QualityFlag.CURTAILED: LazyText("Curtailed"),
}


class OutlierFlag(IntEnum):
    """The published cleaning's verdict on a value. `/wind/cleaning` outputs the member names."""

    NONE = 0
    ISOLATED = 1
    LOCAL = 2


class PowerCurve(Schema):
    """Normalized power by wind speed. It is non-decreasing: cut-out is modeled separately."""

    wind_ms: Annotated[list[float], Field(alias="winds")]
    normalized_power: Annotated[list[float], Field(alias="shares")]

    @classmethod
    def fit(
        cls,
        wind_ms: FloatArray,
        normalized_power: FloatArray,
        statistic: Literal["median", "mean"] = "median",
    ) -> Self:
        """Fit one point per wind speed bin, as the `statistic` of the bin's readings."""
        rows = pd.DataFrame({"wind": wind_ms, "power": normalized_power}).dropna()
        bins = rows.groupby(rows["wind"] // BIN_WIDTH_MS)
        points = bins.agg(statistic)[bins.size() >= MIN_READINGS_PER_BIN]
        return cls(wind_ms=[0, *points["wind"]], normalized_power=[0, *points["power"].cummax()])

    def predict(self, wind_ms: FloatArray) -> FloatArray:
        return np.interp(wind_ms, self.wind_ms, self.normalized_power)


@dataclass(frozen=True)
class CleaningResult:
    flags: NDArray[np.int8]
    """One `QualityFlag` per step."""
    power_curve: PowerCurve
    """Fitted on the unflagged readings."""


def _flag_constant_runs(values: FloatArray, min_length: int) -> NDArray[np.bool_]:
    run_ids = np.cumsum(np.diff(values, prepend=np.nan) != 0)
    return np.asarray(np.bincount(run_ids)[run_ids] >= min_length)


def _flag_flat_runs(power: FloatArray, window_size: int) -> NDArray[np.bool_]:
    """Flag every reading in a window over which `power` varies by under `FLAT_TOLERANCE`."""
    filled = np.nan_to_num(power, nan=-1)
    window_maximum = scipy.ndimage.maximum_filter1d(filled, window_size)
    window_minimum = scipy.ndimage.minimum_filter1d(filled, window_size)
    is_flat_center = window_maximum - window_minimum < FLAT_TOLERANCE
    return np.asarray(scipy.ndimage.maximum_filter1d(is_flat_center, window_size))


def clean_readings(farm: Farm) -> CleaningResult:
    """Flag spikes, frozen sensors, stops and curtailment. The readings are not modified."""
    power = farm.normalized_power
    power_kw = farm.measurements[POWER.name]
    wind_ms = farm.measurements.get(WIND.name, np.full(len(power), np.nan))
    is_spike = (np.isnan(power) & ~np.isnan(power_kw)) | (wind_ms < 0) | (wind_ms > MAX_WIND_MS)
    frozen_steps = max(farm.count_steps(FROZEN_MINUTES), MIN_FROZEN_STEPS)
    is_partial_load = (power > STOPPED_POWER) & (power < FULL_POWER)
    is_power_frozen = _flag_constant_runs(power_kw, frozen_steps) & is_partial_load
    is_not_calm = (wind_ms > 1) | (power > WINDY_POWER)
    is_wind_frozen = _flag_constant_runs(wind_ms, frozen_steps) & is_not_calm

    # The reference is each bin's median, not a monotonic curve, because some turbines reduce
    # their output in high winds well before cut-out.
    usable_power = pd.Series(np.where(is_spike | is_wind_frozen, np.nan, power))
    expected_power = usable_power.groupby(wind_ms // BIN_WIDTH_MS).transform("median").to_numpy()
    # A shutdown above the cut-out speed is normal operation.
    cut_out_ms = farm.cut_out_speed_ms
    is_windy = (expected_power > WINDY_POWER) & (wind_ms < cut_out_ms)
    window_size = farm.count_steps(FLAT_MINUTES) | 1  # odd, so that the window is centered
    is_capped = _flag_flat_runs(power, window_size) & (
        power < FLAT_CURTAILMENT_RATIO * expected_power
    )
    is_stopped = is_windy & (power < STOPPED_POWER)
    is_curtailed = is_windy & (is_capped | (power < CURTAILMENT_RATIO * expected_power))
    # In ascending priority: a later assignment overwrites an earlier one.
    flags = np.full(len(power), QualityFlag.NONE, np.int8)
    flags[is_power_frozen] = QualityFlag.FROZEN
    flags[is_curtailed] = QualityFlag.CURTAILED
    flags[is_stopped] = QualityFlag.STOP
    flags[is_wind_frozen] = QualityFlag.FROZEN
    flags[is_spike] = QualityFlag.SPIKE
    is_valid = flags == QualityFlag.NONE
    return CleaningResult(flags, PowerCurve.fit(wind_ms[is_valid], power[is_valid]))
