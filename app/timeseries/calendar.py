"""Calendar features of a territory: weekends, public holidays and daylight saving time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache

import holidays
import numpy as np
import pandas as pd

from app.core.types import IntArray
from app.i18n import LazyText, get_language
from app.timeseries.day_arrays import to_datetime, to_day_number

DAY_TYPES = {
    "workday": LazyText("Working day"),
    "weekend": LazyText("Weekend"),
    "holiday": LazyText("Holiday"),
    "make_up": LazyText("Make-up workday"),
}
MARGIN_DAYS = 200
"""Padding on both sides of the requested days, so that nearby holidays are taken into account."""
SPRING_FESTIVAL = "Chinese New Year (Spring Festival)"
NO_FESTIVAL_OFFSET = 999
MAKE_UP_COUNTRIES = frozenset({"CN"})
"""The countries that announce make-up workdays for every year."""


def list_subdivisions(country: str) -> list[str]:
    """Return the subdivision codes that the `holidays` package supports for `country`."""
    return list(holidays.list_supported_countries().get(country, []))


def list_subdivision_labels(country: str) -> dict[str, str]:
    """Return a label such as `Florida (FL)` for each code of `list_subdivisions`."""
    codes = list_subdivisions(country)
    aliases = holidays.country_holidays(country).get_subdivision_aliases() if codes else {}
    return {code: f"{aliases[code][0]} ({code})" if aliases.get(code) else code for code in codes}


@lru_cache(32)
def _compute_holidays(
    country: str, subdivision: str | None, years: range, language: str
) -> holidays.HolidayBase:
    return holidays.country_holidays(country, subdivision, years, expand=False, language=language)


def lacks_make_up_days(country: str, year: int) -> bool:
    """Return whether `country` announces make-up workdays, and `holidays` has none for `year`."""
    if country not in MAKE_UP_COUNTRIES:
        return False
    workdays = _compute_holidays(country, None, range(year, year + 1), "en_US").weekend_workdays
    return all(day.year != year for day in workdays)


@dataclass(frozen=True)
class Calendar:
    country: str
    subdivision: str | None
    timezone: str
    days: range
    """The day numbers to cover."""
    extra_holidays: Sequence[date] = ()
    extra_workdays: Sequence[date] = ()
    """With `extra_holidays`, the dates that override the `holidays` package."""

    def _load_holidays(
        self, country: str, subdivision: str | None, language: str
    ) -> holidays.HolidayBase:
        if country not in holidays.list_supported_countries():
            return holidays.HolidayBase()
        bounds = pd.DatetimeIndex(to_datetime([self.days.start, self.days.stop]))
        first_year, last_year = bounds.year
        years = range(first_year - 1, last_year + 2)
        return _compute_holidays(country, subdivision, years, language)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Calendar features, indexed by day number.

        `type` is a key of `DAY_TYPES`, and `off` marks non-working days. `feast` marks a public
        holiday on its actual date, as opposed to a substitute day off. A *break* is a run of
        non-working days that includes a public holiday: `break_days` is its length and
        `into_break` the day's zero-based index in it. Both are 0 outside a break.
        """
        days = np.arange(self.days.start - MARGIN_DAYS, self.days.stop + MARGIN_DAYS)
        dates = pd.DatetimeIndex(to_datetime(days))
        public_holidays = self._load_holidays(self.country, self.subdivision, "en_US")
        is_public_holiday = np.isin(days, to_day_number(list(public_holidays)))
        is_holiday = is_public_holiday | np.isin(days, to_day_number(list(self.extra_holidays)))
        is_holiday &= ~np.isin(days, to_day_number(list(self.extra_workdays)))
        is_weekend = np.isin(dates.day_of_week, list(public_holidays.weekend))
        weekend_workdays = to_day_number([*public_holidays.weekend_workdays, *self.extra_workdays])
        is_make_up = is_weekend & ~is_holiday & np.isin(days, weekend_workdays)
        is_day_off = is_holiday | (is_weekend & ~is_make_up)
        runs = pd.Series(is_holiday).groupby(np.cumsum(np.diff(is_day_off, prepend=False)))
        is_in_break = runs.transform("any").to_numpy()
        substitute_dates = [
            day for day, name in public_holidays.items() if "observed" in name or "Day off" in name
        ]
        is_substitute = np.isin(days, to_day_number(substitute_dates))
        local_noons = (dates + pd.Timedelta(hours=12)).tz_localize(
            self.timezone, ambiguous=True, nonexistent="shift_forward"
        )
        columns = {
            "weekday": dates.day_of_week,
            "month": dates.month,
            "day_of_year": dates.day_of_year,
            "type": np.select(
                [is_holiday, is_make_up, is_day_off], ["holiday", "make_up", "weekend"], "workday"
            ),
            "off": is_day_off,
            "weekend": is_weekend,
            "feast": is_holiday & is_public_holiday & ~is_substitute,
            "break_days": runs.transform("size").where(is_in_break, 0),
            "into_break": runs.cumcount().where(is_in_break, 0),
            "from_spring_festival": self._compute_spring_festival_offsets(days, days[is_holiday]),
            "summer_time": [bool(noon.dst()) for noon in local_noons.to_pydatetime()],
        }
        return pd.DataFrame(columns).set_axis(days).loc[self.days.start : self.days.stop - 1]

    def _compute_spring_festival_offsets(self, days: IntArray, holiday_days: IntArray) -> IntArray:
        """Return the signed number of days since the nearest lunar New Year's Day.

        If it is not among `holiday_days`, every offset is `NO_FESTIVAL_OFFSET`.
        """
        dates = self._load_holidays("CN", None, "en_US").get_named(SPRING_FESTIVAL, "exact")
        festival_days = np.sort(to_day_number(dates))
        is_first_day = np.diff(festival_days, prepend=0) > 7
        new_year_days = festival_days[is_first_day & np.isin(festival_days, holiday_days)]
        if not len(new_year_days):
            return np.full(len(days), NO_FESTIVAL_OFFSET)
        offsets = days[:, None] - new_year_days
        return np.asarray(offsets[np.arange(len(days)), np.abs(offsets).argmin(axis=1)])

    def get_holiday_names(self) -> dict[int, str]:
        """Return public holiday names by day number, in the current language if available."""
        language = "zh_CN" if get_language() == "zh" else "en_US"
        public_holidays = self._load_holidays(self.country, self.subdivision, language)
        names = dict.fromkeys(self.extra_holidays, str(DAY_TYPES["holiday"])) | dict(
            public_holidays
        )
        return {
            int(to_day_number(day)): name
            for day, name in names.items()
            if day not in self.extra_workdays
        }
