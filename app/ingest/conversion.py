"""Applies a file's conventions to its rows: text becomes canonical numbers, times and ids."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from app.core.errors import AppError
from app.core.types import FloatArray, IntArray
from app.i18n import LazyText
from app.ingest.columns import ColumnMapping, match_header, normalize_header
from app.ingest.conventions import Conventions, ParseContext, resolve_conventions
from app.ingest.dictionary_encoding import encode_column
from app.ingest.errors import WIDE_LABEL_STRIDE, RowValidationError
from app.ingest.long_table import CellOrder, WideCells, list_wide_indices
from app.ingest.numbers import parse_numbers
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import RawTable, create_no_rows_error
from app.ingest.row_labels import LABEL_PREFIX
from app.ingest.series_groups import SERIES_ID
from app.ingest.source import prefix_location, truncate_text
from app.ingest.time_rows import LongRows, TimeConverter
from app.ingest.times import DatetimeArray
from app.ingest.units import PERCENT
from app.ingest.writers import ESCAPED_FORMULA

ROUNDED_ID = r"^\d([.,]\d+)?[eE]\+\d+$"
TEXT_FORMULA = r'^="(.*)"$'
"""The form `="007"`, which exports use to stop a spreadsheet from converting an id to a number."""
MIN_REGISTER_ROWS = 24
"""Energies that never fall in this many rows are probably the readings of a meter's register."""


def parse_table(
    raw_table: RawTable,
    mappings: Sequence[ColumnMapping],
    prompts: ImportPrompts,
    context: ParseContext,
) -> tuple[ParsedTable, list[AppError]]:
    """Resolve and convert a file that is one batch."""
    conventions = resolve_conventions(raw_table, mappings, prompts, context)
    table, errors = TableConverter(conventions, prompts).convert(raw_table)
    if not len(table.frame) and not errors:
        raise create_no_rows_error(raw_table)
    return table, errors


@dataclass
class TableConverter:
    """Converts the batches of one file, and remembers what its first values settled."""

    conventions: Conventions
    prompts: ImportPrompts
    is_text_feature: dict[str | None, bool] = field(default_factory=dict)
    is_fraction: dict[str | None, bool] = field(default_factory=dict)

    @cached_property
    def time_converters(self) -> dict[str, TimeConverter]:
        return {
            name: TimeConverter(self.conventions, name, self.prompts, convention)
            for name, convention in self.conventions.times.items()
        }

    def convert(self, batch: RawTable) -> tuple[ParsedTable, list[AppError]]:
        """Return the long table of the valid rows of `batch`, and the errors of the invalid ones.

        The mapped columns of `batch` are released.
        """
        conventions = self.conventions
        parser = _BatchParser(self, batch)
        frame = parser.build_frame()
        for index, mapping in enumerate(conventions.mappings):
            if mapping.name:
                batch.columns[index] = None  # The text of a large file dominates memory use.
        if parser.errors:
            invalid_rows = np.concatenate([error.rows for error in parser.errors])
            frame = frame[~np.isin(frame.index % WIDE_LABEL_STRIDE, invalid_rows)]
        table = ParsedTable(
            file_name=batch.file_name,
            header_row=batch.header_row,
            mappings=conventions.mappings,
            frame=frame,
            prompts=self.prompts,
            percent_sign_columns=conventions.percent_sign_columns,
            repeated_hour_rows=parser.repeated_hour_rows,
            row_counts=Counter(skipped=batch.skipped_count, coded=parser.code_count),
            title=batch.title,
            notes=conventions.notes,
            columns=conventions.context.columns,
        )
        return table, list(parser.errors)


def _is_fraction_column(values: FloatArray) -> bool:
    """Detect percentages stored as fractions: a spreadsheet displays 72% but stores 0.72."""
    magnitudes = np.abs(values[np.isfinite(values) & (values != 0)])
    return bool(len(magnitudes) and np.quantile(magnitudes, 0.9) <= 1 and magnitudes.min() < 1)


@dataclass
class _BatchParser:
    """Parses the columns of one batch, and accumulates their row errors."""

    converter: TableConverter
    batch: RawTable
    errors: list[RowValidationError] = field(default_factory=list)
    invalid_columns: set[str | None] = field(default_factory=set)
    repeated_hour_rows: dict[str | None, IntArray] = field(default_factory=dict)
    code_count: int = 0
    """The number of missing values that were written as a code, such as -9999."""

    @property
    def conventions(self) -> Conventions:
        return self.converter.conventions

    def build_frame(self) -> pd.DataFrame:
        mappings = self.conventions.mappings
        columns: dict[Any, Any] = {}
        for index, mapping in enumerate(mappings):
            if mapping.name and mapping.wide_key is None:
                columns[mapping.name] = None if mapping.time_part else self._parse_column(index)
            elif self._is_outranked_text(mapping):
                columns[LABEL_PREFIX + mapping.header] = self._parse_text(index)
        labels = self.batch.row_numbers
        cells = None
        if wide_indices := list_wide_indices(mappings):
            values = self._parse_wide_columns(wide_indices)
            is_filled = ~np.isnan(values)
            keys = [mappings[index].wide_key for index in wide_indices]
            has_named_columns = isinstance(keys[0], str)
            # A batch is sorted by series next, so the values of each column stay together.
            order: CellOrder = "F" if self.batch.is_batch and has_named_columns else "C"
            cells = WideCells.from_mask(is_filled, wide_indices, order)
            labels = cells.get_labels(labels)
            columns = {
                name: None if column is None else column.take(cells.rows)
                for name, column in columns.items()
            }
            columns[mappings[wide_indices[0]].name] = values.ravel(order)[is_filled.ravel(order)]
            wide_format = self.conventions.context.wide_format
            if wide_format and wide_format.header_column and has_named_columns:
                names = pd.array(list(map(str, keys)), dtype="str")
                name = wide_format.header_column.name
                columns[name] = self._decode_texts(name, names, cells.positions)
        rows = LongRows(self.batch, cells, labels, columns.get(SERIES_ID))
        for name in self.conventions.times:
            columns[name] = self._parse_times(name, rows)
        # A column with only invalid values is retained, so that it is not also reported as missing.
        filled_columns = {
            name: column
            for name, column in columns.items()
            if name in self.invalid_columns or not pd.isna(column).all()
        }
        return pd.DataFrame(filled_columns, index=labels, copy=False)

    def _is_outranked_text(self, mapping: ColumnMapping) -> bool:
        """Return whether `mapping` is of an outranked text column, as a turbine beside its farm."""
        corrected_headers = map(normalize_header, self.converter.prompts.options.columns)
        if mapping.name or normalize_header(mapping.header) in corrected_headers:
            return False
        match = match_header(mapping.header, self.conventions.context.columns)
        return bool(match and match.column and not match.column.units)

    def _parse_column(self, index: int) -> Any:
        """Return an array of floats or strings, as the mapping of column `index` requires."""
        mapping = self.conventions.mappings[index]
        is_text_feature = self.converter.is_text_feature
        if mapping.needs_opt_in or is_text_feature.get(mapping.name):
            return self._parse_text(index)
        if mapping.column and not mapping.column.units:
            return self._parse_text(index)
        values, code_count = self._parse_numbers([index])
        if (
            not mapping.column
            and mapping.name not in is_text_feature
            and not np.isnan(values).all()
        ):
            # A custom feature is text if over a fifth of its values are not numeric.
            is_text_feature[mapping.name] = bool(
                np.isinf(values).sum() > np.isfinite(values).sum() / 4
            )
            if is_text_feature[mapping.name]:
                return self._parse_text(index)
        self.code_count += code_count
        column = mapping.column
        if (
            column
            and column.units is PERCENT
            and not column.allows_small_percentages
            and mapping.name not in self.conventions.percent_sign_columns
            and np.nan_to_num(values).any()
            and self.converter.is_fraction.setdefault(mapping.name, _is_fraction_column(values))
        ):
            values = (100 * values).round(10)
        self._validate_numbers([index], values)
        return values[:, 0]

    def _parse_wide_columns(self, indices: Sequence[int]) -> FloatArray:
        """Return a matrix with one column per index. Columns with one unit are parsed together."""
        mappings = self.conventions.mappings
        groups: dict[tuple[int, int | None], list[int]] = {}
        for position, index in enumerate(indices):
            key = id(mappings[index].unit), mappings[index].unit_index
            groups.setdefault(key, []).append(position)
        values = np.empty((len(self.batch.row_numbers), len(indices)), order="F")
        for positions in groups.values():
            values[:, positions], code_count = self._parse_numbers([indices[i] for i in positions])
            self.code_count += code_count
        self._validate_numbers(indices, values)
        return values

    def _parse_text(self, index: int) -> Any:
        mapping = self.conventions.mappings[index]
        distinct, codes = encode_column(self.batch.columns[index])
        is_id = mapping.column is not None and mapping.column.name.endswith("_id")
        if is_id and pc.any(pc.match_substring_regex(distinct, ROUNDED_ID)).as_py():
            hint = LazyText(
                "A spreadsheet has rounded this id. Export the file again with the column as text."
            )
            is_rounded = pc.match_substring_regex(distinct, ROUNDED_ID).to_numpy(False)[codes]
            self._record_error(index, is_rounded, "rounded_id", hint)
        for prefix, pattern in (("=", TEXT_FORMULA), ("'", ESCAPED_FORMULA)):
            if pc.any(pc.starts_with(distinct, prefix)).as_py():
                distinct = pc.replace_substring_regex(distinct, pattern, r"\1")
        distinct = pc.if_else(pc.equal(distinct, ""), None, distinct)
        return self._decode_texts(mapping.name, pd.array(distinct, dtype="str"), codes)

    def _decode_texts(self, name: str | None, texts: ExtensionArray, codes: IntArray) -> Any:
        """Return `texts[codes]`. A batch's series ids stay encoded, since it is sorted by them."""
        if self.batch.is_batch and name == SERIES_ID:
            texts = pd.Categorical(texts)
        return texts.take(codes)

    def _parse_numbers(self, indices: Sequence[int]) -> tuple[FloatArray, int]:
        """Parse columns that have one unit into a matrix, and count their missing-value codes."""
        conventions = self.conventions
        mapping = conventions.mappings[indices[0]]
        chunks = [chunk for index in indices for chunk in self.batch.columns[index].chunks]
        texts = pa.chunked_array(chunks, pa.string())
        step = conventions.times["time"].step if "time" in conventions.times else None
        if mapping.unit_index is None or not mapping.column:
            values, is_code = parse_numbers(texts, mapping, conventions.decimal_mark, step)
        else:
            spellings = self.batch.columns[mapping.unit_index]
            values = np.empty(len(texts))
            is_code = np.empty(len(texts), bool)
            for spelling in pc.unique(spellings).to_pylist():
                mask = np.tile(pc.equal(spellings, spelling).to_numpy(), len(indices))
                unit = mapping.column.find_unit(spelling) if spelling else mapping.unit
                values[mask], is_code[mask] = parse_numbers(
                    texts.filter(mask), replace(mapping, unit=unit), conventions.decimal_mark, step
                )
                if unit is None:
                    values[mask & ~np.isnan(values)] = np.inf
        matrix = values.reshape(len(indices), -1).T
        if mapping.unit and mapping.unit.is_per_interval:
            self._confirm_interval_energy(mapping, matrix)
        return matrix, int(is_code.sum())

    def _confirm_interval_energy(self, mapping: ColumnMapping, values: FloatArray) -> None:
        series = values[:, 0][np.isfinite(values[:, 0])]
        if len(series) < MIN_REGISTER_ROWS or not isinstance(mapping.wide_key, str | None):
            return
        if (np.diff(series) >= 0).all() and series[0] > np.ptp(series) / 2 > 0:
            text = LazyText(
                "These energies never fall, like the readings of a meter's register. "
                "Each value must be the energy of one interval."
            )
            text = prefix_location(self.batch.file_name, text, column=mapping.header)
            self.converter.prompts.confirm("register", text)

    def _validate_numbers(self, indices: Sequence[int], values: FloatArray) -> None:
        is_invalid = np.isinf(values)
        for position in np.flatnonzero(is_invalid.any(axis=0)).tolist():
            hint = LazyText(
                "This is not a number in the column's unit. "
                "Correct it, leave it blank if it is unknown, or leave the column out."
            )
            self._record_error(indices[position], is_invalid[:, position], "not_a_number", hint)
        column = self.conventions.mappings[indices[0]].column
        if not column:
            return
        is_outside = ((values < column.minimum) | (values > column.maximum)) & ~is_invalid
        for position in np.flatnonzero(is_outside.any(axis=0)).tolist():
            unit_suffix = f" {column.units[0].label}".rstrip()
            hint = LazyText(
                "{label} must lie between {minimum:,.0f} and {maximum:,.0f}{unit}. "
                "Correct the value or the column's unit.",
                label=column.label,
                minimum=column.minimum,
                maximum=column.maximum,
                unit=unit_suffix,
            )
            self._record_error(indices[position], is_outside[:, position], "out_of_range", hint)

    def _parse_times(self, name: str, rows: LongRows) -> DatetimeArray:
        converted = self.converter.time_converters[name].convert(rows)
        if converted.error:
            self.errors.append(converted.error)
            self.invalid_columns.add(name)
        self.repeated_hour_rows[name] = rows.labels[converted.is_repeated_hour]
        return converted.times

    def _record_error(
        self, index: int, is_invalid: NDArray[np.bool_], code: str, hint: LazyText
    ) -> None:
        """Record one error for all the rows of column `index` where `is_invalid` is true."""
        mapping = self.conventions.mappings[index]
        rows = self.batch.row_numbers[is_invalid]
        value = self.batch.columns[index][int(is_invalid.argmax())].as_py()
        text = LazyText("Found “{value}”. {hint}", value=truncate_text(value), hint=hint)
        text = prefix_location(self.batch.file_name, text, int(rows[0]), mapping.header)
        self.errors.append(RowValidationError(code, text, rows))
        self.invalid_columns.add(mapping.name)
