"""The requests and responses for inspections."""

from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from app.core.schema import RequestSchema, Schema
from app.db.inspection_tables import InspectionState
from app.i18n import LazyText


class Outcome(StrEnum):
    THEFT = "theft"
    METER_FAULT = "meter_fault"
    WRONG_MAPPING = "wrong_mapping"
    TECHNICAL_LOSS = "technical_loss"
    NO_FAULT = "no_fault"
    OTHER = "other"


OUTCOME_LABELS: dict[str, LazyText] = {
    Outcome.THEFT: LazyText("Theft"),
    Outcome.METER_FAULT: LazyText("Meter fault"),
    Outcome.WRONG_MAPPING: LazyText("Wrong customer mapping"),
    Outcome.TECHNICAL_LOSS: LazyText("Technical loss"),
    Outcome.NO_FAULT: LazyText("No fault found"),
    Outcome.OTHER: LazyText("Other fault"),
}
STATE_LABELS = {
    "open": LazyText("Assigned"),
    "overdue": LazyText("Overdue"),
    "closed": LazyText("Inspected"),
    "cancelled": LazyText("Cancelled"),
}
"""`overdue` is a subset of `open`."""

Revision = Annotated[
    int | None, Field(description="If given, the request fails unless it is the current revision.")
]


class Assignment(RequestSchema):
    assignee: Annotated[str, Field(description="A person or a team.")]
    due_date: date


class InspectionCreate(Assignment):
    areas: Annotated[list[str], Field(description="Transformer ids.")]


class AssignmentUpdate(RequestSchema):
    """An omitted field keeps its value."""

    assignee: str | None = None
    due_date: date | None = None
    revision: Revision = None


class InspectionResult(RequestSchema):
    outcome: Outcome
    note: str = ""
    recovered_kwh: float | None = None
    revision: Revision = None


class InspectionFilters(BaseModel):
    """A selection of inspections. The field names are query parameters."""

    area: str | None = None
    office: str | None = None
    assignee: str | None = None
    state: Literal["open", "overdue", "closed", "cancelled"] | None = None


class InspectionRead(Schema):
    """`name` to `expected_loss_pct` are the area's row of the list when it was assigned."""

    model_config = ConfigDict(from_attributes=True)

    id: int
    transformer_id: str
    state: InspectionState
    is_overdue: Annotated[bool, Field(alias="overdue")] = False
    assignee: str
    due_date: date
    outcome: Outcome | None
    note: str | None
    recovered_kwh: float | None
    name: str | None
    office: str | None
    feeder: str | None
    period: date | None
    finding: str
    loss_rate_pct: float | None
    expected_loss_pct: float | None
    author: str
    created_at: datetime
    closed_by: str | None
    closed_at: datetime | None
    revision: int
    is_simulated: Annotated[bool, Field(alias="simulated")]

    @property
    def display_state(self) -> str:
        """A key of `STATE_LABELS`."""
        return "overdue" if self.is_overdue else self.state


class HitRate(Schema):
    """The outcomes of a group of closed inspections."""

    closed_count: Annotated[int, Field(alias="closed")]
    hit_count: Annotated[int, Field(alias="hits")]
    hit_rate_pct: float | None
    outcome_counts: Annotated[dict[str, int], Field(alias="outcomes")]
    recovered_kwh: float


class HitRateReport(Schema):
    overall: HitRate
    """Omits the areas whose finding was `ordinary`, since the list did not suspect them."""
    by_finding: dict[str, HitRate]
    is_simulated: Annotated[bool, Field(alias="simulated")]
