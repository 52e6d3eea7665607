"""The time at which counts were taken: the `time` answer, and the rejection of future times."""

from datetime import timedelta

import pandas as pd

from app.core.clock import get_local_time
from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.ingest.source import truncate_text
from app.ingest.times import parse_local_time

TIME_QUESTION = "time"
NOW = "now"
MAX_CLOCK_SKEW = timedelta(minutes=10)
"""How far the clock of the outage system may be ahead."""


def get_now(timezone: str) -> pd.Timestamp:
    return pd.Timestamp(get_local_time(timezone)).floor("s")


def is_in_future(times: pd.Series[pd.Timestamp], timezone: str) -> pd.Series[bool]:
    return times > get_now(timezone) + MAX_CLOCK_SKEW


def _create_future_text(timezone: str) -> LazyText:
    return LazyText(
        "This time is in the future: it is now {now:%Y-%m-%d %H:%M} in {zone}. "
        "Check the date and the time zone.",
        now=get_now(timezone),
        zone=timezone,
    )


def reject_future_times(table: ParsedTable, name: str, timezone: str) -> None:
    is_future = is_in_future(table.frame[name], timezone)
    table.reject_rows(is_future, name, "future_time", _create_future_text(timezone))


def request_time(table: ParsedTable, timezone: str) -> pd.Timestamp | None:
    """Offer the `time` question, and return its answer as a local time, or None if it is blank."""
    label = LazyText("Time of the counts, or “now”")
    answer = table.prompts.request_text(TIME_QUESTION, label, None)
    if answer is None:
        return None
    if answer.casefold() == NOW:
        return get_now(timezone)
    date_order = table.prompts.options.answers.get("dates", "")
    if time := parse_local_time(answer, timezone, date_order):
        if time > get_now(timezone) + MAX_CLOCK_SKEW:
            raise AppError("future_time", table.prefix_location(_create_future_text(timezone)))
        return time
    text = LazyText(
        "“{value}” is not a time (--time). Write it as 2024-09-06 23:00.",
        value=truncate_text(answer),
    )
    raise AppError("not_a_time", text)
