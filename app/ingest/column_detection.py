"""Decides what each column of a file holds, from its header and a sample of its values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from app.ingest import wide
from app.ingest.columns import ColumnMapping, ColumnSpec, normalize_header
from app.ingest.datetime_columns import map_time_parts
from app.ingest.header_mapping import deduplicate_mappings, map_headers
from app.ingest.header_matching import SCOPE_SUFFIX, apply_annotations, map_qualified_headers
from app.ingest.header_words import parse_phrase
from app.ingest.raw_table import RawTable
from app.ingest.units import is_known_unit


def detect_columns(
    sample: RawTable,
    columns: Sequence[ColumnSpec],
    corrections: Mapping[str, str],
    wide_format: wide.WideFormat | None = None,
    long_format_columns: Sequence[ColumnSpec] = (),
) -> list[ColumnMapping]:
    """Return one mapping onto `columns` per header of `sample`.

    `corrections` has normalized headers as keys. Any of `long_format_columns` rules out headers
    that are series or storm names.
    """
    mappings = map_headers(sample.headers, columns, corrections)
    mappings = [apply_annotations(mapping, columns) for mapping in mappings]
    has_time = any(column.name == "time" for column in columns)
    date_keys = wide.find_date_headers(mappings) if wide_format and has_time else {}
    if wide_format and date_keys:
        mappings = map_time_parts(sample, mappings, columns, corrections, has_date_headers=True)
        mappings = deduplicate_mappings(map_qualified_headers(mappings, columns, corrections))
        return wide.map_wide_columns(mappings, wide_format.value_column, date_keys, "date")

    mappings = deduplicate_mappings(map_time_parts(sample, mappings, columns, corrections))
    if wide_format and wide_format.has_time_headers:
        slot_keys, time_part = wide.find_slot_headers(sample, mappings, wide_format.value_column)
        if slot_keys:
            mappings = map_qualified_headers(mappings, columns, corrections)
            return wide.map_wide_columns(mappings, wide_format.value_column, slot_keys, time_part)

    long_mappings = map_qualified_headers(mappings, columns, corrections)
    long_mappings = _map_subheaders(sample, long_mappings, columns, corrections)
    if wide_format and wide_format.header_column:
        long_columns = (wide_format.value_column, wide_format.header_column, *long_format_columns)
        long_names = {column.name for column in long_columns}
        if not any(mapping.name in long_names for mapping in mappings):
            names = wide.find_named_headers(sample, mappings, wide_format.value_column)
            found_indices = [
                index for index, mapping in enumerate(long_mappings) if mapping.name in long_names
            ]
            wide_mappings = wide.map_wide_columns(mappings, wide_format.value_column, names)
            if _is_wide(wide_mappings, names, found_indices, sample):
                return wide_mappings
    return long_mappings


def _is_wide(
    wide_mappings: Sequence[ColumnMapping],
    names: Mapping[int, str],
    long_indices: list[int],
    sample: RawTable,
) -> bool:
    """Decide whether `names` are series, given the columns that a long table would have."""
    if len(names) == 1:  # One series is recognized by its unit, or by its own header level.
        ((index, name),) = names.items()
        mapping = wide_mappings[index]
        if (
            mapping.header in sample.subheaders
            and name != mapping.header
            and long_indices == [index]
        ):
            return bool(parse_phrase(name).tokens)
        is_named = not long_indices or bool(SCOPE_SUFFIX.search(mapping.header))
        return is_named and mapping.has_explicit_unit
    # A column such as "Total load" beside the series is their total.
    return bool(names) and all(
        "total" in parse_phrase(sample.headers[index]).qualifiers
        or (index in names and sample.headers[index] in sample.subheaders)
        for index in long_indices
    )


def _map_subheaders(
    sample: RawTable,
    mappings: list[ColumnMapping],
    columns: Sequence[ColumnSpec],
    corrections: Mapping[str, str],
) -> list[ColumnMapping]:
    """Map the unknown headers by their second row, which is a translation or has a group above."""
    subheaders = {
        index: subheader
        for index, mapping in enumerate(mappings)
        if mapping.is_custom_feature
        and normalize_header(mapping.header) not in corrections
        and (subheader := sample.subheaders.get(mapping.header))
        and not is_known_unit(subheader)
        # A group such as "Forecast" or "Cumulative" changes the meaning of the columns under it.
        and parse_phrase(mapping.header.removesuffix(subheader)).qualifiers.isdisjoint(
            {"forecast", "cumulative"}
        )
    }
    if not subheaders:
        return mappings
    candidates = map_headers(list(subheaders.values()), columns, {})
    candidates = map_qualified_headers(candidates, columns, {})
    names = [mapping.name for mapping in (*mappings, *candidates) if mapping.column]
    mappings = list(mappings)
    for index, candidate in zip(subheaders, candidates, strict=True):
        if candidate.column and names.count(candidate.name) == 1:
            mappings[index] = replace(candidate, header=mappings[index].header)
    return map_time_parts(sample, mappings, columns, corrections)
