"""Detection of wide files, which have one column per time of day, date, series or storm."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np

from app.ingest.columns import BRACKETS, ColumnMapping, ColumnSpec, TimePart, extract_unit
from app.ingest.header_matching import find_column
from app.ingest.header_words import parse_phrase
from app.ingest.missing_values import MISSING_MARKERS
from app.ingest.numbers import NUMBER_AND_SUFFIX
from app.ingest.periods import PERIOD_STEPS, get_step_for_count
from app.ingest.raw_table import RawTable
from app.ingest.time_headers import find_named_part
from app.ingest.time_text import parse_time_text
from app.ingest.totals import is_total_header
from app.ingest.units import COUNT, Unit

DAY_MINUTES = 1440
MIN_SLOT_COUNT = 24
SAMPLE_SIZE = 50
TIME_HEADER = re.compile(
    r"(?:1899-12-3\d |(?P<next_day>1900-01-0\d ))?\D*?(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::00)?|[时時点](?P<chinese_minute>\d\d)?分?|(?P<compact_minute>\d\d))"
    r"\s*(?P<meridiem>[ap]m)?(?:\s*[-~至]\s*\d\d?:\d\d)?"
)
SPREADSHEET_DAY_END = "1900-01-01"
"""What a workbook gives for 24:00 in the format `h:mm`."""
NUMBERED_HEADER = re.compile(r"(\D*)(\d{1,3})(\D*)")
PERIOD_AFFIX = re.compile(r"(p|sp|period|interval|he|hour|第?[时時]段|第?点)?[ _]?")
NONZERO_FRACTION = re.compile(r"\.\d*[1-9]")
OTHER_QUANTITY = re.compile(
    r"((?<!low.)(?<!high.)volt(age)?|current|reactive|temp(erature)?|humid(ity)?|factor|price)s?"
    r"(?![a-z])|电压|電壓|电流|電流|无功|虛功|温度|气温|湿度|因数|电价|"
    r"[(\[](k?v|k?a|[km]var|[km]va|°c|%|hz)[)\]]|[ _/][km]var?h?$"
)
NOT_A_READING = re.compile(r"limit|capacity|rating|rated|限[额值]|容量|上限", re.IGNORECASE)
WEATHER_QUANTITY = re.compile(
    r"(?<![a-z])(w[sd]|wspd|win|wind(speed)?|gusts?|pre|prcp|precip|rain|tp|[uv]10)(?![a-z])|"
    r"[风風][速力向]|[阵陣][风風]|降[水雨]|雨量"
)

type WideKeys = Mapping[int, int | str]
"""The `ColumnMapping.wide_key` of each wide column, by column index."""


@dataclass(frozen=True)
class WideFormat:
    """The wide layouts that a file type accepts."""

    value_column: ColumnSpec
    """The column whose values the wide columns hold."""
    has_time_headers: bool = False
    """Whether the headers may be times of day, with one row per day."""
    header_column: ColumnSpec | None = None
    """The column whose values the headers may be, such as series ids or storm names."""


def _strip_header(header: str) -> str:
    """Remove the bracketed text from `header`, and fold its case and width."""
    return BRACKETS.sub("", unicodedata.normalize("NFKC", header)).casefold().strip()


def parse_minute_of_day(header: str) -> int | None:
    if header == SPREADSHEET_DAY_END:
        return DAY_MINUTES
    if not (match := TIME_HEADER.fullmatch(_strip_header(header))):
        return None
    hour = int(match["hour"])
    minute = int(match["minute"] or match["chinese_minute"] or match["compact_minute"] or 0)
    if match["meridiem"]:
        hour %= 12
    if match["meridiem"] == "pm":
        hour += 12
    minute_of_day = 60 * hour + minute
    if match["next_day"]:
        minute_of_day += DAY_MINUTES
    return minute_of_day if minute < 60 and minute_of_day <= DAY_MINUTES else None


def _find_period_headers(headers: Sequence[str], *, allows_partial_day: bool) -> dict[int, int]:
    """Return the numbers by column index of a sequence from midnight, such as P1 to P96."""
    sequences: dict[tuple[str, str], dict[int, int]] = {}
    for index, header in enumerate(headers):
        if match := NUMBERED_HEADER.fullmatch(_strip_header(header)):
            prefix, digits, suffix = match.groups()
            sequences.setdefault((prefix, suffix), {})[index] = int(digits)
    for affixes, numbers in sequences.items():
        first = min(numbers.values())
        if first > 1 or max(numbers.values()) != first + len(numbers) - 1:
            continue
        is_partial_day = allows_partial_day and PERIOD_AFFIX.fullmatch("".join(affixes))
        if get_step_for_count(len(numbers)) or (is_partial_day and len(numbers) > 1):
            return numbers
    return {}


def _find_clock_headers(headers: Sequence[str], *, allows_partial_day: bool) -> dict[int, int]:
    """Return the minutes by column index of headers that are times of day."""
    minutes_by_index = {
        index: minute
        for index, header in enumerate(headers)
        if (minute := parse_minute_of_day(header)) is not None
    }
    # Without a colon, only a whole day tells times from ids, such as the buses 1001 and 1002.
    is_certain = allows_partial_day and all(":" in headers[index] for index in minutes_by_index)
    if len(minutes_by_index) < (2 if is_certain else MIN_SLOT_COUNT):
        return {}
    minutes = np.array(list(minutes_by_index.values()))
    step = int(np.median(np.diff(np.sort(minutes))))
    is_decrease = np.diff(minutes) < 0
    if is_decrease.sum() == 1:  # The headers continue past midnight, into the next day.
        minutes[is_decrease.argmax() + 1 :] += DAY_MINUTES
    if not is_certain and (60 * step not in PERIOD_STEPS or np.ptp(minutes) <= 20 * 60):
        return {}
    day_end = minutes.min() + DAY_MINUTES
    return {
        index: minute
        for index, minute in zip(minutes_by_index, minutes.tolist(), strict=True)
        if minute < day_end
    }


def find_slot_headers(
    raw_table: RawTable, mappings: Sequence[ColumnMapping], value_column: ColumnSpec
) -> tuple[WideKeys, TimePart]:
    """Return the headers that are times of day or period numbers, if the rows are days."""
    parts = {
        mapping.time_part: index for index, mapping in enumerate(mappings) if mapping.name == "time"
    }
    if not parts or parts.keys() & {"clock", "hhmm", "hour", "period"}:
        return {}, "clock"
    dates = set(raw_table.sample_column(parts["date"])) if "date" in parts else set()
    # If the rows have a time of day, headers such as B1 to B24 are bus names.
    if any(parse_time_text(date).is_after_midnight for date in dates):
        return {}, "clock"
    allows_partial_day = all(mapping.name != value_column.name for mapping in mappings)
    clocks = _find_clock_headers(raw_table.headers, allows_partial_day=allows_partial_day)
    periods = _find_period_headers(raw_table.headers, allows_partial_day=allows_partial_day)
    is_one_midnight = len(dates) == 1 and parse_time_text(min(dates)).second == 0
    if is_one_midnight and not clocks:
        affixes = {re.sub(r"\d", "", _strip_header(raw_table.headers[index])) for index in periods}
        if not get_step_for_count(len(periods)) or not all(map(PERIOD_AFFIX.fullmatch, affixes)):
            return {}, "clock"
    # The longer match wins, because 1点 to 96点 are period numbers rather than hours.
    if len(periods) > len(clocks) + 1 or (periods and not clocks):
        return periods, "period"
    return clocks, "clock"


def find_date_headers(mappings: Sequence[ColumnMapping]) -> WideKeys:
    """Return the position of each header that is a date or a timestamp, if there are several."""
    indices = [
        index
        for index, mapping in enumerate(mappings)
        if mapping.is_custom_feature
        and re.search(r"\d[-/.年 ]\w+[-/.月 ]\d|^20\d{6}$", mapping.header)
        and not mapping.header.startswith(SPREADSHEET_DAY_END)
        and isfinite(min(parse_time_text(mapping.header)[:3]))
    ]
    return {index: position for position, index in enumerate(indices)} if len(indices) > 1 else {}


def _split_levels(raw_table: RawTable, header: str, column: ColumnSpec) -> str | None:
    """Return the name in a two-level header whose other level is `column`, such as 甲 有功(MW)."""
    lower = raw_table.subheaders.get(header, "")
    lower = lower if header.endswith(lower) else lower.rpartition(" (")[0]
    if not lower or not header.endswith(f" {lower}"):
        return None
    upper = header.removesuffix(lower).strip()
    if find_column(lower, [column]) or extract_unit(lower, column)[1].upper() in ("P", ""):
        return upper
    return lower if find_column(upper, [column]) else None


def _remove_units(
    headers: Mapping[int, str], column: ColumnSpec
) -> dict[int, tuple[str, Unit | None]]:
    """Return the name and the unit in each of `headers`."""
    results = {
        index: extract_unit(header, column, is_name=True) for index, header in headers.items()
    }
    # A final W is a unit only if every name has one, because it may stand for West.
    if all(re.search(r"[ _/]W$", header) for header in headers.values()):
        results = {index: extract_unit(header, column) for index, header in headers.items()}
    return {
        index: (name if unit and name else headers[index], unit)
        for index, (unit, name) in results.items()
    }


def find_named_headers(
    raw_table: RawTable, mappings: Sequence[ColumnMapping], value_column: ColumnSpec
) -> dict[int, str]:
    """Return the series or storm names in the headers of numeric columns, by column index."""
    headers = {}
    for index, mapping in enumerate(mappings):
        header = unicodedata.normalize("NFKC", mapping.header).casefold()
        if not mapping.is_custom_feature or find_named_part(header):
            continue
        sample = raw_table.sample_column(index, SAMPLE_SIZE)
        values = [value for value in sample if value.casefold() not in MISSING_MARKERS]
        numbers = [value for value in values if NUMBER_AND_SUFFIX.fullmatch(value)]
        if value_column.units is COUNT and (
            any(map(NONZERO_FRACTION.search, numbers)) or WEATHER_QUANTITY.search(header)
        ):
            return {}  # These are not counts, but weather with unrecognized headers.
        is_reading = "forecast" not in parse_phrase(header).qualifiers
        if 2 * len(numbers) >= len(values) and is_reading and not OTHER_QUANTITY.search(header):
            headers[index] = mapping.header
    level_names = {
        index: name
        for index, header in headers.items()
        if (name := _split_levels(raw_table, header, value_column))
    }
    names = level_names or {
        index: name for index, (name, _) in _remove_units(headers, value_column).items()
    }
    return {
        index: name
        for index, name in names.items()
        if not is_total_header(_strip_header(name)) and not NOT_A_READING.search(name)
    }


def map_wide_columns(
    mappings: Sequence[ColumnMapping],
    value_column: ColumnSpec,
    wide_keys: WideKeys,
    time_part: TimePart | None = None,
) -> list[ColumnMapping]:
    """Map each column of `wide_keys` to `value_column`, and ignore the unknown columns."""
    headers = {index: mappings[index].header for index in wide_keys}
    units = _remove_units(headers, value_column)
    wide_mappings = []
    for index, mapping in enumerate(mappings):
        if index in wide_keys and mapping.name is not None:
            is_corrected = mapping.column is value_column and mapping.has_explicit_unit
            unit = mapping.unit if is_corrected else units[index][1]
            mapping = ColumnMapping(
                mapping.header,
                value_column.name,
                value_column,
                unit or value_column.canonical_unit,
                has_explicit_unit=unit is not None,
                wide_key=wide_keys[index],
                time_part=time_part,
            )
        elif mapping.is_custom_feature or mapping.name == value_column.name:
            mapping = ColumnMapping(mapping.header)
        wide_mappings.append(mapping)
    return wide_mappings
