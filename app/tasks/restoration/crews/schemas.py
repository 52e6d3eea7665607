"""The requests and responses of crew plans. Times are local."""

from datetime import datetime
from typing import Literal

from app.core.parameters import AreaLevel
from app.core.schema import Schema

type CrewSource = Literal["file", "number", "target"]
type RateSource = Literal["example", "admin", "tickets"]


class PlanRequest(Schema):
    """With neither `crews` nor `target`, the plan uses the `crews` file."""

    level: AreaLevel | None = None
    crews: int | None = None
    target: str | None = None
    """The time by which 90% is to be restored, as the user wrote it."""


class Rate(Schema):
    value: float
    source: RateSource


class PlanBasis(Schema):
    """What a plan rests on. None of it is measured crew data."""

    rates: dict[str, Rate]
    """By the field names of `WorkRates`."""
    open_tickets: int
    """The jobs that are open tickets. The others are estimated from the customers out."""
    sampled_tickets: int
    """The tickets that give `customers_per_job`, or 0."""
    notice: str


class PlanArea(Schema):
    """A restoration time is null if the plan does not reach it within 90 days."""

    area: str
    customers_out: float
    """The customers who are out, and those who are still expected to lose power."""
    jobs: float
    crew_hours: float
    critical_jobs: int
    safe_from: datetime | None
    """When work can first start. Null if the wind is still too strong at the end of the track."""
    crews: int
    """In the shift that starts at the plan's `deployed_at`."""
    max_crews: int
    work_from: datetime | None
    restored_50_at: datetime | None
    restored_90_at: datetime | None
    restored_99_at: datetime | None


class PlanShift(Schema):
    start: datetime
    end: datetime
    available: int
    standby: int
    """With the values of `crews`, it adds up to `available`."""
    crews: dict[str, int]
    """By area."""


class PlanMove(Schema):
    from_area: str | None
    """Null for crews that the `crews` file does not have."""
    to_area: str
    crews: int


class PlanSummary(Schema):
    storm: str
    run: int
    origin: datetime
    simulated: bool
    level: AreaLevel
    crews: int
    crews_source: CrewSource
    target: datetime | None
    deployed_at: datetime | None
    """The first shift in which every available crew has work, or else the busiest one."""
    total: PlanArea
    basis: PlanBasis
    warnings: list[str]


class PlanRead(PlanSummary):
    areas: list[PlanArea]
    """Those that have work."""
    shifts: list[PlanShift]
    moves: list[PlanMove]
    """From the positions in the `crews` file to those at `deployed_at`."""
