"""The ORM classes of users, their credentials, and the records of their actions."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from app.core import scope
from app.core.clock import get_current_time
from app.core.types import JsonObject
from app.db.tables import Base, TerritoryScopedMixin


class User(Base):
    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str | None]
    roles: Mapped[JsonObject]
    """Role names by territory id, where `*` means all territories."""


class Credential(Base):
    """A session, an API token or a login link. Only the digest of its secret is stored."""

    __tablename__ = "credentials"

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"), index=True)
    """None for the invitation that creates the first admin."""
    kind: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    label: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
    expires_at: Mapped[datetime | None]


class AuditEntry(TerritoryScopedMixin, Base):
    __tablename__ = "audit"

    id: Mapped[int] = mapped_column(primary_key=True)
    territory_id: Mapped[int | None] = mapped_column(ForeignKey("territories.id"), index=True)  # type: ignore[assignment]
    """None for an event that belongs to no single territory."""
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
    author: Mapped[str] = mapped_column(default=scope.get_author)
    action: Mapped[str]
    detail: Mapped[str]


class IdempotencyKey(Base):
    """The key of a form that has been submitted."""

    __tablename__ = "idempotency_keys"

    key: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
