"""The restoration task's options, summaries and API responses. Times are local."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from app.core.parameters import AreaLevel
from app.core.schema import Schema
from app.services.schemas import Contribution, ForecastSummary, RunOptions, RunSummary
from app.tasks.restoration.intervals import IntervalModel

type BacktestOrigin = Literal["day_before_landfall", "first_count", "two_days_later"]


class RestorationOptions(RunOptions):
    storm: Annotated[str | None, Field(alias="subject")] = None
    """None for the storm with the newest count or bulletin."""
    level: AreaLevel | None = None
    lead: str | None = None
    """With `level`, the default of the run's exports. Neither changes the forecast."""


class AreaRow(Schema):
    """An area's outlook. A time is null if it is over 90 days away, or if nobody is out."""

    area: str
    customers: float
    customers_out_now: float | None
    """The latest count, or null if the area has none."""
    peak: float
    """The most customers out at one time: counted so far, or forecast."""
    restored_50_at: datetime | None
    restored_90_at: datetime | None
    restored_99_at: datetime | None
    restored_90_early: datetime | None
    restored_90_late: datetime | None
    """With `restored_90_early`, the 80% prediction interval of `restored_90_at`."""
    restored_50_early: datetime | None
    restored_50_late: datetime | None
    restored_99_early: datetime | None
    restored_99_late: datetime | None
    counted_peak: float | None
    """The highest count so far."""
    restored_share: float | None
    """`1 - customers_out_now / counted_peak`."""
    peak_low: float
    peak_high: float
    """With `peak_low`, the 80% prediction interval of `peak`."""


class AreaExplanation(Schema):
    """The SHAP values of the hours from the origin until 90% of an area's peak is restored."""

    area: str
    hours: float
    baseline: float
    contributions: Annotated[list[Contribution], Field(alias="reasons")]
    """In descending order of magnitude. With `baseline`, they add up to `hours`."""


class RestorationSummary(ForecastSummary):
    storm: str
    origin: datetime
    """The time of the newest count or forecast bulletin, whichever is later."""
    counted_at: datetime | None
    """The time of the newest count."""
    solar_hour: float
    has_track: bool
    past_storm_count: Annotated[int, Field(alias="past_storms")]
    """0 if the forecast rests on the default rates."""
    has_repair_history: bool
    """Whether past storms have counts over time. If not, repair rates are the defaults."""
    uncounted_out: int
    """The outages that are expected in the segments that have no count."""
    interval_model: IntervalModel
    total: AreaRow
    explanation: AreaExplanation
    """That of `total`. It is stored, so that a page need not rebuild every segment's features."""


class OriginScores(Schema):
    """WAPE is the sum of absolute errors over the sum of actual counts, at all later counts."""

    area_wape: float
    total_wape: float
    area_coverage: float | None
    total_coverage: float | None
    """The fraction of counts within the 80% interval, where 1,000 or more are forecast out."""


class RestorationBacktestSummary(RunSummary):
    level: AreaLevel
    """The areas of `area_wape` and of the table."""
    origins: dict[BacktestOrigin, OriginScores]
    """WAPE is the mean over storms. Coverage is pooled over all their counts."""
    storms: dict[str, dict[BacktestOrigin, OriginScores]]


class CurvePoint(Schema):
    time: datetime
    forecast: float
    low: float
    high: float


class CountPoint(Schema):
    time: datetime
    customers_out: float


class AreaCurveRead(Schema):
    area: str
    counts: list[CountPoint]
    forecast: list[CurvePoint]
