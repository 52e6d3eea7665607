"""The stored content of an estimate, and its API models. Naive times are local."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from app.core.schema import RequestSchema, Schema
from app.tasks.situation.levels import ReportLevel
from app.ui.document import Text


class AreaEstimate(Schema):
    """When 90% of an area's peak will be restored, and the counts and forecast behind it."""

    area: str
    customers_out_now: float | None
    """Null if the area had no count."""
    peak: float
    """The most customers out at one time: counted so far, or forecast."""
    forecast_at: datetime
    """The model's time."""
    restored_90_at: datetime
    """The published time."""
    restored_90_early: datetime
    restored_90_late: datetime | None
    """With `restored_90_early`, the model's 80% range, shifted with the time. Null if unbounded."""


class EstimateContent(Schema):
    """An estimate omits the areas that have no outage, or are already 90% restored."""

    storm: str
    run_id: Annotated[int, Field(alias="run")]
    model_version: Annotated[str | None, Field(alias="model")]
    origin: datetime
    """The time of the forecast's newest count or bulletin."""
    counted_at: datetime | None
    is_forecast_superseded: Annotated[bool, Field(alias="forecast_superseded")]
    simulated: bool
    level: ReportLevel
    total: AreaEstimate | None
    areas: list[AreaEstimate]
    """In descending order of `peak`."""
    note: Text = ""


class EstimateCreate(RequestSchema):
    run_id: Annotated[int, Field(alias="run", description="The restoration forecast.")]
    level: ReportLevel | None = None
    total_time: Annotated[datetime | None, Field(description="Replaces the total's time.")] = None
    area_times: dict[str, datetime] = Field(
        default_factory=dict, description="Replaces times, by area."
    )
    note: Text = ""
    previous_serial_number: Annotated[
        int | None,
        Field(
            description="That of the estimate to supersede, or 0. If given, it must be the last."
        ),
    ] = None
    accept_superseded: Annotated[
        bool, Field(description="Publish even if the forecast has been superseded.")
    ] = False


class ReviewStatus(StrEnum):
    REACHED = "reached"
    NOT_YET_REACHED = "not_yet_reached"
    OVERDUE = "overdue"
    NO_OUTAGE = "no_outage"
    NO_COUNTS = "no_counts"


class AreaReview(AreaEstimate):
    """The fields after `status` are null unless it is `reached`."""

    status: ReviewStatus
    actual_at: datetime | None = None
    """Interpolated between the two counts on either side of 90% restored."""
    error_hours: float | None = None
    """The published time minus the actual time, so it is negative if restoration was late."""
    forecast_error_hours: float | None = None
    is_within_range: Annotated[bool | None, Field(alias="within_range")] = None


class EstimateRead(EstimateContent):
    """An estimate as it was published, with its review against the current counts."""

    id: int
    serial_number: int
    author: str
    published_at: datetime
    superseded_by: int | None
    """The serial number of the next estimate."""
    total: AreaReview | None
    areas: list[AreaReview]  # type: ignore[assignment]
