"""The dates of a pasted bulletin: its stated issue time, and fix times without a year."""

import re
import unicodedata
from contextlib import suppress
from datetime import date

import numpy as np

from app.core.clock import get_current_time
from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import RawTable
from app.ingest.source import prefix_location
from app.ingest.time_text import MINGUO_FIRST_YEAR
from app.ingest.times import parse_local_time
from app.tasks.storms.importers.track_columns import ISSUE_TIME

FULL_DATE_PATTERN = re.compile(r"(\d{4}|(?<!\d)1[01]\d)\s*[-/年]\s*(\d\d?)\s*[-/月]\s*(\d\d?)")
PARTIAL_DATE_PATTERN = re.compile(
    r"(?:(\d\d?)\s*[-/月]\s*)?(\d\d?)(?:日|\s)\s*((?:[上下]午)?\d\d?[时時:].*)"
)
TIMESTAMP = (
    r"(?<!\d)(?:(?:\d{3,4}[-/年])?\d\d?[-/月])?\d\d?(?:日 ?| |T)(?:[上下]午)?\d\d?"
    r"(?::\d\d(?::\d\d)?|[时時](?:\d\d分?)?)(?: ?(?:Z|UTC|GMT)\b(?![-+])| ?UTC[-+]\d\d?)?"
)
ISSUE_TIME_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    # The initial time comes first, because lead times are relative to it.
    for keyword in ("起[报報]", "[发發][布佈]|[签簽][发發]|issued(?: at)?|issue time")
    for pattern in (
        rf"(?:{keyword})(?:[时時][间間]|[于於])? ?:? ?(?:中華)?(?:民[国國])?({TIMESTAMP})",
        rf"({TIMESTAMP}) ?(?:\([^)]*\))? ?(?:{keyword})",
    )
]
FORECAST_TITLE = re.compile("[预預][报報测測]|[发發][布佈]|forecast", re.IGNORECASE)
SPACES_IN_DATE = re.compile(
    r"(?<=\d) (?=[年月日时時分])|(?<=[年月午]) (?=\d)|(?<=[时時]) (?=\d\d ?分)"
)


def parse_issue_time(answer: str, timezone: str) -> np.datetime64:
    """Return the user's `answer` as a local time."""
    if time := parse_local_time(answer, timezone):
        return np.datetime64(time, "s")
    text = LazyText("This is not a date or time. Write it as 2024-09-06 08:00.")
    raise AppError(
        "bad_answer", LazyText("{location}: {text}", location=ISSUE_TIME.label, text=text)
    )


def find_issue_time(title: str) -> str | None:
    """Return the text of the issue time in `title`, such as `2015年9月28日08时发布`."""
    title = SPACES_IN_DATE.sub("", " ".join(unicodedata.normalize("NFKC", title).split()))
    for pattern in ISSUE_TIME_PATTERNS:
        if match := pattern.search(title):
            return match[1]
    timestamps: list[str] = re.findall(TIMESTAMP, title)
    return timestamps[0] if len(timestamps) == 1 and FORECAST_TITLE.search(title) else None


def complete_dates(
    raw_table: RawTable, header: str, values: list[str], prompts: ImportPrompts
) -> list[str]:
    """Complete partial dates such as `6日08时` to the nearest such day to the previous one.

    The first is relative to the first full date in the title or the column. If there is none, it
    is relative to today, and the user is prompted.
    """
    reference_date = None
    if match := next(filter(None, map(FULL_DATE_PATTERN.search, [raw_table.title, *values])), None):
        year, *month_and_day = map(int, match.groups())
        if len(match[1]) == 3:
            year += MINGUO_FIRST_YEAR - 1
        with suppress(ValueError):
            reference_date = date(year, *month_and_day)
    previous_date = reference_date or get_current_time().date()
    completed = []
    for value in values:
        if match := PARTIAL_DATE_PATTERN.fullmatch(value):
            month = int(match[1]) if match[1] else None
            if nearest_date := _find_nearest_date(previous_date, month, int(match[2])):
                previous_date = nearest_date
                value = f"{nearest_date} {match[3]}"
        completed.append(value)
    if not reference_date and completed != values:
        text = LazyText(
            "These dates are not written in full, and are taken to start on {day}. "
            "If that is wrong, write the bulletin's date above the table.",
            day=next(new for new, old in zip(completed, values, strict=True) if new != old)[:10],
        )
        prompts.confirm("no_year", prefix_location(raw_table.file_name, text, None, header))
    return completed


def _find_nearest_date(reference: date, month: int | None, day: int) -> date | None:
    """Return the nearest date with `day` and `month`, from 7 months before to 6 months after."""
    reference_index = reference.year * 12 + reference.month - 1
    candidates = []
    for month_index in range(reference_index - 7, reference_index + 7):
        with suppress(ValueError):
            candidates.append(date(month_index // 12, month_index % 12 + 1, day))
    candidates = [candidate for candidate in candidates if month in (None, candidate.month)]
    return min(candidates, key=lambda candidate: abs(candidate - reference), default=None)
