"""Parsing of one date, time of day or interval, as it is written."""

import re
import unicodedata
from datetime import date
from functools import lru_cache
from math import inf, isnan, nan
from typing import NamedTuple

from app.ingest.missing_values import MISSING_MARKERS

HOUR_SECONDS = 3600
DAY_SECONDS = 86_400
DATE_ORDERS = ("dmy", "mdy", "ymd")
MINGUO_FIRST_YEAR = 1912
"""Year 1 of the calendar that is used in Taiwan."""
MIN_YEAR = 1900
MAX_YEAR = 2199
EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
SPREADSHEET_EPOCH_DAY = date(1899, 12, 30).toordinal() - EPOCH_ORDINAL
MAX_TEXT_LENGTH = 120
MAX_DASHED_INTERVAL_SECONDS = 3600

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_NAME = r"(?P<month>(?:" + "|".join(MONTHS) + r")[a-z]*)"
MONTH_AND_DAY = r"(?:[-/.]|\s*年\s*)(?P<month>\d\d?)(?:[-/.]|\s*月\s*)(?P<day>\d\d?)(?:\s*[日号])?"
# The groups `field1` and `field2` are date fields whose meaning depends on the date order.
DATE_PATTERNS = (
    rf"(?P<year>\d{{4}}){MONTH_AND_DAY}",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?P<day>\d\d?)(?:st|nd|rd|th)?[-. /]*{MONTH_NAME}[-. /,]*(?P<year>\d{{4}}|\d\d)",
    rf"{MONTH_NAME}[-. ]+(?P<day>\d\d?)(?:st|nd|rd|th)?[-, ]+(?P<year>\d{{4}})",
    r"(?P<field1>\d\d?)[-/. ](?P<field2>\d\d?)[-/. ](?P<year>\d{4})",
    r"(?P<field1>\d\d?)[-/.](?P<field2>\d\d?)[-/.](?P<year>\d\d)(?:\b|$)",
    rf"(?:民[国國]\s*)?(?P<year>1[01]\d){MONTH_AND_DAY}",
)
CLOCK = (
    r"(?:(?P<separator>[t _:,]*)(?P<meridiem_prefix>[上下]午)?\s*(?P<hour>\d\d?)[:时時点h]?"
    r"(?P<minute>\d\d|(?<=[:时時点])\d)?[:分]?(?P<second>(?:\d\d|(?<=[:分])\d)(?:[.,]\d+)?)?秒?"
    r"\s*(?P<meridiem_suffix>[ap]m)?)?"
    # `dst` and `*` mark the repeated hour, which the order of the rows identifies.
    r"\s*\(?(?P<zone>z|utc|msk|[a-z]{1,3}t|北京[时時][间間]?|世界[时時])?"
    r"\s*(?P<offset>[-+]\d\d?(?::?\d\d)?(?::00)?)?\)?\*?"
)
TIME_PATTERNS = tuple(re.compile(pattern + CLOCK, re.ASCII) for pattern in DATE_PATTERNS)
CLOCK_PATTERN = re.compile(rf"(?:1899-12-3\d|(?P<next_day>1900-01-01))?{CLOCK}", re.ASCII)
"""A spreadsheet stores a time of day on a day in 1899, and 24:00 as the first day of 1900."""
# 2024.1 is not accepted as January, because a spreadsheet also writes 2024.10 that way.
YEAR_MONTH = r"^(\d{4})(?:[-/]|\s*年\s*)(\d\d?)\s*月?$|^((?:19|20)\d\d)\.?(0[1-9]|1[0-2])$"
SUBSTITUTIONS = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"\s*\(?(星期|[周週])[一二三四五六日天]\)?|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ": "",
        r"([ap])\.m\.?": r"\1m",
        r"^(\d{4})\.([2-9])$": r"\1-\2",
        YEAR_MONTH: r"\1\3-\2\4-1",  # A month becomes its first day.
    }.items()
)
INTERVAL_SEPARATOR = re.compile(r"\s*[~至—–]\s*|\s+(?:-|to)\s+|(?<=[\dz])[-/](?=\d{4}\D)")
SPREADSHEET_SERIAL_DATE = re.compile(r"[2-6]\d{4}(\.\d+)?", re.ASCII)


class WrittenTime(NamedTuple):
    """A field that the text omits is NaN, and an invalid one is infinite."""

    dmy: float = nan
    """The days since 1970 in this date order."""
    mdy: float = nan
    ymd: float = nan
    second: float = nan
    """The seconds since midnight. 24:00 is `DAY_SECONDS`."""
    duration: float = nan
    """The seconds of an interval that starts at this time, or 0 if they are whole days."""
    zone: str = ""
    """A zone word or an offset. With a `duration`, `-05:00` may be either that or the end."""

    @property
    def is_after_midnight(self) -> bool:
        return 0 < self.second < inf


MISSING_TIME = WrittenTime()
INVALID_TIME = WrittenTime(inf, inf, inf, inf)


def _normalize(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower().strip().lstrip("'")
    for pattern, replacement in SUBSTITUTIONS:
        text = pattern.sub(replacement, text)
    return text


def _to_day_number(year: int, month: int, day: int) -> float:
    try:
        ordinal = date(year, month, day).toordinal()
    except ValueError:
        return inf
    return ordinal - EPOCH_ORDINAL if MIN_YEAR <= year <= MAX_YEAR else inf


def _read_days(fields: dict[str, str]) -> tuple[float, float, float]:
    """Return the day number in each of `DATE_ORDERS`."""
    year = int(fields["year"])
    if len(fields["year"]) == 2:
        year += 2000 if year < 70 else 1900
    elif len(fields["year"]) == 3:
        year += MINGUO_FIRST_YEAR - 1
    if month := fields.get("month"):
        month_number = int(month) if month.isdecimal() else MONTHS.index(month[:3]) + 1
        day = _to_day_number(year, month_number, int(fields["day"]))
        return day, day, day
    first = int(fields["field1"])
    second = int(fields["field2"])
    allows_ymd = len(fields["year"]) == len(fields["field1"]) == 2
    return (
        _to_day_number(year, second, first),
        _to_day_number(year, first, second),
        _to_day_number(2000 + first, second, year % 100) if allows_ymd else inf,
    )


def _read_clock(fields: dict[str, str]) -> tuple[float, float, str]:
    """Return the `second`, `duration` and `zone` of a `WrittenTime`."""
    offset = fields["offset"] or ""
    word = fields["zone"] if fields["zone"] not in (None, "dst") else ""
    zone = offset[:6] or word
    if not fields["hour"]:
        return nan, nan, zone
    hour = int(fields["hour"])
    minute = int(fields["minute"] or 0)
    second = float((fields["second"] or "0").replace(",", "."))
    if meridiem := fields["meridiem_prefix"] or fields["meridiem_suffix"]:
        hour = hour % 12 + (12 if meridiem in ("pm", "下午") else 0)
    second_of_day = round(3600 * hour + 60 * minute + second)
    if minute >= 60 or second >= 61 or second_of_day > DAY_SECONDS:
        return inf, nan, zone
    # In 08:00-08:15, the apparent offset is the end, which has the same form as the start.
    has_same_form = offset.count(":") == (2 if fields["second"] else 1)
    if offset.startswith("-") and has_same_form and not word and "t" not in fields["separator"]:
        end_hour, end_minute = map(int, offset[1:].split(":")[:2])
        duration = (3600 * end_hour + 60 * end_minute - second_of_day) % DAY_SECONDS
        if 0 < duration <= MAX_DASHED_INTERVAL_SECONDS:
            return second_of_day, duration, zone
    return second_of_day, nan, zone


def _match_time(text: str) -> WrittenTime | None:
    for pattern in TIME_PATTERNS:
        if match := pattern.fullmatch(text):
            fields = match.groupdict()
            return WrittenTime(*_read_days(fields), *_read_clock(fields))
    if SPREADSHEET_SERIAL_DATE.fullmatch(text):
        day, minute = divmod(round(float(text) * 1440), 1440)
        day += SPREADSHEET_EPOCH_DAY
        return WrittenTime(day, day, day, 60 * minute if minute else nan)
    return None


def _match_clock(text: str) -> WrittenTime | None:
    if not (match := CLOCK_PATTERN.fullmatch(text)):
        return None
    second, duration, zone = _read_clock(match.groupdict())
    if match["next_day"]:
        second = DAY_SECONDS + (0 if isnan(second) else second)
    return None if isnan(second) else WrittenTime(second=second, duration=duration, zone=zone)


def _parse_text(text: str, *, has_date: bool) -> WrittenTime:
    if len(text) > MAX_TEXT_LENGTH:
        return INVALID_TIME
    text = _normalize(text)
    if text in MISSING_MARKERS:
        return MISSING_TIME
    match_start = _match_time if has_date else _match_clock
    if time := match_start(text):
        return time
    for separator in INTERVAL_SEPARATOR.finditer(text):
        start = match_start(text[: separator.start()])
        end_text = text[separator.end() :]
        if start and (end := _match_time(end_text) or _match_clock(end_text)):
            duration = (end.second - start.second) % DAY_SECONDS
            # The end of an interval with a zone is unambiguous, so it needs no duration.
            duration = nan if start.zone.startswith("-") else 0 if isnan(duration) else duration
            return start._replace(duration=duration, zone=start.zone or end.zone)
    return INVALID_TIME


# The cache holds a year of 5-minute times, which the batches of a large file repeat.
@lru_cache(maxsize=2**17)
def parse_time_text(text: str) -> WrittenTime:
    """Parse a date, with an optional time of day, zone and end of an interval."""
    return _parse_text(text, has_date=True)


@lru_cache(maxsize=2**12)
def parse_clock_text(text: str) -> WrittenTime:
    """Parse a time of day, with an optional zone and end of an interval."""
    return _parse_text(text, has_date=False)
