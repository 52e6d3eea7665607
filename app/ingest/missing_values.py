"""The words and numeric codes that stand for a missing value or a trace of rain."""

from math import inf, nan

import numpy as np
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.ingest.columns import ColumnMapping
from app.ingest.units import (
    ANGLE,
    IRRADIANCE,
    IRRADIATION,
    PERCENT,
    PRESSURE,
    RAIN,
    SPEED,
    TEMPERATURE,
)

FORMULA_ERRORS = frozenset({"#n/a", "#div/0!", "#value!", "#ref!", "#num!"})
MISSING_MARKERS = FORMULA_ERRORS | frozenset(
    {"", "-", "--", "—", "——", "–", "/", "na", "n/a", "nan", "null", "none", "\\n"}
    | {"---", "?", "n.a.", "nil", "nat", "missing"}
    | {"无", "無", "缺", "缺测", "缺測", "缺失", "未知", "空", "暂无", "无数据", "故障", "bad"}
    | {"n/e", "...", "//", "///", "*", "**", "***", "****", "no data", "欠測"}
)
WEATHER_MARKERS = frozenset({"x", "×", "m", "mm", "&", "v", "vrb"})
"""Weather services' letters for a failed instrument, a deferred total or a variable wind."""
PLAUSIBLE_RANGES = {
    TEMPERATURE: (-70, 70),
    SPEED: (0, 90),
    RAIN: (0, 900),
    ANGLE: (-360, 360),
    PERCENT: (-200, 200),
    PRESSURE: (300, 1100),
    IRRADIANCE: (-50, 2000),
    IRRADIATION: (0, 60),
}
"""In canonical units. A code is recognized only outside the range of its quantity."""
CODES = (99, 99.9, 99.99, 999, 999.9, 9998, 9999, 9999.9, 32744, 32766, 32767, 99999, 999999)
"""Codes of either sign."""
NEGATIVE_CODE_RANGES = ((-9.9, -9.1), (-99.9, -99), (-999.9, -997), (-9999.9, -9991))
"""The codes of Taiwan's Central Weather Administration, whose last digit gives the reason."""
CMA_CODE_RANGE = (999_000, 999_999)
TRACE_CODES = (-9.8, 32700, 999_990)
CMA_PRECIPITATION_RANGE = (30_000, 32_699)
"""Sleet, snow or dew, with the amount in the last three digits."""
OUTLIER_CODES = (-99.9, -99, 999.9, 9999, 9999.9, 32766, 99999, 999999)
OUTLIER_RATIO = 3
"""In a quantity with no known range, a code is this many times as large as any other value."""
MAX_NEGATIVE_CODE = -999
MAX_STORM_WIND_MS = 120


def _is_between(values: FloatArray, bounds: tuple[float, float]) -> NDArray[np.bool_]:
    return (values >= bounds[0]) & (values <= bounds[1])


def _find_outlier_codes(values: FloatArray, mapping: ColumnMapping) -> NDArray[np.bool_]:
    """Find the codes in a column whose quantity has no entry in `PLAUSIBLE_RANGES`."""
    # A power or a count may well be 9999, but a positive code in an unknown column is likelier.
    codes = [code for code in OUTLIER_CODES if code < 0 or not mapping.column]
    is_code = np.isin(values, codes)
    if is_code.any():
        others = values[~is_code & np.isfinite(values)]
        if not len(others) and (mapping.column or "pres" in str(mapping.name)):
            return np.zeros(len(values), bool)
        limits = OUTLIER_RATIO * others.min(initial=0), OUTLIER_RATIO * others.max(initial=0)
        is_code &= ~_is_between(values, limits)
    return is_code


def _get_plausible_range(mapping: ColumnMapping) -> tuple[float, float]:
    column = mapping.column
    if not column:
        return -inf, inf
    minimum, maximum = PLAUSIBLE_RANGES.get(column.units, (-inf, inf))
    is_share = column.units is PERCENT and not column.allows_small_percentages
    if is_share or column.name.endswith("dir_deg"):
        minimum = 0
    if column.maximum < inf:
        maximum = min(column.maximum, MAX_STORM_WIND_MS if column.units is SPEED else inf)
    return max(minimum, column.minimum), maximum


def decode_values(
    source_values: FloatArray, values: FloatArray, mapping: ColumnMapping
) -> NDArray[np.bool_]:
    """Decode `values` in place, and return the mask of those that were codes for a missing value.

    `source_values` are the numbers as written, and `values` are the same in the canonical unit.
    """
    column = mapping.column
    units = column.units if column else ()
    minimum, maximum = _get_plausible_range(mapping)
    is_code = np.zeros(len(values), bool)
    is_unbounded = units not in PLAUSIBLE_RANGES and minimum == -inf
    if is_unbounded and (not column or (source_values < 0).any()):
        is_code = _find_outlier_codes(source_values, mapping)
    is_implausible = (values < minimum) | (values > maximum) | (source_values <= MAX_NEGATIVE_CODE)
    if is_implausible.any():
        candidates = source_values[is_implausible]
        is_match = np.isin(np.abs(candidates), CODES) | _is_between(candidates, CMA_CODE_RANGE)
        is_match |= candidates == TRACE_CODES[1]
        if units in PLAUSIBLE_RANGES:
            for bounds in NEGATIVE_CODE_RANGES:
                is_match |= _is_between(candidates, bounds)
        is_code[is_implausible] |= is_match
        if units is RAIN and mapping.unit:
            is_trace = is_implausible & np.isin(source_values, TRACE_CODES)
            is_amount = is_implausible & _is_between(source_values, CMA_PRECIPITATION_RANGE)
            values[is_trace] = 0
            values[is_amount] = source_values[is_amount] % 1000 / 10
            is_code &= ~is_trace
    values[is_code] = nan
    return is_code
