"""The options, summaries and API models of the load and peak tasks."""

import operator
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field, FiniteFloat

from app.core.schema import RequestSchema, Schema, is_none
from app.db.tables import Adjustment
from app.services.calendars import CalendarOverrides
from app.tasks.load.metrics import LoadScores
from app.tasks.series.schemas import SeriesBacktestSummary, SeriesForecastSummary, SeriesOptions


class LoadOptions(SeriesOptions):
    cutoff: str | None = None
    """For a backtest: the time of day, as HH:MM, at which the last day's readings end."""


class LoadForecastSummary(SeriesForecastSummary):
    first_unobserved_time: Annotated[str, Field(alias="first_unread")]
    """The earliest forecast time that had no reading yet."""
    lead_days: int
    series_with_jump: Annotated[list[str], Field(alias="jumped")]
    """The series whose load level changed abruptly on the last complete day."""
    series_with_first_festival: Annotated[list[str], Field(alias="first_festival")]
    """The series that are forecast into a Spring Festival, and have none in their history."""
    series_without_past_weather: Annotated[list[str], Field(alias="without_weather")]
    series_without_future_weather: Annotated[list[str], Field(alias="without_weather_ahead")]
    scores: LoadScores | None
    """The model's validation scores, or null if the history was too short for validation."""
    curve_digest: Annotated[str | None, Field(alias="curve_history", exclude_if=is_none)] = None
    """For daily peaks: the `history` of a load forecast that is made from the same data."""
    calendar: Annotated[CalendarOverrides | None, Field(exclude_if=is_none)] = None
    """The territory's calendar overrides at the time of the forecast, if it had any."""
    storm_digest: Annotated[str | None, Field(exclude_if=is_none)] = None
    """Identifies the inputs of the storms' outage forecasts. Absent if the period has no storm."""
    series_in_storm: Annotated[list[str], Field(alias="in_storm", exclude_if=operator.not_)] = (
        Field(default_factory=list)
    )
    """The series whose forecast a storm changes by over `MIN_STORM_EFFECT` at some time."""
    series_without_area: Annotated[
        list[str], Field(alias="without_area", exclude_if=operator.not_)
    ] = Field(default_factory=list)
    """The series that an open storm is not applied to, because their area is unknown."""


class LoadBacktestSummary(LoadScores, SeriesBacktestSummary):
    point_count: Annotated[int, Field(alias="points")]
    """The number of forecast points that have an actual value."""
    coverage: float | None
    """The fraction of those points inside the prediction interval."""


class OverloadStatus(StrEnum):
    OVER_NOW = "over_now"
    LIKELY = "likely"
    POSSIBLE = "possible"
    UNLIKELY = "unlikely"
    UNKNOWN = "unknown"
    """The series has no limit, or its forecast covers only days that have passed."""


class OverloadRiskRow(Schema):
    """A series' current reading if that exceeds a limit, and else its time of highest risk.

    For a series with no limit, that is the time of its maximum.
    """

    series_id: str
    time: str
    forecast: float
    limit_mw: float | None
    """Negative for a reverse limit."""
    excess_mw: Annotated[float | None, Field(alias="over_mw")]
    """The flow beyond the limit. It is negative if the flow is within the limit."""
    probability: Annotated[float | None, Field(alias="chance")]
    reverse: bool
    """Whether the row refers to the limit on reverse flow."""
    name: str | None
    status: OverloadStatus
    loading_pct: float | None
    """`forecast` as a percentage of `limit_mw`."""
    first_crossing: str | None
    """The first time at which the current reading or the forecast exceeds a limit."""
    duration_hours: float | None
    """The length of that overload. Null if only the daily peak of its day exceeds the limit."""
    data_time: str
    """The time at which the series' data behind the forecast ends."""
    lagging: bool
    """Whether that is more than a day before the newest series' last day."""


class LoadScenarioRow(Schema):
    """One point of a forecast under a temperature scenario, in MW."""

    time: str
    forecast: float
    low: float
    high: float


class AdjustmentCreate(RequestSchema):
    """A manual change to the forecasts of series. A time with no UTC offset is in local time."""

    series: str | Annotated[list[str], Field(min_length=1)]
    start: datetime
    end: datetime
    """Exclusive."""
    change_mw: FiniteFloat | None = None
    """For each series."""
    change_pct: FiniteFloat | None = None
    """Instead of `change_mw`: a percentage of each series' forecast."""
    reason: str


class AdjustmentRead(Schema):
    adjustment_id: Annotated[int, Field(alias="adjustment")]
    series: str
    start: str
    end: str
    """With `start`, in ISO 8601 and the territory's local time."""
    change_mw: float | None
    change_pct: Annotated[float | None, Field(exclude_if=is_none)] = None
    group: Annotated[str | None, Field(exclude_if=is_none)] = None
    """Shared by the adjustments that one request made for several series."""
    reason: str
    author: str

    @classmethod
    def from_record(cls, adjustment: Adjustment) -> Self:
        return cls(
            adjustment_id=adjustment.id,
            series=adjustment.subject,
            start=adjustment.start.isoformat(),
            end=adjustment.end.isoformat(),
            change_mw=None if adjustment.is_percentage else adjustment.change,
            change_pct=adjustment.change if adjustment.is_percentage else None,
            group=adjustment.group_key,
            reason=adjustment.reason,
            author=adjustment.author,
        )


class AdjustmentScores(Schema):
    """The mean absolute error in an adjustment's period, or null until it has readings."""

    model_error_mw: float | None
    adjusted_error_mw: float | None


class ScoredAdjustment(AdjustmentScores, AdjustmentRead):
    """An adjustment, with the error of the forecast before and after it."""


class ExcludedPeriod(Schema):
    """Consecutive readings, or one temperature, that the models exclude as invalid."""

    first_time: Annotated[str, Field(alias="first")]
    last_time: Annotated[str, Field(alias="last")]
    reason: Annotated[str, Field(alias="why")]


class IssuedAccuracy(Schema):
    """The mean absolute error of unadjusted forecasts, as a percentage of the series' scale."""

    error_by_lead_pct: dict[str, float]
    error_by_day_type_pct: dict[str, float]


class LoadAccuracyReport(IssuedAccuracy):
    """The accuracy of a series' issued forecasts and adjustments, and its excluded readings."""

    adjustments: list[ScoredAdjustment]
    excluded_periods: Annotated[list[ExcludedPeriod], Field(alias="set_aside")]
