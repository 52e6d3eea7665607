"""The mapping of a file's headers to columns, with the user's corrections applied."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.columns import (
    BRACKETS,
    CORRECTION_RANK,
    FEATURE,
    IGNORE,
    ColumnMapping,
    ColumnSpec,
    extract_unit,
    map_to_custom_feature,
    match_header,
    normalize_header,
)
from app.ingest.units import ANGLE, DATE_ORDER, is_known_unit, normalize_text
from app.ingest.zones import LOCAL, UTC, parse_zone

ROW_NUMBER_HEADERS = frozenset(
    {"", "index", "no", "row", "fid", "objectid", "unnamed0", "序号", "序號"}
)


def map_headers(
    headers: Sequence[str], columns: Sequence[ColumnSpec], corrections: Mapping[str, str]
) -> list[ColumnMapping]:
    """Return one mapping per header.

    `corrections` maps a header to `column`, `column:unit`, `FEATURE` or `IGNORE`.
    """
    targets = {normalize_header(header): target for header, target in corrections.items()}
    mappings = []
    for header in headers:
        if (target := targets.get(normalize_header(header))) is not None:
            mappings.append(_apply_correction(header, target.strip(), columns))
        elif normalize_text(header) in ROW_NUMBER_HEADERS:
            mappings.append(ColumnMapping(header))
        else:
            mappings.append(match_header(header, columns) or map_to_custom_feature(header))
    return mappings


def deduplicate_mappings(mappings: Sequence[ColumnMapping]) -> list[ColumnMapping]:
    """Ignore every column whose name another mapping claims with a lower rank."""
    min_ranks: dict[str | None, int] = {}
    for mapping in mappings:
        min_ranks[mapping.name] = min(mapping.rank, min_ranks.get(mapping.name, mapping.rank))
    return [
        mapping if mapping.rank == min_ranks[mapping.name] else ColumnMapping(mapping.header)
        for mapping in mappings
    ]


def _apply_correction(header: str, target: str, columns: Sequence[ColumnSpec]) -> ColumnMapping:
    if target in (IGNORE, ""):
        return ColumnMapping(header)
    if target == FEATURE:
        return map_to_custom_feature(header)
    name, _, spelling = target.partition(":")
    column = next((column for column in columns if column.name == name), None)
    if column is None:
        text = LazyText(
            "“{name}” is not a column of this kind of file. Use one of: {names}.",
            name=name,
            names=", ".join([*(column.name for column in columns), FEATURE, IGNORE]),
        )
        raise AppError("unknown_column", text)
    if column.units is DATE_ORDER:
        return _apply_time_correction(header, column, spelling)
    unit = column.find_unit(spelling) if spelling else extract_unit(header, column)[0]
    if spelling and unit is None:
        raise _create_unit_error(spelling, column)
    if unit is None and column.units and not _has_other_unit(header, column):
        return ColumnMapping(header, name, column, column.canonical_unit, CORRECTION_RANK)
    return ColumnMapping(header, name, column, unit, CORRECTION_RANK, bool(column.units))


def _apply_time_correction(header: str, column: ColumnSpec, spelling: str) -> ColumnMapping:
    """Map `header` to a time column. `spelling` is empty, a date order or a time zone."""
    unit = column.find_unit(spelling) if spelling else extract_unit(header, column)[0]
    zone = {"auto": LOCAL, "utc": UTC}.get(spelling.lower()) or parse_zone(spelling)
    if spelling and not unit and not zone:
        raise _create_unit_error(spelling, column)
    unit = unit or column.canonical_unit
    zone = LOCAL if spelling.lower() == LOCAL else zone
    return ColumnMapping(header, column.name, column, unit, CORRECTION_RANK, zone=zone)


def _has_other_unit(header: str, column: ColumnSpec) -> bool:
    """Return whether `header` has a unit of another quantity in its brackets."""
    if column.units is ANGLE:  # Projected coordinates are in metres.
        return False
    annotations = BRACKETS.findall(unicodedata.normalize("NFKC", header))
    # A height or a duration, such as (10m) or (1h), qualifies the name.
    return any(is_known_unit(text) and not re.match("[1-9]", text) for text in annotations)


def _create_unit_error(spelling: str, column: ColumnSpec) -> AppError:
    text = LazyText(
        "“{unit}” is not a unit of {name}. Use one of: {units}.",
        unit=spelling,
        name=column.name,
        units=", ".join(unit.name for unit in column.units),
    )
    return AppError("unknown_unit", text)
