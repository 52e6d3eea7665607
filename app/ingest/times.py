"""Columns of times as they are written, and their conversion to a territory's local time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from app.core.types import FloatArray, IntArray
from app.ingest.time_text import (
    DATE_ORDERS,
    DAY_SECONDS,
    HOUR_SECONDS,
    WrittenTime,
    parse_time_text,
)
from app.ingest.zones import get_tzinfo, list_abbreviations, parse_zone

type DatetimeArray = NDArray[np.datetime64]
type TimeLabel = Literal["start", "end"]

MAX_SPAN_RATIO = 150
"""A date order is rejected if its dates span this many times as long as those of another."""
MIN_DAY = np.datetime64("1900-01-01").astype(int)
MAX_DAY = np.datetime64("2199-12-31").astype(int)


class AmbiguousDateError(Exception):
    """A column is valid in each of the date `orders`, which disagree on the value at `index`."""

    def __init__(self, index: int, orders: list[str]) -> None:
        super().__init__(index, orders)
        self.index = index
        self.orders = orders


@dataclass(frozen=True)
class WrittenTimes:
    """The fields of `WrittenTime` for many values. NaN is omitted, and infinity is invalid."""

    days: FloatArray
    """One column per date order."""
    seconds: FloatArray
    durations: FloatArray
    numbers: FloatArray
    """The number of the period or hour in its day."""
    zones: NDArray[np.object_]

    @classmethod
    def create_empty(cls, count: int) -> Self:
        seconds, durations, numbers = np.full((3, count), np.nan)
        days = np.full((count, len(DATE_ORDERS)), np.nan)
        return cls(days, seconds, durations, numbers, np.full(count, "", object))

    @classmethod
    def parse(
        cls, texts: pa.Array, parse_text: Callable[[str], WrittenTime] = parse_time_text
    ) -> Self:
        """Parse distinct `texts`."""
        empty = cls.create_empty(len(texts))
        if not len(texts):
            return empty
        with suppress(pa.ArrowInvalid):  # The fast path for ISO 8601.
            if parse_text is parse_time_text:
                stamps = pc.cast(texts, pa.timestamp("s")).to_numpy().astype(float)
                days, seconds = np.divmod(stamps, DAY_SECONDS)
                days[(days < MIN_DAY) | (days > MAX_DAY)] = np.inf
                seconds[pc.binary_length(texts).to_numpy() == len("2024-09-06")] = np.nan
                return replace(empty, days=np.column_stack([days] * 3), seconds=seconds)
        *numeric_fields, zone_texts = zip(*map(parse_text, texts.to_pylist()), strict=True)
        *order_days, seconds, durations = np.array(numeric_fields, float)
        zones = np.array(zone_texts, object)
        # A column has intervals such as 04:00-05:00 only if none of its dashes starts an offset.
        is_dashed = np.array([zone.startswith("-") for zone in zone_texts])
        if np.isnan(durations[is_dashed]).any():
            durations[is_dashed] = np.nan
        else:
            zones[is_dashed] = ""
        return cls(np.column_stack(order_days), seconds, durations, empty.numbers, zones)

    @classmethod
    def concatenate(cls, items: Sequence[Self]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(item, name) for item in items]) for name in names))

    def take(self, indices: IntArray) -> Self:
        return type(self)(*(getattr(self, field.name)[indices] for field in fields(self)))

    def get_days(self, date_order: str) -> FloatArray:
        return self.days[:, DATE_ORDERS.index(date_order)]

    @property
    def depends_on_date_order(self) -> bool:
        days_by_order: FloatArray = np.ascontiguousarray(self.days.T)
        return bool((days_by_order.max(axis=0) > days_by_order.min(axis=0)).any())


@dataclass(frozen=True, kw_only=True)
class TimeConvention:
    """What the written times of one column mean."""

    zone: str
    """The zone of the values that state none."""
    date_order: str = ""
    """Empty if no date so far depends on it."""
    has_plain_dates: bool = False
    """Whether a value at midnight is a date, which is never shifted."""
    label: TimeLabel = "start"
    step: int | None = None
    """The length of an interval, in seconds."""
    first_number: int = 1
    """The number of the first period of a day."""
    elapsed_days: tuple[float, ...] = ()
    """The days of 23 or 25 hours on which periods count elapsed time rather than clock time."""
    midnight_ends_day: bool = False
    """Whether 0:00 stands for 24:00."""


class LocalTimes(NamedTuple):
    times: DatetimeArray
    """Naive local times, with NaT for missing and invalid values."""
    is_repeated_hour: NDArray[np.bool_]
    """Whether the time is in the second occurrence of an hour that is repeated."""
    is_invalid: NDArray[np.bool_]
    is_ambiguous: NDArray[np.bool_]
    """Whether the written time occurs twice in its zone."""
    is_nonexistent: NDArray[np.bool_]
    """Whether the written time is skipped in its zone."""


def infer_date_order(written: WrittenTimes, stated_order: str = "") -> str:
    """Return the one of `DATE_ORDERS` that fits the whole column, or raise `AmbiguousDateError`."""
    valid_counts = dict(zip(DATE_ORDERS, np.isfinite(written.days).sum(axis=0), strict=True))
    if stated_order in DATE_ORDERS and (stated_order != "ymd" or valid_counts["ymd"]):
        return stated_order
    max_count = max(valid_counts.values())
    days = {
        order: written.get_days(order) for order in DATE_ORDERS if valid_counts[order] == max_count
    }
    if "ymd" in days and max_count:
        # The days of one month are years apart when they are read in the wrong order.
        spans = {order: np.ptp(values[np.isfinite(values)]) + 1 for order, values in days.items()}
        span_limit = MAX_SPAN_RATIO * min(spans.values())
        days = {order: values for order, values in days.items() if spans[order] < span_limit}
    first_days, *alternatives = days.values()
    for alternative in alternatives:
        differs = (first_days != alternative) & np.isfinite(first_days)
        if differs.any():
            raise AmbiguousDateError(int(differs.argmax()), list(days))
    return next(iter(days))


def _to_datetimes(seconds: FloatArray) -> DatetimeArray:
    return np.where(np.isfinite(seconds), seconds, np.nan).astype("datetime64[s]")


def _to_seconds(times: pd.DatetimeIndex) -> FloatArray:
    return np.where(times.isna(), np.nan, times.as_unit("s").asi8)


def convert_to_utc(wall_seconds: FloatArray, zone: str, *, is_second: bool = False) -> FloatArray:
    """Convert seconds since 1970 on the clocks of `zone`. A time that they skip gives NaN."""
    times = pd.DatetimeIndex(_to_datetimes(wall_seconds))
    is_first = np.full(len(times), not is_second)
    return _to_seconds(times.tz_localize(get_tzinfo(zone), ambiguous=is_first, nonexistent="NaT"))


def compute_wall_seconds(written: WrittenTimes, convention: TimeConvention) -> FloatArray:
    """Return the written times as seconds since 1970. A numbered period gives its start."""
    seconds = np.where(np.isnan(written.seconds), 0, written.seconds)
    if convention.midnight_ends_day:
        seconds[written.seconds == 0] = DAY_SECONDS
    is_period = np.isnan(written.seconds) & ~np.isnan(written.numbers)
    if convention.step:
        starts = (written.numbers - convention.first_number) * convention.step
        seconds = np.where(is_period, starts, seconds)
    days = written.get_days(convention.date_order or DATE_ORDERS[0])
    return days * DAY_SECONDS + seconds


def _locate_periods(
    written: WrittenTimes, convention: TimeConvention
) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return the UTC starts of the periods of `elapsed_days`, and a mask of invalid numbers."""
    step = convention.step or HOUR_SECONDS
    days = written.get_days(convention.date_order or DATE_ORDERS[0])
    offsets = (written.numbers - convention.first_number) * step
    is_elapsed = np.isin(days, convention.elapsed_days) & np.isfinite(offsets)
    # An hour that marks an instant may be 24, which is the next midnight.
    allows_day_end = ~np.isnan(written.seconds) & (convention.label == "start")
    is_invalid = (offsets > DAY_SECONDS) | ((offsets == DAY_SECONDS) & ~allows_day_end)
    starts = np.full(len(days), np.nan)
    if is_elapsed.any():
        midnights = days[is_elapsed] * DAY_SECONDS
        starts[is_elapsed] = convert_to_utc(midnights, convention.zone) + offsets[is_elapsed]
        day_ends = convert_to_utc(midnights + DAY_SECONDS, convention.zone)
        is_invalid[is_elapsed] = starts[is_elapsed] >= day_ends
    return starts, is_invalid | (np.isnan(written.seconds) & (offsets < 0))


def _locate_starts(
    starts: FloatArray, shifts: FloatArray, zone: str, *, is_second: bool
) -> FloatArray:
    """Convert to UTC the `starts` of intervals whose written labels are `shifts` later."""
    instants = convert_to_utc(starts, zone, is_second=is_second)
    if not shifts.any():
        return instants
    # Some systems label the interval before a transition with the time after it.
    ends = convert_to_utc(starts + shifts, zone, is_second=is_second)
    if not (np.isnan(ends) & np.isfinite(starts)).any():
        instants = np.where(np.isnan(instants), ends - shifts, instants)
    if is_second:
        is_end_repeated = ends > convert_to_utc(starts + shifts, zone)
        instants = np.where(is_end_repeated, ends - shifts, instants)
    return instants


def convert_times(
    written: WrittenTimes, convention: TimeConvention, home_zone: str, *, is_second: bool = False
) -> LocalTimes:
    """Return the start of each time's interval, on the clocks of `home_zone`.

    With `is_second`, a time that occurs twice in its zone is the second occurrence.
    """
    wall = compute_wall_seconds(written, convention)
    period_starts, is_invalid = _locate_periods(written, convention)
    is_invalid |= np.isinf(wall)
    wall[is_invalid] = np.nan
    is_date = convention.has_plain_dates & (wall % DAY_SECONDS == 0)
    is_period = np.isnan(written.seconds) & ~np.isnan(written.numbers)
    is_end = (convention.label == "end") & ~(is_date | is_period) & np.isnan(written.durations)
    shifts = np.where(is_end, convention.step or 0, 0.0)
    starts = wall - shifts
    zone_texts = set(written.zones)
    is_local = convention.zone == home_zone and zone_texts == {""}
    if is_local and len(list_abbreviations(home_zone)) == 1:  # The clocks never change.
        never = np.zeros(len(wall), bool)
        return LocalTimes(_to_datetimes(starts), never, is_invalid, never, never)

    instants = np.full(len(wall), np.nan)
    is_ambiguous = np.zeros(len(wall), bool)
    is_nonexistent = np.zeros(len(wall), bool)
    for text in zone_texts:
        zone = (parse_zone(text, home_zone) if text else None) or convention.zone
        rows = (written.zones == text) & ~is_date & np.isfinite(wall) & np.isnan(period_starts)
        first = _locate_starts(starts[rows], shifts[rows], zone, is_second=False)
        second = _locate_starts(starts[rows], shifts[rows], zone, is_second=True)
        instants[rows] = second if is_second else first
        is_ambiguous[rows] = second > first
        is_nonexistent[rows] = np.isnan(first)
        if zone != home_zone and np.isnan(first).any():
            skipped = rows & is_nonexistent
            earlier = convert_to_utc(starts[skipped] - 2 * HOUR_SECONDS, zone)
            instants[skipped] = earlier + 2 * HOUR_SECONDS
    instants = np.where(np.isnan(period_starts) | is_invalid, instants, period_starts)

    utc_times = pd.DatetimeIndex(_to_datetimes(instants), tz="UTC")
    local = _to_seconds(utc_times.tz_convert(get_tzinfo(home_zone)).tz_localize(None))
    local = np.where(np.isnan(local), starts, local)
    is_repeated_hour = instants > convert_to_utc(local, home_zone)
    return LocalTimes(
        _to_datetimes(local), is_repeated_hour, is_invalid, is_ambiguous, is_nonexistent
    )


def parse_times(
    raw_values: pa.ChunkedArray, date_order: str, timezone: str
) -> tuple[DatetimeArray, NDArray[np.bool_]]:
    """Return `raw_values` as naive times in `timezone`, and a mask of the invalid ones.

    Raise `AmbiguousDateError` if `date_order` is not one of `DATE_ORDERS`, and would matter.
    """
    written = WrittenTimes.parse(raw_values.combine_chunks())
    convention = TimeConvention(zone=timezone, date_order=infer_date_order(written, date_order))
    local = convert_times(written, convention, timezone)
    has_unknown_zone = [bool(text) and not parse_zone(text, timezone) for text in written.zones]
    return local.times, local.is_invalid | np.array(has_unknown_zone, bool)


def parse_local_time(text: str, timezone: str, date_order: str = "") -> pd.Timestamp | None:
    """Return `text` as a naive time in `timezone`, or None if it is invalid or ambiguous."""
    with suppress(AmbiguousDateError):
        times, is_invalid = parse_times(pa.chunked_array([[text]]), date_order, timezone)
        if not is_invalid[0] and not np.isnat(times[0]):
            return pd.DatetimeIndex(times)[0]
    return None


def localize_times(
    times: pd.Series[pd.Timestamp], timezone: str, is_repeated_hour: ArrayLike = False
) -> pd.Series[pd.Timestamp]:
    """Attach `timezone` to naive `times`. An ambiguous time is the first one, unless flagged."""
    is_first = ~np.broadcast_to(np.asarray(is_repeated_hour, bool), len(times))
    return times.dt.tz_localize(timezone, ambiguous=is_first, nonexistent="shift_forward")
