"""Resolution of the rows of a file that share a key, for every file type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from app.i18n import LazyText
from app.ingest.aggregation import Quantity, is_running_total, number_groups, reduce_rows
from app.ingest.dictionary_encoding import is_strictly_ascending
from app.ingest.errors import WIDE_LABEL_STRIDE
from app.ingest.prompts import InputRequiredError
from app.ingest.row_labels import LABEL_PREFIX, PART_ROLES, LabelRole, classify_label, rank_labels
from app.ingest.source import truncate_text

if TYPE_CHECKING:
    from app.ingest.parsed_table import ParsedTable

QUESTION_CODE = "duplicates"
CHOICES = {
    "last": LazyText("The last row replaces the others"),
    "sum": LazyText("Add them"),
    "max": LazyText("Take the highest"),
}
# Occasional conflicting rows are corrections. Reaching both thresholds suggests that the key lacks
# a column, so the user must answer.
CONFLICT_COUNT_THRESHOLD = 3
CONFLICT_RATIO_THRESHOLD = 0.4
MIN_COMPARED_COLUMNS = 4
KEY_SAMPLE_SIZE = 1000
MAX_SNAPSHOT_TIME_RATIO = 0.5
"""With more distinct times per row than this, the rows may be events instead of snapshots."""


@dataclass(frozen=True)
class DuplicateRules:
    """What rows with the same key can mean in one file type."""

    quantities: Mapping[str, Quantity] = field(default_factory=dict)
    """By column name."""
    spans_time: bool = False
    """Whether a stored row summarizes a period, such as a storm, whose times the file may list."""
    is_key_shared: bool = False
    """Whether distinct entities can have the same key, as two transformers have one position."""
    stored_labels: Sequence[str] = ()
    """Stored columns in which a difference may mean a part, or else a correction."""
    min_repeated_totals: float = 3
    """If at least this many keys all have parts of equal value, each may be the key's total."""


LAST_ROW_RULES = DuplicateRules()


def find_labels(
    table: ParsedTable, rows: pd.DataFrame, key: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, LabelRole]]:
    """Return the columns of `table` that `rows` lacks and that vary within a `key`, with roles.

    A numeric column is a measurement, and so is omitted, unless its header says otherwise.
    """
    names = table.frame.columns.difference(rows.columns, sort=False)
    labels = table.frame[names].reindex(rows.index).join(table.labels)
    if "time" in key and "time" in table.frame:  # The key may have only the day of this time.
        labels[f"{LABEL_PREFIX}time"] = table.frame["time"].reindex(rows.index)
    labels = labels.loc[:, labels.groupby(number_groups(rows, key)).nunique(dropna=False).max() > 1]
    known_units = {
        mapping.name: mapping.column.units for mapping in table.mappings if mapping.column
    }
    roles = {}
    for name in labels.columns:
        role = classify_label(name, labels[name])
        is_numeric = pd.api.types.is_numeric_dtype(labels[name])
        is_measurement = is_numeric and (
            role is LabelRole.UNKNOWN or (known_units.get(name) and name not in ("lon", "lat"))
        )
        if not is_measurement:
            roles[name] = role
    return labels[list(roles)], roles


def resolve_duplicates(
    table: ParsedTable, frame: pd.DataFrame, key: list[str], hint: LazyText, rules: DuplicateRules
) -> pd.DataFrame:
    """Return one row of `frame` per `key`. See `ParsedTable.deduplicate_rows`."""
    ids = (frame[name] for name in key if frame[name].dtype == "str")
    if any(is_strictly_ascending(pa.array(column)) for column in ids):
        return frame
    has_duplicate_key = frame.duplicated(key, keep=False).to_numpy()
    if not has_duplicate_key.any():
        return frame
    duplicates = frame[has_duplicate_key]
    labels, roles = find_labels(table, duplicates, key)
    roles |= dict.fromkeys(frame.filter(list(rules.stored_labels)).columns, LabelRole.UNKNOWN)
    resolver = _Resolver(table, key, rules, roles, list(frame.columns), len(frame))
    reduced = resolver.resolve(duplicates.join(labels), hint)[frame.columns]
    frame = frame[~has_duplicate_key | frame.index.isin(reduced.index)].copy()
    value_names = frame.columns.drop(key)
    frame.loc[reduced.index, value_names] = reduced[value_names]
    return frame


@dataclass
class _Resolver:
    """Reduces the rows with a duplicate key, which are joined with their label columns."""

    table: ParsedTable
    key: list[str]
    rules: DuplicateRules
    roles: Mapping[str, LabelRole]
    stored_names: list[str]
    file_row_count: int

    def __post_init__(self) -> None:
        self.quantities = {
            name: quantity
            for name, quantity in self.rules.quantities.items()
            if name in self.stored_names and name not in self.key
        }
        self.additive_names = self._list_quantities(Quantity.ADDITIVE)
        self.part_names = self._list_labels(LabelRole.PART) if self.additive_names else []
        self.unknown_names = self._list_labels(LabelRole.UNKNOWN) if self.additive_names else []
        self.time_names = self._list_labels(LabelRole.TIME) if self.rules.spans_time else []
        self.version_names = self._list_labels(LabelRole.VERSION)

    def _list_labels(self, *roles: LabelRole) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    def _list_quantities(self, *quantities: Quantity) -> list[str]:
        return [name for name, quantity in self.quantities.items() if quantity in quantities]

    def resolve(self, rows: pd.DataFrame, hint: LazyText) -> pd.DataFrame:
        if self.version_names:
            ranks = pd.DataFrame({name: rank_labels(rows[name]) for name in self.version_names})
            rows = rows.loc[ranks.sort_values(self.version_names, kind="stable").index]
        label_names = [*self.part_names, *self.unknown_names, *self.time_names]
        given_answer = self.table.prompts.options.answers.get(QUESTION_CODE)
        is_identical = rows.duplicated([*self.stored_names, *label_names], keep="last")
        distinct_rows = rows[~is_identical]
        if given_answer != "sum" and not distinct_rows.duplicated(self.key).any():
            self.table.count_rows("identical", rows.index[is_identical])
            return distinct_rows

        inferred_answer, is_certain = self._infer_answer(distinct_rows)
        question = self._create_question(rows, inferred_answer, hint)
        answer = self.table.prompts.resolve_question(question, must_answer=not is_certain)
        if answer == "sum" and given_answer and not label_names:
            return self._add_rows(rows, self.key)  # Two equal outages are still two outages.
        self.table.count_rows("identical", rows.index[is_identical])
        if answer == "last":
            return self._reduce(distinct_rows, self.key, {}, "disagreeing")
        if answer == "max":
            return self._reduce_to_peaks(distinct_rows, self.key)
        if answer != inferred_answer:
            return self._add_rows(distinct_rows, self.key)
        return self._add_parts(distinct_rows)

    def _infer_answer(self, rows: pd.DataFrame) -> tuple[str, bool]:
        """Return the likeliest answer, and whether it is safe to apply without asking."""
        explained_key = [*self.key, *self.part_names, *self.time_names]
        has_parts = self._has_differences(rows, self.part_names, self.key)
        has_unknown = self._has_differences(rows, self.unknown_names, explained_key)
        conflicts = rows.duplicated([*explained_key, *self.unknown_names])
        if self.rules.is_key_shared and self.additive_names:
            if has_parts or has_unknown or (conflicts.any() and not self.version_names):
                return "sum", True
        elif has_unknown:
            return ("last" if "time" in self.key else "sum"), False
        elif self._has_rival_sources(rows, explained_key):
            return ("max" if self.rules.spans_time else "last"), False
        is_certain = bool(self.version_names) or self._are_corrections(rows, explained_key)
        if has_parts:
            return "sum", is_certain and not self._may_contain_totals(rows)
        if self._has_differences(rows, self.time_names, self.key):
            time_count = len(rows[self.time_names].drop_duplicates())
            are_snapshots = time_count <= MAX_SNAPSHOT_TIME_RATIO * len(rows)
            return "max", are_snapshots or not self.additive_names
        return "last", is_certain

    def _has_rival_sources(self, rows: pd.DataFrame, key: list[str]) -> bool:
        """Return whether values that cannot be added differ by label, as two stations' weather."""
        if self.additive_names or self.version_names or not self.quantities:
            return False
        return self._has_differences(rows, self._list_labels(*PART_ROLES), key)

    @staticmethod
    def _has_differences(rows: pd.DataFrame, names: list[str], key: list[str]) -> bool:
        """Return whether two `rows` with the same `key` differ in one of the columns `names`."""
        return bool(names) and bool(rows.drop_duplicates([*key, *names]).duplicated(key).any())

    def _are_corrections(self, rows: pd.DataFrame, key: list[str]) -> bool:
        """Return whether the `rows` that share `key` are few, or differ in one of many columns."""
        threshold = max(CONFLICT_COUNT_THRESHOLD, CONFLICT_RATIO_THRESHOLD * self.file_row_count)
        if rows.duplicated(key).sum() < threshold:
            return True
        group_numbers = number_groups(rows, key)
        is_sampled = group_numbers < KEY_SAMPLE_SIZE
        values = rows.loc[is_sampled, self.stored_names].drop(columns=self.key)
        column_differs = values.groupby(group_numbers[is_sampled]).nunique().gt(1).any()
        return bool(column_differs.sum() <= 1 and len(column_differs) >= MIN_COMPARED_COLUMNS)

    def _may_contain_totals(self, rows: pd.DataFrame) -> bool:
        """Return whether a row names no part, or the parts of every key repeat one value."""
        if rows[self.part_names].isna().all(axis=1).any():
            return True
        groups = rows[self.additive_names].groupby(number_groups(rows, self.key))
        is_repeated = (groups.nunique() <= 1).all() & (groups.max() > 1).any()
        return groups.ngroups >= self.rules.min_repeated_totals and bool(is_repeated.any())

    def _create_question(
        self, rows: pd.DataFrame, default_answer: str, hint: LazyText
    ) -> InputRequiredError:
        choices = dict(CHOICES)
        if not self._list_quantities(Quantity.ADDITIVE, Quantity.ACCUMULATION):
            del choices["sum"]
        if not self.quantities:
            del choices["max"]
        is_repeat = rows.duplicated(self.key).to_numpy()
        repeat_index = int(is_repeat.argmax())
        group_numbers = number_groups(rows, self.key)
        first_index = int(np.argmax(group_numbers == group_numbers[repeat_index]))
        names = [name for name in self.roles if self._has_differences(rows, [name], self.key)]
        if names:
            header = self.table.get_header(names[0].removeprefix(LABEL_PREFIX))
            hint = LazyText("They differ in “{header}”.", header=truncate_text(header))
        text = LazyText(
            "Row {first} has the same {key} (rows like this: {rows:,}). {hint} "
            "How are such rows combined (--duplicates)?",
            first=rows.index[first_index] % WIDE_LABEL_STRIDE,
            key=self.table.describe_columns(self.key),
            rows=int(is_repeat.sum()),
            hint=hint,
        )
        text = self.table.prefix_location(text, rows.index[repeat_index], self.key[-1])
        return InputRequiredError(QUESTION_CODE, text, choices, default_answer)

    def _add_parts(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Apply corrections, take each part's peak over time, and add the parts."""
        part_key = [*self.key, *self.part_names]
        if not self.rules.is_key_shared:
            full_key = [*part_key, *self.unknown_names, *self.time_names]
            rows = self._reduce(rows, full_key, {}, "disagreeing")
        if self.time_names:
            # A label that changes with time, such as a status, must not make each time a part.
            rows = self._add_rows(rows, [*part_key, *self.time_names])
            rows = self._reduce_to_peaks(rows, part_key)
        reducers = {name: quantity.over_parts for name, quantity in self.quantities.items()}
        return self._reduce(rows, self.key, reducers, "added")

    def _add_rows(self, rows: pd.DataFrame, key: list[str]) -> pd.DataFrame:
        reducers = {name: quantity.over_parts for name, quantity in self.quantities.items()}
        if not self.additive_names:
            reducers |= dict.fromkeys(self._list_quantities(Quantity.ACCUMULATION), "sum")
        return self._reduce(rows, key, reducers, "added")

    def _reduce_to_peaks(self, rows: pd.DataFrame, key: list[str]) -> pd.DataFrame:
        """Take the highest values. An accumulation is first summed over the times of each key."""
        reducers = {name: quantity.over_time for name, quantity in self.quantities.items()}
        accumulated_names = self._list_quantities(Quantity.ACCUMULATION)
        if self.time_names:
            at_one_time = reducers | dict.fromkeys(accumulated_names, "max")
            rows = self._reduce(rows, [*key, *self.time_names], at_one_time, "highest")
        for name in accumulated_names:
            if self.time_names and not self._is_running_total(rows, key, name):
                self.table.count_rows("accumulated", rows.index[rows.duplicated(key, keep="last")])
            else:
                reducers[name] = "max"
        return self._reduce(rows, key, reducers, "highest")

    def _is_running_total(self, rows: pd.DataFrame, key: list[str], name: str) -> bool:
        ranks = pd.DataFrame({label: rank_labels(rows[label]) for label in self.time_names})
        rows = rows.loc[ranks.sort_values(self.time_names, kind="stable").index].dropna(subset=name)
        steps = rows[name].groupby(number_groups(rows, key)).diff()
        return is_running_total(self.table.get_header(name), steps)

    def _reduce(
        self, rows: pd.DataFrame, key: list[str], reducers: Mapping[str, str], reason: str
    ) -> pd.DataFrame:
        """Return `reduce_rows`, and count the merged rows under `reason` for the report."""
        reduced = reduce_rows(rows, key, reducers)
        self.table.count_rows(reason, rows.index.difference(reduced.index))
        return reduced
