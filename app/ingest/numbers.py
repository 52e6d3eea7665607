"""Parsing of numbers with locale-specific marks, unit suffixes and missing-value markers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from math import inf, nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.ingest.columns import ColumnMapping
from app.ingest.missing_values import (
    FORMULA_ERRORS,
    MISSING_MARKERS,
    PLAUSIBLE_RANGES,
    WEATHER_MARKERS,
    decode_values,
)
from app.ingest.units import ANGLE, RAIN, SPEED, TEMPERATURE, Unit

CALM_WORDS = ("c", "calm", "静", "靜")
COMPASS_POINTS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw"
CHINESE_COMPASS_POINTS = (
    "北 北东北 东北 东东北 东 东东南 东南 南东南 南 南西南 西南 西西南 西 西西北 西北 北西北"
)
NAMED_VALUES = {
    ANGLE: {
        name: 22.5 * index
        for names in (
            COMPASS_POINTS,
            CHINESE_COMPASS_POINTS,
            CHINESE_COMPASS_POINTS.replace("东", "東"),
        )
        for index, name in enumerate(names.split())
    }
    | dict.fromkeys(CALM_WORDS, nan),
    RAIN: dict.fromkeys(["t", "tr", "trace", "微量"], 0.0),
    SPEED: dict.fromkeys(CALM_WORDS, 0.0),
}
SUBSTITUTIONS = {
    r"^零下": "-",
    # The speed that follows a wind force.
    r"^\d+\s*[级級](?:以上)?\s*\(((?:每秒)?\s*[\d.]+\s*\D+)\)$": r"\1",
    r"^每(秒|小[时時])\s*([\d.]+)\s*(\D+)$": r"\2\3/\1",
    # The scale ends at force 17, or 61.2 m/s. A stronger wind is read as the next band.
    r"^17\s*[级級]?以上$|^(>|大[于於]|超[过過])\s*17\s*[级級]?$": "18级",
}
SEXAGESIMAL = re.compile(
    r"(-?)(\d+)\s*[°度]\s*(\d+(?:\.\d+)?)\s*[′'分](?:\s*(\d+(?:\.\d+)?)\s*(?:′′|''|\"|秒))?"
)
NUMBER_AND_SUFFIX = re.compile(r"([-+]?(?:\d|[.,]\d)(?:[.,' ]?\d)*\.?(?:e[-+]?\d+)?)\s*(.*)")
NUMBER_PATTERNS = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{group}' ]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, group in {".": ",", ",": "."}.items()
}
"""By decimal mark. The other mark, an apostrophe or a space may separate groups of three digits."""


def detect_decimal_mark(columns: Iterable[pa.ChunkedArray]) -> str | None:
    """Return the mark that most unambiguous numbers use, or None if all are like `1,204`."""
    samples = [list(filter(None, column[:200].to_pylist())) for column in columns]
    value_counts = Counter(chain.from_iterable(samples))
    match_counts = {
        mark: sum(count for value, count in value_counts.items() if pattern.fullmatch(value))
        for mark, pattern in NUMBER_PATTERNS.items()
    }
    if match_counts[","] != match_counts["."]:
        return "," if match_counts[","] > match_counts["."] else "."
    for sample in samples:
        ambiguous_text = "".join(filter(NUMBER_PATTERNS[","].fullmatch, sample))
        # 1.204 is ambiguous only next to an integer such as 980, which a column that is formatted
        # to three decimals does not contain.
        if "," in ambiguous_text or ("." in ambiguous_text and any(map(str.isdecimal, sample))):
            return None
    return "."


def parse_numbers(
    raw_values: pa.ChunkedArray, mapping: ColumnMapping, decimal_mark: str, step: int | None = None
) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return `(values, is_sentinel)`, with the values in the canonical unit.

    A missing value is NaN and an unparseable one is infinite. `is_sentinel` marks the missing
    values that were written as a code, such as -9999. `step` is the seconds of an interval, which
    turns its energy into a power.
    """
    with suppress(pa.ArrowInvalid):
        return _convert_to_canonical_unit(_cast_to_float(raw_values, decimal_mark), mapping, step)

    # Parse only the distinct irregular values in Python, so that one "N/A" among millions of
    # numbers stays cheap.
    encoded = pc.dictionary_encode(raw_values.combine_chunks())
    distinct = encoded.dictionary
    is_plain = np.asarray(pc.match_substring_regex(distinct, rf"^-?\d+([{decimal_mark}]\d+)?$"))
    values = np.empty(len(distinct))
    values[is_plain] = _cast_to_float(distinct.filter(is_plain), decimal_mark)
    units = np.full(len(values), mapping.unit, dtype=object)
    irregular_values = distinct.filter(~is_plain).to_pylist()
    for index, text in zip(np.flatnonzero(~is_plain), irregular_values, strict=True):
        values[index], units[index] = _parse_value(text, mapping, decimal_mark)

    is_sentinel = np.zeros(len(values), dtype=bool)
    for unit in {mapping.unit, *units[~is_plain]}:
        has_unit = np.where(is_plain, unit is mapping.unit, False)
        has_unit[~is_plain] = [value_unit is unit for value_unit in units[~is_plain]]
        values[has_unit], is_sentinel[has_unit] = _convert_to_canonical_unit(
            values[has_unit], replace(mapping, unit=unit), step
        )
    indices = encoded.indices.to_numpy()
    return values[indices], is_sentinel[indices]


def _cast_to_float(raw_values: pa.ChunkedArray, decimal_mark: str) -> FloatArray:
    """Cast plain numbers, and blanks to NaN. Raise `pa.ArrowInvalid` for anything else."""
    if decimal_mark == ",":
        # A point is then a thousands separator. Replacing it makes the cast fail.
        raw_values = pc.replace_substring(pc.replace_substring(raw_values, ".", "_"), ",", ".")
    is_blank = pc.equal(raw_values, "")
    if pc.any(is_blank).as_py():
        raw_values = pc.if_else(is_blank, None, raw_values)
    return np.asarray(pc.cast(raw_values, pa.float64()).to_numpy(zero_copy_only=False))


def _convert_to_canonical_unit(
    source_values: FloatArray, mapping: ColumnMapping, step: int | None
) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return `(values, is_sentinel)`, with the sentinels replaced by NaN."""
    unit = mapping.unit
    values = unit.to_canonical(source_values) if unit else source_values.copy()
    if unit and unit.is_per_interval:
        values = values * (3600 / step) if step else np.where(np.isnan(values), nan, inf)
    return values, decode_values(source_values, values, mapping)


def _parse_value(text: str, mapping: ColumnMapping, decimal_mark: str) -> tuple[float, Unit | None]:
    """Return `(value, unit)`. A unit suffix overrides `mapping.unit`; invalid `text` gives inf."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-").strip().lstrip("'")
    units = mapping.column.units if mapping.column else ()
    if text in FORMULA_ERRORS and mapping.column and mapping.column.rejects_formula_errors:
        return inf, mapping.unit
    if text in MISSING_MARKERS or (text in WEATHER_MARKERS and units in PLAUSIBLE_RANGES):
        return nan, mapping.unit
    is_bearing = str(mapping.name).endswith("dir_deg")
    value_name = text.rstrip("风風")
    if (is_bearing or units is not ANGLE) and value_name in NAMED_VALUES.get(units, ()):
        return NAMED_VALUES[units][value_name], units[0]
    if units is ANGLE and (match := SEXAGESIMAL.fullmatch(text)):
        sign, *parts = match.groups()
        degrees = sum(float(part or 0) / 60**power for power, part in enumerate(parts))
        return round(-degrees if sign else degrees, 7), units[0]
    for pattern, replacement in SUBSTITUTIONS.items():
        text = re.sub(pattern, replacement, text)
    if not (match := NUMBER_AND_SUFFIX.fullmatch(text)):
        return inf, mapping.unit
    number, suffix = match.groups()
    if units is TEMPERATURE and suffix == "°":  # The degrees are those of the column.
        suffix = ""
    unit = mapping.column.find_unit(suffix) if suffix and mapping.column else mapping.unit
    # The only suffix that a custom feature accepts is the percent sign.
    if suffix and not unit and (mapping.column or suffix != "%"):
        return inf, mapping.unit
    for mark in (decimal_mark, *NUMBER_PATTERNS):
        if NUMBER_PATTERNS[mark].fullmatch(number):
            return float(re.sub(rf"[^-+\de{mark}]", "", number).replace(",", ".")), unit
    return inf, mapping.unit
