"""The ORM classes of feeds and of the files that they have received."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import JSON, BigInteger, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from app.core import scope
from app.core.clock import get_current_time
from app.core.types import JsonObject
from app.db.tables import Base, TerritoryScopedMixin


class FileStatus(StrEnum):
    PENDING = "pending"
    IMPORTED = "imported"
    DUPLICATE = "duplicate"
    EMPTY = "empty"
    HELD = "held"
    REPLACED = "replaced"
    """Held until a later file with the same name was imported."""
    DISMISSED = "dismissed"


class Feed(TerritoryScopedMixin, Base):
    """A directory or a SQL query whose new data is imported automatically."""

    __tablename__ = "feeds"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    file_type: Mapped[str]
    options: Mapped[JsonObject]
    """Serialized `ImportOptions`."""
    source: Mapped[JsonObject]
    """A serialized `DirectoryConfig` or `QueryConfig`, which holds no secret."""
    silence_seconds: Mapped[int | None]
    """The time without data after which the feed is silent. None infers it from past arrivals."""
    author: Mapped[str] = mapped_column(default=scope.get_author)
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
    polled_at: Mapped[datetime | None]
    """When the query last ran. None if it is due at once."""
    cursor: Mapped[JsonObject | None] = mapped_column(deferred=True)
    """A serialized `QueryCursor`."""
    error: Mapped[JsonObject | None]
    """Why the source cannot be read, by language code."""
    failing_since: Mapped[datetime | None]


class FeedFile(TerritoryScopedMixin, Base):
    """One version of a file in a directory, or one batch of a query's rows."""

    __tablename__ = "feed_files"
    __table_args__ = (
        Index("ix_feed_files_status", "feed_id", "status", "id"),
        Index("ix_feed_files_name", "feed_id", "name"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    feed_id: Mapped[int | None] = mapped_column(ForeignKey("feeds.id"))
    """None once the feed is removed. The row still prevents a second import of the content."""
    name: Mapped[str]
    signature: Mapped[str] = mapped_column(default="")
    """The file's size and timestamps, which change when it is overwritten."""
    mark_range: Mapped[list[int | float | str] | None] = mapped_column(JSON)
    """The first and the last mark of a batch."""
    digest: Mapped[str] = mapped_column(index=True, default="")
    """The SHA-256 of the content, or an empty string if it could not be read."""
    size_bytes: Mapped[int] = mapped_column(BigInteger, default=0)
    status: Mapped[str] = mapped_column(default=FileStatus.PENDING)
    options: Mapped[JsonObject] = mapped_column(default=dict)
    """Serialized `ImportOptions`, which override those of the feed."""
    reason: Mapped[JsonObject | None]
    """A serialized `ImportFailure`, if the file is held or was held."""
    attempts: Mapped[int] = mapped_column(default=0)
    """The number of imports that were started and recorded no outcome."""
    import_id: Mapped[int | None] = mapped_column(ForeignKey("imports.id"))
    received_at: Mapped[datetime] = mapped_column(default=get_current_time)
    updated_at: Mapped[datetime] = mapped_column(default=get_current_time)


class FeedFileBlock(Base):
    """A block of a file's compressed content, which is kept until the file is imported."""

    __tablename__ = "feed_file_blocks"

    file_id: Mapped[int] = mapped_column(
        ForeignKey("feed_files.id", ondelete="CASCADE"), primary_key=True
    )
    block_index: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]
