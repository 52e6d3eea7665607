"""A file as a table of canonical columns, with the validation that all file types share."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from app.core.errors import AppError
from app.core.types import IntArray
from app.i18n import JoinedText, LazyText
from app.ingest.columns import ColumnMapping, ColumnSpec
from app.ingest.duplicates import LAST_ROW_RULES, DuplicateRules, find_labels, resolve_duplicates
from app.ingest.errors import WIDE_LABEL_STRIDE, FileValidationError, RowValidationError
from app.ingest.header_matching import find_likeliest_header
from app.ingest.prompts import ImportPrompts
from app.ingest.row_labels import LABEL_PREFIX, PART_ROLES
from app.ingest.source import prefix_location, truncate_text

DUPLICATE_ROWS_HINT = LazyText("Check that no column that tells them apart was missed.")
WORD = re.compile(r"\w+", re.ASCII)


class _ColumnText(LazyText):
    """A text that names `columns` by their keys, which a page replaces by their labels."""

    def __init__(self, text: LazyText | str, columns: Iterable[ColumnSpec]) -> None:
        self.text = text
        self.identifiers = {column.name: column.identifier for column in columns}

    def __str__(self) -> str:
        return WORD.sub(lambda match: str(self.identifiers.get(match[0], match[0])), str(self.text))


@dataclass(frozen=True)
class ParsedTable:
    """The typed rows of a file, and the context needed to report errors in them."""

    file_name: str
    header_row: int
    mappings: Sequence[ColumnMapping]
    frame: pd.DataFrame
    """Indexed by 1-based row number in the file. For a wide file, see `WIDE_LABEL_STRIDE`."""
    prompts: ImportPrompts
    percent_sign_columns: Collection[str | None] = ()
    """The names of the columns whose values were written with a percent sign."""
    repeated_hour_rows: Mapping[str | None, IntArray] = field(default_factory=dict)
    """By time column, the rows that are in the second occurrence of an hour that is repeated."""
    row_counts: Counter[str] = field(default_factory=Counter)
    """Counts of discarded rows and values by reason, for the import report."""
    counted_labels: dict[str, pd.Index] = field(default_factory=dict)
    """By reason, the rows that `count_rows` has counted."""
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The text columns that are not imported, but can tell duplicates apart."""
    title: str = ""
    """The text above the header row, followed by any footnotes."""
    notes: Sequence[LazyText] = ()
    """How the times were read, for the import report."""
    columns: Sequence[ColumnSpec] = ()
    """All the columns of the file type."""

    def detach_labels(self) -> Self:
        """Move the columns whose names start with `LABEL_PREFIX` from `frame` to `labels`."""
        names = [name for name in self.frame.columns if name.startswith(LABEL_PREFIX)]
        if not names:
            return self
        return replace(self, frame=self.frame.drop(columns=names), labels=self.frame[names])

    def get_header(self, name: str) -> str:
        """Return the file's header of the column `name`, or `name` if it has none."""
        return next((mapping.header for mapping in self.mappings if mapping.name == name), name)

    def describe_columns(self, names: Iterable[str]) -> LazyText:
        """List the columns `names` for a message. A page shows their labels."""
        identifiers = {column.name: column.identifier for column in self.columns}
        return JoinedText([identifiers.get(name, name) for name in names], ", ")

    def prefix_location(self, text: LazyText, row: Any = None, name: str | None = None) -> LazyText:
        """Prefix `text` with the location of index label `row` and canonical column `name`.

        The column is identified by its header in the file.
        """
        mapping = next(
            (mapping for mapping in self.mappings if name and mapping.name == name), None
        )
        is_wide_label = row is not None and row >= WIDE_LABEL_STRIDE
        if is_wide_label and (mapping is None or mapping.wide_key is not None):
            mapping = self.mappings[int(row) // WIDE_LABEL_STRIDE - 1]
        row_number = None if row is None else int(row) % WIDE_LABEL_STRIDE
        header = mapping.header if mapping else name
        return prefix_location(self.file_name, text, row_number, header)

    def is_unit_assumed(self, name: str) -> bool:
        """Return whether the file has the column `name`, and no unit was stated for it."""
        return any(
            mapping.name == name and not mapping.has_explicit_unit for mapping in self.mappings
        )

    def create_row_error(
        self, is_invalid: pd.Series[bool], name: str, code: str, text: LazyText
    ) -> RowValidationError:
        labels = is_invalid.index[is_invalid].to_numpy()
        return RowValidationError(code, self.prefix_location(text, labels[0], name), labels)

    def reject_rows(
        self, is_invalid: pd.Series[bool], name: str, code: str, text: LazyText
    ) -> None:
        """Raise `RowValidationError` for column `name` if any of `is_invalid` is true."""
        if is_invalid.any():
            raise self.create_row_error(is_invalid, name, code, text)

    def require_columns(self, *columns: ColumnSpec) -> None:
        """Raise unless all `columns` are present and have a value in every row."""
        if missing_names := [column.name for column in columns if column.name not in self.frame]:
            raise self.create_missing_column_error(", ".join(missing_names))
        text = LazyText("A value is needed here. Fill it in, or remove the row.")
        blank_masks = {column.name: self.frame[column.name].isna() for column in columns}
        errors = [
            self.create_row_error(is_blank, name, "blank", text)
            for name, is_blank in blank_masks.items()
            if is_blank.any()
        ]
        if errors:
            raise FileValidationError(errors)

    def drop_empty_rows(self, *names: str) -> Self:
        """Drop the rows in which all the columns `names` are blank, such as future time slots."""
        frame = self.frame.dropna(subset=list(names), how="all")
        self.row_counts["skipped"] += len(self.frame) - len(frame)
        return replace(self, frame=frame)

    def deduplicate_rows(
        self,
        frame: pd.DataFrame,
        key: list[str],
        hint: LazyText,
        rules: DuplicateRules = LAST_ROW_RULES,
    ) -> pd.DataFrame:
        """Return one row of `frame` per `key`, with the index label of its last row.

        Rows that share a key are added, reduced to the highest or replaced, as `rules` and the
        columns of this table that `frame` lacks imply. If that is unclear, the user must answer a
        question that includes `hint`.
        """
        return resolve_duplicates(self, frame, key, hint, rules)

    def count_earlier_rows(
        self, frame: pd.DataFrame, key: list[str], is_counted: pd.Series[bool]
    ) -> pd.Series[int]:
        """Return, for each row of `frame` where `is_counted`, how many earlier rows it repeats.

        A row repeats another if it has the same `key`, and the same labels in the columns that
        tell apart the parts of a key in the other rows.
        """
        rows = frame.loc[is_counted, key]
        if rows.duplicated().any():
            other_rows = frame[~is_counted]
            other_rows = other_rows[other_rows.duplicated(key, keep=False)]
            _, roles = find_labels(self, other_rows, key)
            names = [name for name, role in roles.items() if role in PART_ROLES]
            rows = rows.join(self.frame.filter(names)).join(self.labels.filter(names))
        return rows.groupby(list(rows.columns), dropna=False, observed=True).cumcount()

    def count_rows(self, reason: str, labels: pd.Index) -> None:
        """Add the rows with the index `labels` to `row_counts`, once for each `reason`."""
        counted = self.counted_labels.get(reason, labels[:0])
        self.counted_labels[reason] = counted.union(labels, sort=False)
        self.row_counts[reason] += len(self.counted_labels[reason]) - len(counted)

    def create_missing_column_error(self, expected: LazyText | str) -> AppError:
        missing_names = WORD.findall(str(expected))
        expected = _ColumnText(expected, self.columns)
        empty_headers = [
            truncate_text(mapping.header)
            for mapping in self.mappings
            if mapping.name in missing_names and mapping.name not in self.frame
        ]
        if empty_headers:
            text = LazyText(
                "These columns are empty: {headers}. Values are needed for {expected}.",
                headers=", ".join(empty_headers[:12]),
                expected=expected,
            )
            return AppError("missing_column", self.prefix_location(text, self.header_row))
        text = LazyText(
            "No column was found for {expected}. The headers are: {headers}. "
            "Add the column, or say which header holds it.",
            expected=expected,
            headers=", ".join(truncate_text(mapping.header) for mapping in self.mappings[:12]),
        )
        hints = [
            LazyText(
                "If “{header}” holds {name}, read it as that column (--column “{header}={name}”).",
                header=truncate_text(header),
                name=column.identifier,
            )
            for column in self.columns
            if column.name in missing_names
            and column.name not in self.frame
            and (header := find_likeliest_header(self.mappings, column))
        ]
        text = JoinedText([text, *hints])
        return AppError("missing_column", self.prefix_location(text, self.header_row))
