"""Resolves the unit of each numeric column.

It is taken from the first source that has one: a correction, a row of units, the header, a unit
column, the title, `--unit`, and the column's default.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import pyarrow.compute as pc

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.columns import (
    BRACKETS,
    CORRECTION_RANK,
    ColumnMapping,
    ColumnSpec,
    extract_unit,
)
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.ingest.raw_table import RawTable
from app.ingest.source import prefix_location, truncate_text
from app.ingest.units import (
    ANGLE,
    COUNT,
    DATE_ORDER,
    ELECTRICAL_UNIT,
    RAIN,
    RATING,
    TEMPERATURE,
    Unit,
    is_known_unit,
    normalize_text,
)

UNIT_HEADERS = ("unit", "units", "uom", "unitofmeasure", "单位", "單位", "计量单位")
TITLE_UNIT = re.compile(
    r"(?:[单單]位[为為是]?|units?|\bin\b)\s*[:：=]?\s*((?:[^\s;)。]|(?<=[\d,]) )+)", re.IGNORECASE
)
BARE_TITLE_UNIT = re.compile(r"(?<![\w.])(?<!\d )[kMG]Wh?\b")
NOAA_UNITS = {"0.1°C": "0.1mm", "°F": "in", "°C": "mm"}
"""NOAA's files state no unit, and have one of these pairs for temperature and precipitation."""
NOAA_HEADER = re.compile("(TMAX|TMIN|TAVG|PRCP)(_ATTRIBUTES)?")
ANY_TEMPERATURE = ColumnSpec("temp_c", LazyText("Temperature"), units=TEMPERATURE)
MAX_TEMPERATURES = {"0.1°C": 600, "°F": 135, "°C": 60}


def _needs_unit(mapping: ColumnMapping) -> bool:
    column = mapping.column
    is_numeric = column and column.units and column.units is not DATE_ORDER
    return bool(is_numeric) and not mapping.has_explicit_unit


def _set_unit(mapping: ColumnMapping, unit: Unit | None) -> ColumnMapping:
    """Set a stated `unit`. None is a unit that the column does not have, which is an error."""
    return replace(mapping, unit=unit, has_explicit_unit=True)


def _apply_subheader(mapping: ColumnMapping, subheader: str) -> ColumnMapping:
    column = mapping.column
    if not column or not column.units or column.units is DATE_ORDER:
        return mapping
    if mapping.rank == CORRECTION_RANK and mapping.has_explicit_unit:
        return mapping
    if unit := column.find_unit(subheader) or extract_unit(subheader, column)[0]:
        return _set_unit(mapping, unit)
    if _needs_unit(mapping) and column.units is not ANGLE and is_known_unit(subheader):
        # Under a series' name, another unit is another quantity.
        is_series = isinstance(mapping.wide_key, str)
        return ColumnMapping(mapping.header) if is_series else _set_unit(mapping, None)
    return mapping


def _apply_unit_columns(sample: RawTable, mappings: list[ColumnMapping]) -> list[ColumnMapping]:
    """Link each column without a unit to a column that gives the unit of each row."""
    mappings = list(mappings)
    for unit_index, header in enumerate(sample.headers):
        if normalize_text(header) not in UNIT_HEADERS or mappings[unit_index].column:
            continue
        spellings = list(filter(None, pc.unique(sample.columns[unit_index]).to_pylist()))
        for index, mapping in enumerate(mappings):
            if not mapping.column or not _needs_unit(mapping):
                continue
            unit = mapping.column.find_first_unit(spellings)
            if unit or _has_other_electrical_unit(mapping.column, spellings):
                mappings[index] = replace(_set_unit(mapping, unit), unit_index=unit_index)
                mappings[unit_index] = ColumnMapping(header)
    return mappings


def _has_other_electrical_unit(column: ColumnSpec, spellings: Sequence[str]) -> bool:
    """Return whether `column` is a power or an energy, and `spellings` has a unit such as kVA."""
    is_electrical = any(ELECTRICAL_UNIT.fullmatch(unit.name) for unit in column.units)
    return is_electrical and any(map(ELECTRICAL_UNIT.fullmatch, spellings))


def _apply_title(title: str, mappings: list[ColumnMapping]) -> list[ColumnMapping]:
    """Apply the units that `title` states, as in 单位：万千瓦."""
    title = unicodedata.normalize("NFKC", title)

    def split_spellings(texts: list[str]) -> list[str]:
        return [item.strip(" .(") for text in texts for item in re.split("[、,]", text)]

    stated = split_spellings(TITLE_UNIT.findall(title))
    # In "North Farm (100 MW)", the brackets hold a rating.
    implied = [item for item in split_spellings(BRACKETS.findall(title)) if not RATING.match(item)]
    spellings = list(filter(normalize_text, [*stated, *implied, *BARE_TITLE_UNIT.findall(title)]))
    columns = {mapping.name: mapping.column for mapping in mappings if _needs_unit(mapping)}
    units = {
        name: min(
            filter(None, map(column.find_unit, spellings)),
            key=lambda unit: unit.is_per_interval,
            default=None,
        )
        for name, column in columns.items()
        if column
    }
    is_unit_used = any(
        mapping.column.find_first_unit(stated) for mapping in mappings if mapping.column
    )
    return [
        _set_unit(mapping, units[mapping.name])
        if mapping.column
        and _needs_unit(mapping)
        and (
            units[mapping.name]
            or (not is_unit_used and _has_other_electrical_unit(mapping.column, stated))
        )
        else mapping
        for mapping in mappings
    ]


def _resolve_noaa_units(
    sample: RawTable, mappings: list[ColumnMapping], prompts: ImportPrompts
) -> list[ColumnMapping]:
    """Choose among `NOAA_UNITS` by the values, or else ask."""
    indices = [
        index
        for index, mapping in enumerate(mappings)
        if _needs_unit(mapping) and NOAA_HEADER.fullmatch(mapping.header)
    ]
    if not indices or not {"STATION", "DATE"} <= set(sample.headers):
        return mappings
    candidates = set(NOAA_UNITS)
    for index in indices:
        texts = [text for text in sample.sample_column(index) if re.fullmatch(r"-?\d+\.?\d*", text)]
        decimal_count = max((len(text.partition(".")[2]) for text in texts), default=None)
        if decimal_count:
            candidates.discard("0.1°C")
        if mappings[index].header != "PRCP":
            maximum = max((abs(float(text)) for text in texts if "999" not in text), default=0)
            candidates &= {name for name, limit in MAX_TEMPERATURES.items() if maximum <= limit}
        elif decimal_count == 2:
            candidates &= {"°F"}
    text = prefix_location(
        sample.file_name,
        LazyText("NOAA publishes this layout in several units. Which does this file use (--unit)?"),
        column=mappings[indices[0]].header,
    )
    choices = {name: f"{name}, {rain_unit}" for name, rain_unit in NOAA_UNITS.items()}
    answer = next(iter(candidates)) if len(candidates) == 1 else None
    if spelling := prompts.options.answers.get("unit"):
        unit = ANY_TEMPERATURE.find_unit(spelling)
        answer = unit.name if unit else None
        if answer not in choices:
            raise _create_unit_error(spelling, list(choices))
    name = prompts.record_answer(InputRequiredError("unit", text, choices, None), answer)
    for index in indices:
        if column := mappings[index].column:
            unit = column.find_unit(NOAA_UNITS[name] if column.units is RAIN else name)
            mappings[index] = _set_unit(mappings[index], unit)
    return mappings


def _create_unit_error(spelling: str, names: Sequence[str]) -> AppError:
    text = LazyText(
        "“{unit}” is not a unit of this file's values. Use one of: {units}.",
        unit=truncate_text(spelling),
        units=", ".join(names),
    )
    return AppError("bad_answer", text)


def _apply_answer(mappings: list[ColumnMapping], prompts: ImportPrompts) -> list[ColumnMapping]:
    """Apply `--unit` to the columns that state no unit, and offer it for a wide file.

    A wide column's default is the first unit that another wide column states.
    """
    spelling = prompts.options.answers.get("unit")
    pending = [mapping for mapping in mappings if _needs_unit(mapping)]
    wide_mappings = [mapping for mapping in mappings if mapping.wide_key is not None]
    column = next((item.column for item in pending if item.wide_key is not None), None)
    if not spelling and column and column.units is not COUNT:
        stated_units = [item.unit for item in wide_mappings if item.has_explicit_unit and item.unit]
        spelling = (*stated_units, *column.units)[0].name
    if not spelling or not pending:
        return mappings
    columns = {item.name: item.column for item in mappings if item.column and item.column.units}
    units = {name: column.find_unit(spelling) for name, column in columns.items()}
    if not any(units.values()):
        names = [unit.name for item in pending[:1] if item.column for unit in item.column.units]
        raise _create_unit_error(spelling, names)
    for mapping in pending:
        if mapping.column and (unit := units[mapping.name]):
            labels = {item.name: item.label for item in (*mapping.column.units, unit)}
            text = LazyText("The values in this file are in")
            prompts.record_answer(InputRequiredError("unit", text, labels, unit.name), unit.name)
            break
    return [
        _set_unit(mapping, units[mapping.name])
        if _needs_unit(mapping) and units[mapping.name]
        else mapping
        for mapping in mappings
    ]


def resolve_units(
    sample: RawTable, mappings: Sequence[ColumnMapping], prompts: ImportPrompts
) -> list[ColumnMapping]:
    """Return `mappings` with their final units. A stated unit that is unknown gives None."""
    resolved = [
        _apply_subheader(mapping, sample.subheaders[mapping.header])
        if mapping.header in sample.subheaders
        else mapping
        for mapping in mappings
    ]
    resolved = _apply_unit_columns(sample, resolved)
    if sample.title:
        resolved = _apply_title(sample.title, resolved)
    if prompts.options.answers.get("unit"):  # It also replaces a unit that is unknown.
        resolved = [
            mapping if mapping.unit else replace(mapping, has_explicit_unit=False, unit_index=None)
            for mapping in resolved
        ]
    return _apply_answer(_resolve_noaa_units(sample, resolved, prompts), prompts)
