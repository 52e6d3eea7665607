"""The ORM class of line loss inspections."""

from datetime import date, datetime
from enum import StrEnum

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped, mapped_column

from app.core import scope
from app.core.clock import get_current_time
from app.db.tables import Base, TerritoryScopedMixin

IS_OPEN = text("state = 'open'")


class InspectionState(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    CANCELLED = "cancelled"


class Inspection(TerritoryScopedMixin, Base):
    """A field inspection of one transformer area. An area has at most one that is open.

    It has a copy of the area's row of the inspection list, and so depends on no run or import.
    """

    __tablename__ = "inspections"
    __table_args__ = (
        Index(
            "ix_inspections_open",
            "territory_id",
            "transformer_id",
            unique=True,
            sqlite_where=IS_OPEN,
            postgresql_where=IS_OPEN,
        ),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    revision: Mapped[int] = mapped_column()
    """Starts at 1. An update of a row that has changed since it was read raises StaleDataError."""
    state: Mapped[str]
    assignee: Mapped[str]
    due_date: Mapped[date]
    """In the territory's time zone."""
    author: Mapped[str] = mapped_column(default=scope.get_author)
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)

    transformer_id: Mapped[str]
    name: Mapped[str | None]
    office: Mapped[str | None]
    feeder: Mapped[str | None]
    period: Mapped[date | None]
    finding: Mapped[str]
    loss_rate_pct: Mapped[float | None]
    expected_loss_pct: Mapped[float | None]
    is_simulated: Mapped[bool]

    outcome: Mapped[str | None]
    note: Mapped[str | None]
    recovered_kwh: Mapped[float | None]
    closed_by: Mapped[str | None]
    closed_at: Mapped[datetime | None]
    """The last five columns are set only while the inspection is closed."""

    __mapper_args__ = {"version_id_col": revision}  # noqa: RUF012
