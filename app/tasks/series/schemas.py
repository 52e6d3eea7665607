"""The options, summaries and partition metadata of time series tasks."""

import operator
from datetime import date, datetime
from typing import Annotated

from pydantic import Field

from app.core.schema import Schema, is_none
from app.services.schemas import ForecastSummary, RunOptions, RunSummary

type Spans = list[list[int]]
"""The first and last day number of each period of consecutive days."""


class SeriesOptions(RunOptions):
    series: Annotated[str | None, Field(alias="subject")] = None
    """None for all series."""
    lead: str | None = None
    first_day: Annotated[date | None, Field(alias="first")] = None
    last_day: Annotated[date | None, Field(alias="last")] = None
    """With `first_day`, the inclusive test period of a backtest."""


class SeriesForecastSummary(ForecastSummary):
    series_count: Annotated[int, Field(alias="series")]
    first_time: Annotated[str, Field(alias="first")]
    last_time: Annotated[str, Field(alias="last")]
    skipped_series: Annotated[list[str], Field(alias="skipped")]
    """The series with too little history for a forecast."""
    lagging_series: Annotated[list[str], Field(alias="behind")]
    """The series whose readings end earlier than those of the others."""
    series_with_invalid_latest: Annotated[list[str], Field(alias="set_aside")]
    """The series whose latest readings were excluded as invalid."""
    excludes_future_readings: Annotated[bool, Field(exclude_if=operator.not_)] = False
    """Whether the input omits the readings that version 0.1.0 stored before their time."""
    window_days: Annotated[int | None, Field(exclude_if=is_none)] = None
    """The number of latest days of each series that were read. Absent if all days were read."""


class SeriesBacktestSummary(RunSummary):
    first_time: Annotated[str, Field(alias="first")]
    last_time: Annotated[str, Field(alias="last")]


class SeriesMetadata(Schema):
    """The series in a partition. A partition of attributes, with no times, has only this."""

    series_ids: Annotated[list[str], Field(alias="series", default_factory=list)]
    is_repeat: Annotated[bool, Field(exclude_if=operator.not_)] = False
    """Whether every row was already stored, with the same values, at the time of the import."""


class PeriodMetadata(SeriesMetadata):
    """The day numbers that a partition with times covers."""

    first_day: Annotated[int, Field(alias="first")]
    last_day: Annotated[int, Field(alias="last")]
    imported_at: datetime | None = None
    """In the territory's local time. Version 0.1.0 stored neither this nor the later fields."""
    first_time: datetime | None = None
    last_time: datetime | None = None
    first_changed_day: int | None = None
    """The first day on which a row differed from the stored ones."""
    had_future_days: Annotated[bool, Field(exclude_if=operator.not_)] = False
    """For a merged partition: whether `future_readings.has_future_days` holds for a source."""

    def get_first_changed_day(self) -> int:
        return self.first_day if self.first_changed_day is None else self.first_changed_day


class CoverageMetadata(PeriodMetadata):
    """All metadata of a partition with times. It is large, so read the base classes if possible."""

    spans: dict[str, Spans]
    """By series id."""
    magnitudes: Annotated[dict[str, float] | None, Field(alias="sizes", exclude_if=is_none)] = None
    """For readings: the 90th percentile of the absolute values, by series id."""
