"""Parsing and validation of the lead time, cut-off and backtest period options."""

import re
from datetime import date

from app.core.errors import AppError
from app.i18n import LazyText
from app.timeseries.day_arrays import DAY_MINUTES, to_datetime, to_day_number

DEFAULT_BACKTEST_DAYS = 92
MINUTES_PER_UNIT = {"d": DAY_MINUTES, "h": 60, "min": 1}


def parse_lead_minutes(lead: str) -> int:
    """Convert a lead time such as `1d`, `4h` or `15min` to minutes."""
    if match := re.fullmatch(r"(\d{1,5})\s*(d|h|min)", lead.strip().lower()):
        return int(match[1]) * MINUTES_PER_UNIT[match[2]]
    text = LazyText("“{lead}” is not a lead. Write one such as 1d or 4h.", lead=lead)
    raise AppError("bad_lead", text)


def parse_cutoff_minutes(cutoff: str | None) -> int:
    """Convert an `HH:MM` cut-off to minutes after midnight. The default is 24:00."""
    match = re.fullmatch(r"(\d\d?):([0-5]\d)", (cutoff or "24:00").strip())
    if match and (minutes := int(match[1]) * 60 + int(match[2])) <= DAY_MINUTES:
        return minutes
    text = LazyText("“{cutoff}” is not a time of day. Write one such as 09:00.", cutoff=cutoff)
    raise AppError("bad_cutoff", text)


def split_backtest_period(
    first_date: date | None,
    last_date: date | None,
    history_start: int,
    earliest_test_day: int,
    history_end: int,
    refit_days: int = DEFAULT_BACKTEST_DAYS,
) -> list[range]:
    """Split the period from `first_date` to `last_date` into test folds of `refit_days` days.

    `history_start`, `earliest_test_day` and `history_end` are inclusive day numbers, and the folds
    are ranges of day numbers. By default the period ends with the history and covers its last
    third, up to `DEFAULT_BACKTEST_DAYS`.
    """
    if earliest_test_day > history_end:
        raise AppError("little_history", LazyText("There is too little history for a backtest."))
    last_day = min(int(to_day_number(last_date)), history_end) if last_date else history_end
    stop = last_day + 1
    if first_date:
        start = int(to_day_number(first_date))
    else:
        day_count = min(DEFAULT_BACKTEST_DAYS, (stop - history_start) // 3)
        start = max(stop - day_count, earliest_test_day)
    if not earliest_test_day <= start < stop:
        bounds = to_datetime([earliest_test_day, history_end]).astype("datetime64[D]")
        text = LazyText(
            "A backtest here can run from {first} to {last}. Choose days between those.",
            first=bounds[0],
            last=bounds[1],
        )
        raise AppError("bad_period", text)
    return [range(day, min(day + refit_days, stop)) for day in range(start, stop, refit_days)]
