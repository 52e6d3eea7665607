"""Resolves what a column's times mean: date order, zone, interval label and step.

Each is taken from the first source that has it: an option, the file's own statement, the answer
for the last file with the same headers, the values, and the stored series.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from app.core.types import FloatArray
from app.i18n import LazyText
from app.ingest import time_questions
from app.ingest.columns import ColumnMapping, has_canonical_headers
from app.ingest.long_table import (
    TimeColumn,
    WideCells,
    get_time_text,
    list_time_indices,
    list_wide_indices,
    read_time_column,
)
from app.ingest.periods import (
    find_elapsed_days,
    get_step_for_count,
    infer_period_step,
    is_period_step_possible,
)
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import RawTable
from app.ingest.source import prefix_location
from app.ingest.time_headers import (
    find_stated_label,
    find_stated_order,
    find_stated_step,
    find_title_zones,
    find_unknown_annotation,
)
from app.ingest.time_text import DAY_SECONDS, HOUR_SECONDS
from app.ingest.times import (
    AmbiguousDateError,
    TimeConvention,
    TimeLabel,
    WrittenTimes,
    compute_wall_seconds,
    convert_to_utc,
    infer_date_order,
)
from app.ingest.zones import LOCAL, find_zones, list_abbreviations, parse_zone

TITLE_END_LABEL = re.compile(
    r"(hour|interval|period)[- _]ending|时段末|結束時[間刻]|结束时[间刻]为"
)
SAVED_LABELS: dict[str, TimeLabel] = {"start": "start", "end": "end"}


def find_most_common(values: FloatArray) -> int | None:
    """Return the most common positive value, or the smallest of those that tie."""
    distinct, counts = np.unique(values[values > 0], return_counts=True)
    return int(distinct[counts.argmax()]) if len(distinct) else None


@dataclass
class TimeResolver:
    """Resolves the `TimeConvention` of the time column `name`, from a `sample` of its file."""

    sample: RawTable
    mappings: Sequence[ColumnMapping]
    name: str
    home_zone: str
    prompts: ImportPrompts
    has_intervals: bool
    """Whether each value is the mean of an interval, so that the times may reveal their label."""
    needs_step: bool
    get_stored_minutes: Callable[[], int | None]
    get_stored_label: Callable[[], str | None]
    read_batches: Callable[[], Iterable[RawTable]] | None
    notes: list[LazyText] = field(default_factory=list)
    is_zone_assumed: bool = False

    @cached_property
    def parts(self) -> list[ColumnMapping]:
        return [self.mappings[index] for index in list_time_indices(self.mappings, self.name)]

    @cached_property
    def header_text(self) -> str:
        subheaders = self.sample.subheaders
        headers = [part.header for part in self.parts]
        return " ".join(
            [*headers, *(f"({subheaders[key]})" for key in headers if key in subheaders)]
        )

    @cached_property
    def marks_interval(self) -> bool:
        columns = [part.column for part in self.parts if part.column]
        return bool(self.header_indices) or any(column.marks_interval for column in columns)

    @cached_property
    def header_indices(self) -> list[int]:
        """The wide columns whose headers are parts of this time."""
        indices = list_wide_indices(self.mappings) if self.name == "time" else []
        return [index for index in indices if self.mappings[index].time_part]

    def _read(
        self, table: RawTable, *, includes_blanks: bool
    ) -> tuple[TimeColumn, WideCells | None]:
        cells = None
        if indices := self.header_indices:
            is_filled = np.ones((len(table.row_numbers), len(indices)), bool)
            if not includes_blanks:
                masks = [pc.not_equal(table.columns[index], "").to_numpy() for index in indices]
                is_filled = np.column_stack(masks)
            cells = WideCells.from_mask(is_filled, indices)
        return read_time_column(table, self.mappings, self.name, cells), cells

    @cached_property
    def sample_times(self) -> WrittenTimes:
        """The sample's distinct times, including those of a wide file's blank cells."""
        return self._read(self.sample, includes_blanks=True)[0].written

    @cached_property
    def all_times(self) -> WrittenTimes:
        """The times of all values. This reads the whole file, if the sample is only a part."""
        if not self.read_batches and not self.header_indices:
            return self.sample_times
        batches = self.read_batches() if self.read_batches else [self.sample]
        columns = (self._read(batch, includes_blanks=False)[0] for batch in batches)
        return WrittenTimes.concatenate([column.written for column in columns])

    def locate(self, text: LazyText) -> LazyText:
        mapping = self.parts[0] if self.parts else self.mappings[self.header_indices[0]]
        return prefix_location(self.sample.file_name, text, column=mapping.header)

    def resolve(self) -> TimeConvention:
        convention = TimeConvention(zone=self.home_zone, date_order=self._resolve_date_order())
        if self._has_plain_dates(convention):
            step = self._resolve_step(None) if self.needs_step else None
            convention = replace(convention, has_plain_dates=True, step=step)
            if not self.read_batches:
                return convention
        convention = replace(convention, zone=self._resolve_zone(convention))
        if self.name != "time" or convention.has_plain_dates:
            return convention
        written = self.sample_times
        has_numbers = bool(np.isfinite(written.numbers).any())
        if has_numbers and not np.isfinite(written.seconds).any():
            convention = self._resolve_periods(convention)
        else:
            convention = self._resolve_label(convention)
        if has_numbers and self.marks_interval and len(list_abbreviations(convention.zone)) > 1:
            elapsed_days = find_elapsed_days(self.all_times, convention)
            convention = replace(convention, elapsed_days=elapsed_days)
        return convention

    def _resolve_date_order(self) -> str:
        written = self.sample_times
        if not written.depends_on_date_order:
            return ""
        units = [part.unit.name for part in self.parts if part.unit and part.time_part == "date"]
        stated_order = next((name for name in units if name not in ("auto", "utc")), "")
        stated_order = stated_order or find_stated_order(self.header_text)
        dmy_count, mdy_count, _ = np.isfinite(written.days).sum(axis=0)
        if self.read_batches and not stated_order and dmy_count == mdy_count:
            written = self.all_times
        try:
            return infer_date_order(written, stated_order)
        except AmbiguousDateError as error:
            column, cells = self._read(self.sample, includes_blanks=True)
            days = column.written.days
            row = int((days[:, 0] != days[:, 1])[column.codes].argmax())
            example = get_time_text(
                self.sample, self.mappings, self.name, cells.rows[row] if cells else row
            )
            if cells and self.mappings[self.header_indices[0]].time_part == "date":
                example = self.mappings[cells.column_indices[cells.positions[row]]].header
            return time_questions.resolve_date_order(
                self.prompts, self.locate, example, error.orders
            )

    def _has_plain_dates(self, convention: TimeConvention) -> bool:
        written = self.sample_times
        seconds = written.seconds[np.isfinite(written.seconds)]
        if np.isfinite(written.numbers).any() or seconds.any():
            return False
        if not len(seconds):
            # A workbook omits the 00:00 of a single reading.
            return not (self.has_intervals and len(written.seconds) == 1)
        # Daily rows are often written with 00:00, but a track's daily fixes are instants.
        days = compute_wall_seconds(written, convention)
        return self.marks_interval and len(np.unique(days[np.isfinite(days)])) > 1

    def _find_stated_zones(self) -> list[str]:
        """Return the zones that a correction, the header or the title may state."""
        for part in self.parts:
            if part.zone:
                return [self.home_zone if part.zone == LOCAL else part.zone]
        return find_zones(self.header_text, self.home_zone) or find_title_zones(
            self.sample, self.home_zone
        )

    def _resolve_zone(self, convention: TimeConvention) -> str:
        zone_texts = set(self.sample_times.zones[np.isfinite(self.sample_times.days).any(axis=1)])
        zones = self._find_stated_zones()
        unknown_word = next(
            (word for word in sorted(zone_texts) if word and not parse_zone(word, self.home_zone)),
            None,
        )
        if "" not in zone_texts and not unknown_word:
            return self.home_zone  # Every value states its own.
        if not zones and not unknown_word:
            unknown_word = find_unknown_annotation(self.header_text)
        if len(zones) > 1:
            wall = compute_wall_seconds(self.all_times, convention)
            fixed, regional = (convert_to_utc(wall, zone) for zone in zones)
            if np.array_equal(fixed, regional, equal_nan=True):
                zones = zones[:1]
        zone, is_answered = time_questions.resolve_zone(
            self.prompts, self.locate, self.home_zone, zones, unknown_word
        )
        self.is_zone_assumed = not zones and not is_answered
        if zone != self.home_zone and not convention.has_plain_dates:
            text = LazyText(
                "Times were converted from {old} to {new}.", old=zone, new=self.home_zone
            )
            self.notes.append(text)
        return zone

    def _get_known_step(self) -> int | None:
        """Return the step of the last file with these headers, or else of the stored series."""
        if step := time_questions.get_saved_step(self.prompts):
            return step
        minutes = self.get_stored_minutes()
        return 60 * minutes if minutes else None

    def _resolve_step(self, inferred_step: int | None) -> int:
        """Return the step in seconds, and ask for it if nothing reveals it."""
        step = inferred_step or self._get_known_step()
        return time_questions.resolve_step(self.prompts, self.locate, step)

    def _resolve_periods(self, convention: TimeConvention) -> TimeConvention:
        written = self.sample_times if self.header_indices else self.all_times
        convention = replace(convention, first_number=0 if (written.numbers == 0).any() else 1)
        # Headers that number a whole day give the step, however many cells are blank.
        step = get_step_for_count(len(self.header_indices))
        if not step:
            step, complete_day_count = infer_period_step(written, convention)
            # Periods 1 to 48 of one day may be the first half of 96.
            known_step = complete_day_count < 2 and (
                find_stated_step(self.header_text) or self._get_known_step()
            )
            if known_step and is_period_step_possible(written, convention, known_step):
                step = known_step
        step = time_questions.resolve_step(self.prompts, self.locate, step)
        self.prompts.time_answers["step"] = time_questions.format_step(step)
        self.notes.append(LazyText("Each period is {minutes} minutes long.", minutes=step // 60))
        return replace(convention, step=step)

    def _resolve_label(self, convention: TimeConvention) -> TimeConvention:
        written = self.sample_times
        if self.has_intervals and self._has_midnight_at_day_end(convention):
            convention = replace(convention, midnight_ends_day=True)
        wall = compute_wall_seconds(written, convention)
        wall = np.unique(wall[np.isfinite(wall)])
        step = find_most_common(written.durations) or find_most_common(np.diff(wall))
        stated_step = find_stated_step(self.header_text)
        if np.isfinite(written.numbers).any() or not step or (stated_step or step) < step:
            step = HOUR_SECONDS if np.isfinite(written.numbers).any() else stated_step
        is_interval = bool(np.isfinite(written.durations).any())
        label: TimeLabel = "start"
        is_answered = "time_label" in self.prompts.options.answers
        if not is_interval and (self.marks_interval or is_answered):
            label = self._choose_label(convention, wall, step)
            # An inferred start is remembered only from a whole day, which would reveal an end.
            has_whole_day = step and len(wall) and np.ptp(wall) + step >= DAY_SECONDS
            if label == "end" or is_answered or has_whole_day:
                self.prompts.time_answers["time_label"] = label
        if label == "end" or self.needs_step:
            # Two rows may be far apart, whereas readings are at most an hour apart.
            is_reliable = step and (step <= HOUR_SECONDS or len(wall) > 2)
            step = self._resolve_step(step if is_reliable else None)
        if label == "end" and step:
            text = LazyText(
                "The times mark the ends of {minutes:g}-minute intervals, "
                "and are stored as their starts.",
                minutes=step / 60,
            )
            self.notes.append(text)
        return replace(convention, label=label, step=step, first_number=int(label == "end"))

    def _has_midnight_at_day_end(self, convention: TimeConvention) -> bool:
        """Detect days that run from 0:15 to 0:00, as a spreadsheet displays 24:00."""
        days = self.sample_times.get_days(convention.date_order or "dmy")
        seconds = self.sample_times.seconds[days == days[0]] if len(days) else days
        if len(seconds) < DAY_SECONDS // HOUR_SECONDS or seconds[-1] != 0:
            return False
        return bool((np.diff([0, *seconds[:-1], DAY_SECONDS]) == seconds[0]).all())

    def _choose_label(
        self, convention: TimeConvention, wall: FloatArray, step: int | None
    ) -> TimeLabel:
        if label := self._infer_label(convention, wall, step):
            return time_questions.resolve_label(self.prompts, label)
        if self.get_stored_label() == "end":
            is_export = has_canonical_headers(self.mappings)
            return time_questions.request_label(
                self.prompts, self.locate, "start" if is_export else "end"
            )
        return time_questions.resolve_label(self.prompts, "start")

    def _infer_label(
        self, convention: TimeConvention, wall: FloatArray, step: int | None
    ) -> TimeLabel | None:
        """Return the label that the file or the last one with its headers reveals, if any."""
        if not self.marks_interval:
            return "start"
        clock_headers = " ".join(part.header for part in self.parts if part.time_part != "date")
        if label := find_stated_label(clock_headers) or find_stated_label(self.header_text):
            return label
        if TITLE_END_LABEL.search(self.sample.title.lower()):
            return "end"
        saved_label = SAVED_LABELS.get(self.prompts.time_answers.get("time_label", ""))
        if not step or step > HOUR_SECONDS or not len(wall):
            return saved_label
        seconds = self.sample_times.seconds
        has_day_end = (seconds == DAY_SECONDS).any() and not (seconds == 0).any()
        if np.nanmin(seconds, initial=DAY_SECONDS) == step:  # The hours may run from 1 to 23 or 25.
            has_day_end |= infer_period_step(self.sample_times, convention)[0] == step
        ends_at_midnight = convention.midnight_ends_day or has_day_end
        if self.has_intervals and ends_at_midnight and (seconds == step).any():
            return "end"
        if wall[0] % DAY_SECONDS == 0 and (wall[-1] + step) % DAY_SECONDS == 0:
            return "start"
        if saved_label:
            return saved_label
        is_export = has_canonical_headers(self.mappings)  # An export always marks starts.
        if self.has_intervals and not is_export and wall[0] % DAY_SECONDS == step:
            all_seconds = compute_wall_seconds(self.all_times, convention)
            last_time = all_seconds[np.isfinite(all_seconds)].max(initial=wall[-1])
            if last_time % DAY_SECONDS == 0:
                return "end"
        return "start" if is_export and wall[0] % DAY_SECONDS == 0 else None
