"""Display formats for numbers and times. A missing value is formatted as `BLANK`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
from babel.dates import format_date, format_timedelta, get_day_names, get_month_names

from app.core.clock import get_local_time
from app.db.tables import Territory
from app.i18n import get_language, tr
from app.ingest.columns import ColumnSpec

BLANK = "–"
KW_PER_MW = 1000
COMPACT_SUFFIXES = {"en": {1e9: "B", 1e6: "M"}, "zh": {1e8: "亿", 1e4: "万"}}
"""By language and by magnitude, in descending order."""


def format_count(value: float | None) -> str:
    return BLANK if value is None or pd.isna(value) else f"{value:,.0f}"


def format_signed_count(value: float) -> str:
    return BLANK if pd.isna(value) else f"{value:+z,.0f}"


def format_approximate(value: float) -> str:
    """Format `value` to three significant digits, which exceeds any forecast's precision."""
    return format_count(float(f"{value:.3g}"))


def format_compact(value: float) -> str:
    """Format `value` to three significant digits, as "3.12 M" or "312 万" if it is large."""
    rounded = float(f"{value:.3g}")
    for magnitude, suffix in COMPACT_SUFFIXES[get_language()].items():
        if abs(rounded) >= magnitude:
            return f"{rounded / magnitude:,g} {suffix}"
    return format_count(rounded)


def format_customers(count: float) -> str:
    """Format `count` like `format_compact`, with its unit: "3.12 M customers" or "312 万户"."""
    if pd.isna(count):
        return BLANK
    text = format_compact(count)
    if text == "1":
        return tr("1 customer")
    # Chinese has no space between a magnitude and its unit.
    return tr("{count} customers", count=text).replace("万 ", "万").replace("亿 ", "亿")


@dataclass(frozen=True)
class PowerUnit:
    symbol: str
    size_kw: float

    def get_decimal_count(self, power_kw: float) -> int:
        if self.size_kw == 1:
            return 0
        return get_decimal_count(power_kw / self.size_kw) if power_kw else 1

    def format_number(self, power_kw: float) -> str:
        return f"{power_kw / self.size_kw:z,.{self.get_decimal_count(power_kw)}f}"

    def format_power(self, power_kw: float) -> str:
        return BLANK if pd.isna(power_kw) else f"{self.format_number(power_kw)} {self.symbol}"


def select_power_unit(capacity_kw: float) -> PowerUnit:
    """Return MW for a `capacity_kw` of at least 1 MW, and otherwise kW."""
    return PowerUnit("MW", KW_PER_MW) if capacity_kw >= KW_PER_MW else PowerUnit("kW", 1)


def get_decimal_count(value: float) -> int:
    """Return the number of decimals to display for the magnitude of `value`."""
    if abs(value) >= 200:
        return 0
    return 1 if abs(value) >= 2 else 2


def format_amount(value: float) -> str:
    """Format `value` with the decimals that `get_decimal_count` selects."""
    return BLANK if pd.isna(value) else f"{value:z,.{get_decimal_count(value)}f}"


def format_percentage(percent: float | None) -> str:
    """Format `percent`, on a scale of 0 to 100, with one decimal."""
    return BLANK if percent is None or pd.isna(percent) else f"{percent:z.1f}%"


def format_fraction(fraction: float | None) -> str:
    """Format `fraction`, on a scale of 0 to 1, as a percentage. No positive value shows as 0%."""
    if fraction is None or pd.isna(fraction):
        return BLANK
    return "<1%" if 0 < fraction < 0.005 else f"{fraction:.0%}"


def format_probability(probability: float) -> str:
    """Format `probability` like `format_fraction`, but never as 100%."""
    return ">99%" if probability >= 0.995 else format_fraction(probability)


def format_range(low: str, high: str) -> str:
    return tr("{low} to {high}", low=low, high=high)


def _format_weekday(iso_weekday: float) -> str:
    return str(get_day_names("wide", locale=get_language())[round(iso_weekday) - 1])


def _format_month(month: float) -> str:
    return str(get_month_names("wide", locale=get_language())[round(month)])


def _format_holiday_length(day_count: float) -> str:
    return tr("{days:.0f}-day holiday", days=day_count) if day_count else tr("no holiday")


def _format_time_of_day(hours: float) -> str:
    hour, minute = divmod(round(60 * hours), 60)
    return f"{hour:02}:{minute:02}"


def _format_sky(cloudiness: float) -> str:
    return (tr("Sunny"), tr("Cloudy"), tr("Rainy"))[round(2 * cloudiness)]


_CODE_FORMATTERS: Mapping[str, Callable[[float], str]] = {
    "weekday": _format_weekday,
    "season": _format_month,
    "holiday": _format_holiday_length,
    "sky": _format_sky,
    "hour": _format_time_of_day,
    "solar_hour": _format_time_of_day,
}
"""By the stored name of each built-in column whose numbers are codes instead of measurements."""


def has_coded_values(column: ColumnSpec | None) -> bool:
    """Return whether `format_measurement` shows the numbers of `column` as named values."""
    return column is not None and column.name in _CODE_FORMATTERS


def format_measurement(value: object, column: ColumnSpec | None) -> str:
    """Format a feature `value` of any type, with the canonical unit of `column` if it has one."""
    if value is None or value != value:  # NaN and NaT differ from themselves.
        return tr("not given")
    if not isinstance(value, int | float):
        return str(value)
    if column and has_coded_values(column):
        return _CODE_FORMATTERS[column.name](value)
    unit = str(column.units[0].label) if column and column.units else ""
    if unit == "kW" and abs(value) >= KW_PER_MW:
        return select_power_unit(abs(value)).format_power(value)
    if unit == "°" or abs(value) < 1:
        number = _format_without_trailing_zeros(value, decimals=2)
    elif abs(value) < 100:
        number = _format_without_trailing_zeros(value, decimals=1)
    else:
        number = format_count(value)
    return f"{number}{unit}" if unit in ("°", "%", "") else f"{number} {unit}"


def _format_without_trailing_zeros(value: float, decimals: int) -> str:
    return f"{value:,.{decimals}f}".rstrip("0").rstrip(".")


def format_day(time: datetime) -> str:
    """Format `time` as month, day and localized weekday, such as "09-06 Fri"."""
    return f"{time:%m-%d} {format_date(time, 'EEE', get_language())}"


def format_local_datetime(time: datetime, territory: Territory) -> str:
    """Format the timezone-aware `time` in the time zone of `territory`."""
    return f"{to_local_time(time, territory):%Y-%m-%d %H:%M}"


def format_short_datetime(time: datetime | None) -> str:
    return BLANK if time is None or pd.isna(time) else f"{time:%m-%d %H:%M}"


def get_age(local_time: datetime, territory: Territory) -> timedelta:
    """Return the time since the naive `local_time`. It is negative for a future time."""
    return get_local_time(territory.timezone) - local_time


def format_age(age: timedelta) -> str:
    """Format `age` as in "3 hours ago". The minimum is one minute."""
    age = max(age, timedelta(minutes=1))
    return format_timedelta(-age, add_direction=True, locale=get_language())


def to_local_time(time: datetime, territory: Territory) -> datetime:
    """Convert the timezone-aware `time` to a naive time in the time zone of `territory`."""
    return time.astimezone(ZoneInfo(territory.timezone)).replace(tzinfo=None)
