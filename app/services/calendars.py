"""A territory's corrections to the public holiday calendar."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Self

from pydantic import Field

from app.core.clock import get_local_time
from app.core.errors import AppError
from app.core.schema import RequestSchema, Schema
from app.db import territories
from app.db.database import Database
from app.db.tables import Territory
from app.i18n import LazyText
from app.timeseries.calendar import Calendar, lacks_make_up_days

CALENDAR_SETTING = "calendar"
MAX_DATE_COUNT = 1000
MAX_QUOTED_LENGTH = 40
NOTICE_PERIOD = timedelta(days=30)
"""How long before a year begins its missing make-up workdays are reported."""


class CalendarOverrides(RequestSchema):
    """The dates on which a territory's calendar differs from the built-in one."""

    holidays: list[date] = Field(default_factory=list)
    workdays: list[date] = Field(default_factory=list)

    @classmethod
    def from_territory(cls, territory: Territory) -> Self:
        return cls.model_validate(territory.settings.get(CALENDAR_SETTING, {}))

    def compute_fingerprint(self) -> str:
        """Return a string that identifies the dates. It is empty if there are none."""
        return self.model_dump_json() if self.holidays or self.workdays else ""

    def save(self, db: Database, territory: Territory) -> None:
        """Validate the dates, and store them in order in the settings of `territory`."""
        if conflicts := set(self.holidays) & set(self.workdays):
            text = LazyText("{day} cannot be both a holiday and a workday.", day=min(conflicts))
            raise AppError("bad_calendar", text)
        if len(self.holidays) + len(self.workdays) > MAX_DATE_COUNT:
            text = LazyText("A calendar may have up to {limit:,} dates.", limit=MAX_DATE_COUNT)
            raise AppError("bad_calendar", text)
        normalized = CalendarOverrides(
            holidays=sorted(set(self.holidays)), workdays=sorted(set(self.workdays))
        )
        territories.update_setting(db, territory.id, CALENDAR_SETTING, normalized.to_json())


class CalendarRead(Schema):
    holidays: list[date]
    workdays: list[date]
    incomplete_years: list[int]
    """The current or imminent years whose make-up workdays are unknown."""


def parse_dates(texts: Iterable[str]) -> list[date]:
    """Parse ISO 8601 dates. Raise AppError for the first of `texts` that is not one."""
    dates = []
    for text in texts:
        try:
            dates.append(date.fromisoformat(text))
        except ValueError as error:
            message = LazyText(
                "“{text}” is not a date. Write it as 2028-01-25.", text=text[:MAX_QUOTED_LENGTH]
            )
            raise AppError("bad_calendar", message) from error
    return dates


def update_calendar(
    db: Database, territory: Territory, additions: CalendarOverrides, removals: Iterable[date]
) -> None:
    """Remove the overrides on the dates `removals`, then apply `additions`."""
    stored = CalendarOverrides.from_territory(territory)
    changed_dates = {*removals, *additions.holidays, *additions.workdays}
    CalendarOverrides(
        holidays=[*(set(stored.holidays) - changed_dates), *additions.holidays],
        workdays=[*(set(stored.workdays) - changed_dates), *additions.workdays],
    ).save(db, territory)


def build_calendar(
    territory: Territory, days: range, overrides: CalendarOverrides | None = None
) -> Calendar:
    """Return the calendar for the day numbers `days`, by default with the current overrides."""
    overrides = overrides or CalendarOverrides.from_territory(territory)
    return Calendar(
        territory.country,
        territory.subdivision,
        territory.timezone,
        days,
        overrides.holidays,
        overrides.workdays,
    )


def list_incomplete_years(territory: Territory, day: date) -> list[int]:
    """Return the years from `day` to `NOTICE_PERIOD` later whose make-up workdays are unknown."""
    edited_years = {
        workday.year for workday in CalendarOverrides.from_territory(territory).workdays
    }
    years = {day.year, (day + NOTICE_PERIOD).year} - edited_years
    return [year for year in sorted(years) if lacks_make_up_days(territory.country, year)]


def create_incomplete_year_notice(year: int) -> LazyText:
    return LazyText(
        "The make-up workdays of {year} are unknown, so load forecasts around its holidays may be "
        "wrong. An admin can add them under Data, Calendar.",
        year=year,
    )


def describe_calendar(db: Database, territory_id: int) -> CalendarRead:
    """Return the stored overrides, as the API, the CLI and the Data page show them."""
    territory = territories.get_territory(db, territory_id)
    overrides = CalendarOverrides.from_territory(territory)
    today = get_local_time(territory.timezone).date()
    return CalendarRead(
        holidays=overrides.holidays,
        workdays=overrides.workdays,
        incomplete_years=list_incomplete_years(territory, today),
    )
