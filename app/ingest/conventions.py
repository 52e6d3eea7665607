"""Resolves, once per file, everything that the conversion of its rows depends on."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow.compute as pc

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.column_units import resolve_units
from app.ingest.columns import ColumnMapping, ColumnSpec, has_canonical_headers
from app.ingest.errors import FileValidationError
from app.ingest.numbers import detect_decimal_mark
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.ingest.raw_table import RawTable
from app.ingest.source import prefix_location
from app.ingest.time_conventions import TimeResolver
from app.ingest.times import TimeConvention
from app.ingest.units import ANGLE, DATE_ORDER, PERCENT
from app.ingest.wide import WideFormat

DECIMAL_CHOICES = {"point": LazyText("A decimal point"), "comma": LazyText("A decimal comma")}


@dataclass(frozen=True)
class ParseContext:
    """What the territory and the file type contribute to the parsing of a file."""

    timezone: str
    columns: Sequence[ColumnSpec] = ()
    wide_format: WideFormat | None = None
    get_stored_step: Callable[[Sequence[str]], int | None] = lambda _series_ids: None
    """Returns the minutes between the stored readings of these series, if they agree on them."""
    get_stored_label: Callable[[Sequence[str]], str | None] = lambda _series_ids: None
    """Returns the time label of the last file of these series."""
    read_batches: Callable[[], Iterable[RawTable]] | None = None
    """Reads the whole file again. None if the sample is the whole file."""


@dataclass(frozen=True)
class Conventions:
    context: ParseContext
    mappings: Sequence[ColumnMapping]
    """With their final units."""
    decimal_mark: str
    percent_sign_columns: Sequence[str | None]
    times: Mapping[str, TimeConvention]
    """By column name."""
    is_zone_assumed: bool
    """Whether neither the file nor the user stated the zone of `time`."""
    notes: Sequence[LazyText]
    """For the import report."""


def resolve_conventions(
    sample: RawTable,
    mappings: Sequence[ColumnMapping],
    prompts: ImportPrompts,
    context: ParseContext,
) -> Conventions:
    """Resolve the conventions of the file that starts with `sample`, or raise a question."""
    mappings = resolve_units(sample, mappings, prompts)
    _validate_mappings(sample, mappings)
    decimal_mark = _resolve_decimal_mark(sample, mappings, prompts)
    percent_sign_columns = [
        mapping.name
        for index, mapping in enumerate(mappings)
        if mapping.unit in PERCENT
        and any(value[-1] in "%％" for value in sample.sample_column(index))
    ]
    if has_canonical_headers(mappings):  # An export must not be shifted a second time.
        prompts.time_answers.clear()
    times = {}
    notes: dict[str, LazyText] = {}
    is_zone_assumed = False
    list_series_ids = partial(_list_series_ids, sample, mappings, prompts)
    for name in _list_time_names(mappings):
        resolver = TimeResolver(
            sample,
            mappings,
            name,
            context.timezone,
            prompts,
            has_intervals=bool(context.wide_format and context.wide_format.has_time_headers),
            needs_step=name == "time" and _has_energy_unit(sample, mappings),
            get_stored_minutes=lambda: context.get_stored_step(list_series_ids()),
            get_stored_label=lambda: context.get_stored_label(list_series_ids()),
            read_batches=context.read_batches,
        )
        times[name] = resolver.resolve()
        notes |= {str(note): note for note in resolver.notes}
        is_zone_assumed |= name == "time" and resolver.is_zone_assumed
    return Conventions(
        context,
        mappings,
        decimal_mark,
        percent_sign_columns,
        times,
        is_zone_assumed,
        list(notes.values()),
    )


def _list_time_names(mappings: Sequence[ColumnMapping]) -> list[str]:
    names = [
        str(mapping.name) if mapping.wide_key is None else "time"
        for mapping in mappings
        if mapping.time_part
    ]
    return list(dict.fromkeys(names))


def _has_energy_unit(raw_table: RawTable, mappings: Sequence[ColumnMapping]) -> bool:
    """Return whether a power is given as the energy of each interval."""
    if any(mapping.unit and mapping.unit.is_per_interval for mapping in mappings):
        return True
    unit_columns = {
        mapping.unit_index: mapping.column for mapping in mappings if mapping.unit_index is not None
    }
    return any(
        unit.is_per_interval
        for index, column in unit_columns.items()
        if column
        for unit in filter(None, map(column.find_unit, raw_table.sample_column(index)))
    )


def _list_series_ids(
    sample: RawTable, mappings: Sequence[ColumnMapping], prompts: ImportPrompts
) -> list[str]:
    series_ids = [mapping.wide_key for mapping in mappings if isinstance(mapping.wide_key, str)]
    for mapping, column in zip(mappings, sample.columns, strict=False):
        if mapping.name == "series_id":
            series_ids = pc.unique(column).to_pylist()
    options = prompts.options
    if subject := options.subject or (None if series_ids else options.fallback_subject):
        series_ids = [subject]
    return series_ids


def _resolve_decimal_mark(
    sample: RawTable, mappings: Sequence[ColumnMapping], prompts: ImportPrompts
) -> str:
    """Return "." or ",", prompting the user if the numeric columns are ambiguous."""
    numeric_columns = (
        sample.columns[index]
        for index, mapping in enumerate(mappings)
        if (mapping.unit and mapping.unit not in DATE_ORDER)
        or (mapping.is_custom_feature and not mapping.needs_opt_in)
    )
    if decimal_mark := detect_decimal_mark(numeric_columns):
        return decimal_mark

    # An angle has no thousands separator, so any mark in one is the decimal mark.
    angle_text = "".join(
        value
        for index, mapping in enumerate(mappings)
        if mapping.unit in ANGLE
        for value in sample.sample_column(index)
    )
    for decimal_mark in (",", "."):
        if decimal_mark in angle_text:
            return decimal_mark

    text = prefix_location(
        sample.file_name, LazyText("Numbers such as 1,204 and 1.204 in this file have")
    )
    question = InputRequiredError("decimal", text, DECIMAL_CHOICES, "point")
    # A semicolon separator suggests a decimal comma, so the default is not safe there.
    answer = prompts.resolve_question(question, must_answer=sample.separator == ";")
    return "," if answer == "comma" else "."


def _validate_mappings(sample: RawTable, mappings: Sequence[ColumnMapping]) -> None:
    """Raise `FileValidationError` for duplicate columns and unrecognized units."""
    keys = [(mapping.name, mapping.wide_key, mapping.time_part) for mapping in mappings]
    key_counts = Counter(keys)
    errors = []
    unknown_unit_names = set()
    for key, mapping in zip(keys, mappings, strict=True):
        name = mapping.column.identifier if mapping.column else mapping.name
        # `pop` reports a duplicate only once.
        if mapping.name and key_counts.pop(key, 0) > 1:
            code = "repeated_column"
            text = LazyText("Two columns both hold {name}. Remove or ignore one.", name=name)
        elif mapping.column and mapping.column.units and not mapping.unit:
            if mapping.name in unknown_unit_names:
                continue
            unknown_unit_names.add(mapping.name)
            code = "unknown_unit"
            text = LazyText(
                "The file states a unit that is not known for {name}. Say which it is (--unit, or "
                "--column HEADER={name}:UNIT): {units}.",
                name=name,
                units=", ".join(unit.name for unit in mapping.column.units),
            )
        else:
            continue
        text = prefix_location(sample.file_name, text, sample.header_row, mapping.header)
        errors.append(AppError(code, text))
    if errors:
        raise FileValidationError(errors)
