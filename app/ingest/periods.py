"""Numbered periods of a day: their length, and their meaning on a day of 23 or 25 hours."""

from typing import NamedTuple

import numpy as np

from app.core.types import FloatArray
from app.ingest.time_text import DAY_SECONDS, HOUR_SECONDS
from app.ingest.times import TimeConvention, WrittenTimes, convert_to_utc

PERIOD_STEPS = (3600, 1800, 900, 600, 300)
"""In seconds, longest first."""


class _PeriodDays(NamedTuple):
    days: FloatArray
    period_counts: FloatArray
    """The periods from midnight to the end of the day's last period."""
    lengths: FloatArray
    """In seconds."""


def get_step_for_count(period_count: int) -> int | None:
    """Return the step at which `period_count` periods fill a day of 24 or 25 hours."""
    day_lengths = (DAY_SECONDS, DAY_SECONDS + HOUR_SECONDS)
    return next((step for step in PERIOD_STEPS if step * period_count in day_lengths), None)


def _summarize_days(written: WrittenTimes, convention: TimeConvention) -> _PeriodDays:
    days = written.get_days(convention.date_order or "dmy")
    is_valid = np.isfinite(days) & np.isfinite(written.numbers)
    distinct_days, day_indices = np.unique(days[is_valid], return_inverse=True)
    period_counts = np.zeros(len(distinct_days))
    np.maximum.at(
        period_counts, day_indices, written.numbers[is_valid] - convention.first_number + 1
    )
    starts, ends = (
        convert_to_utc((distinct_days + offset) * DAY_SECONDS, convention.zone) for offset in (0, 1)
    )
    return _PeriodDays(distinct_days, period_counts, np.nan_to_num(ends - starts, nan=DAY_SECONDS))


def is_period_step_possible(written: WrittenTimes, convention: TimeConvention, step: int) -> bool:
    """Return whether every period fits in its day if it is `step` seconds long."""
    _, period_counts, lengths = _summarize_days(written, convention)
    return bool((period_counts * step <= np.maximum(lengths, DAY_SECONDS)).all())


def infer_period_step(written: WrittenTimes, convention: TimeConvention) -> tuple[int | None, int]:
    """Return the step at which the most days are complete, if any, and their number."""
    _, period_counts, lengths = _summarize_days(written, convention)
    best: tuple[int | None, int] = (None, 0)
    for step in PERIOD_STEPS:
        spans = period_counts * step
        complete_count = int(((spans == lengths) | (spans == DAY_SECONDS)).sum())
        overlong_count = int((spans > np.maximum(lengths, DAY_SECONDS)).sum())
        if complete_count > max(best[1], overlong_count):
            best = (step, complete_count)
    return best


def find_elapsed_days(written: WrittenTimes, convention: TimeConvention) -> tuple[float, ...]:
    """Return the days of 23 or 25 hours on which the numbers do not follow the clock."""
    step = convention.step or HOUR_SECONDS
    all_days = written.get_days(convention.date_order or "dmy")
    has_hours = np.isfinite(written.seconds).any()
    summary = _summarize_days(written, convention)
    elapsed_days = []
    for index in np.flatnonzero(summary.lengths != DAY_SECONDS):
        day = summary.days[index]
        span = summary.period_counts[index] * step
        offsets = (written.numbers[all_days == day] - convention.first_number) * step
        if summary.lengths[index] < DAY_SECONDS:
            # Numbers that follow the clock omit the skipped hour, or run to the 24th hour.
            is_skipped = np.isnan(convert_to_utc(day * DAY_SECONDS + offsets, convention.zone))
            is_elapsed = span <= summary.lengths[index] and is_skipped.any()
        elif has_hours:
            is_elapsed = span > DAY_SECONDS and (offsets == 0).any()
        else:
            is_elapsed = span != DAY_SECONDS
        if is_elapsed:
            elapsed_days.append(float(day))
    return tuple(elapsed_days)
