"""The ORM classes that mark what retention may delete."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from app.core.clock import get_current_time
from app.db.tables import Base, TerritoryScopedMixin


class RoutineRun(TerritoryScopedMixin, Base):
    """Marks an automatic forecast that retention may delete. Any other run is permanent."""

    __tablename__ = "routine_runs"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    period: Mapped[str]
    """Of a task's routine forecasts with the same period, the last one becomes permanent."""


class RoutineModel(TerritoryScopedMixin, Base):
    """Marks an automatically trained version that retention may delete."""

    __tablename__ = "routine_models"

    territory_id: Mapped[int] = mapped_column(ForeignKey("territories.id"), primary_key=True)
    task: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
