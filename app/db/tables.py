"""The core ORM classes. No table is task-specific: bulk data is stored as Parquet blobs."""

from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    TypeDecorator,
    UniqueConstraint,
    false,
    select,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, column_property, mapped_column

from app.core import scope
from app.core.clock import get_current_time
from app.core.schema import Schema
from app.core.types import JsonObject
from app.db.nul_escaping import NulSafeString

MAX_ID = 2**31 - 1


class Operation(StrEnum):
    """What a job does, and what produced a run."""

    IMPORT = "import"
    TRAIN = "train"
    PREDICT = "predict"
    BACKTEST = "backtest"
    EXPLAIN = "explain"
    MAINTAIN = "maintain"
    """Retention and compaction. It is not queued: a job only records a failure, or its end."""


class UtcTime(TypeDecorator[datetime]):
    """An aware datetime, stored as naive UTC because SQLite cannot store an offset."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {
        JsonObject: JSON,
        list[int]: JSON,
        datetime: UtcTime,
        str: NulSafeString,
    }
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )


class Territory(Base):
    """A utility's service area. All data, runs and models belong to one territory."""

    __tablename__ = "territories"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    timezone: Mapped[str]
    country: Mapped[str]
    subdivision: Mapped[str | None]
    settings: Mapped[JsonObject] = mapped_column(default=dict)


class TerritoryScopedMixin:
    """Marks a table whose queries are restricted to the territories of the current scope."""

    territory_id: Mapped[int] = mapped_column(ForeignKey("territories.id"), index=True)


class Upload(Base):
    """A staged file, kept until it is imported, discarded or expired."""

    __tablename__ = "uploads"

    id: Mapped[str] = mapped_column(primary_key=True)
    file_name: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
    content: Mapped[bytes]


class Import(TerritoryScopedMixin, Base):
    """An imported file. It is immutable, except for `undone_at`."""

    __tablename__ = "imports"
    __table_args__ = (
        Index("ix_imports_headers_key", "territory_id", "kind", "headers_key", "id"),
        Index("ix_imports_created_at", "territory_id", "created_at"),
        Index("ix_imports_undone_at", "territory_id", "undone_at"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    upload_id: Mapped[str | None] = mapped_column(unique=True)
    file_type: Mapped[str] = mapped_column("kind")
    file_name: Mapped[str]
    author: Mapped[str] = mapped_column(default=scope.get_author)
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
    undone_at: Mapped[datetime | None]
    report: Mapped[JsonObject]
    """A serialized `ImportReport`."""
    original: Mapped[bytes] = mapped_column(deferred=True)
    # Deferred, because SQLite reads through a row's blob to reach a later column.
    headers_key: Mapped[str | None] = mapped_column(deferred=True)
    """A hash of the file's headers. Version 0.1.0 did not store it."""


class MergeMetadata(Schema):
    """The origin of a merged partition. An original is a partition that an import stored."""

    source_ids: list[int]
    """The partitions that it replaces, in import order. They may be merged themselves."""
    first_id: int
    last_id: int
    """With `first_id`, the range of its originals' ids."""
    original_count: int
    original_digests: dict[int, str]
    """By id. Empty if there are over `MAX_LISTED_ORIGINALS`."""


class DataPartition(Base):
    """One immutable table from an import, such as one storm's weather.

    Compaction adds merged partitions, which replace their sources in `CurrentPartition`.
    """

    __tablename__ = "parts"

    id: Mapped[int] = mapped_column(primary_key=True)
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.id"), index=True)
    partition_type: Mapped[str] = mapped_column("topic")
    subject: Mapped[str]
    row_count: Mapped[int] = mapped_column("rows")
    digest: Mapped[str]
    metadata_json: Mapped[JsonObject] = mapped_column("facts")
    import_time: Mapped[datetime] = column_property(
        select(Import.created_at)
        .where(Import.id == import_id)
        .correlate_except(Import)
        .scalar_subquery()
    )
    parquet: Mapped[bytes] = mapped_column(deferred=True)

    @property
    def columns(self) -> list[str]:
        """The column names of the stored table."""
        return list(self.metadata_json["columns"])

    @property
    def is_simulated(self) -> bool:
        return bool(self.metadata_json.get("simulated"))

    @cached_property
    def merge(self) -> MergeMetadata | None:
        """How the partition was merged, or None if an import stored it."""
        merge_json = self.metadata_json.get("merge")
        return MergeMetadata.model_validate(merge_json) if merge_json else None

    @property
    def position(self) -> int:
        """The key that sorts partitions in import order."""
        return self.merge.last_id if self.merge else self.id

    @property
    def original_count(self) -> int:
        """The number of imported partitions that it stands for."""
        return self.merge.original_count if self.merge else 1

    @cached_property
    def _parsed_metadata(self) -> dict[type[Schema], Any]:
        return {}

    def get_metadata[Metadata: Schema](self, schema: type[Metadata]) -> Metadata:
        """Return the importer's metadata as `schema`. The result is cached: do not modify it."""
        if schema not in self._parsed_metadata:
            self._parsed_metadata[schema] = schema.model_validate(self.metadata_json)
        metadata: Metadata = self._parsed_metadata[schema]
        return metadata


class CurrentPartition(TerritoryScopedMixin, Base):
    """Marks a partition that is neither undone nor replaced by a merged one."""

    __tablename__ = "current_parts"

    partition_id: Mapped[int] = mapped_column("part_id", ForeignKey("parts.id"), primary_key=True)


class Run(TerritoryScopedMixin, Base):
    """A stored forecast, backtest or explanation. It is immutable, even if its data is undone."""

    __tablename__ = "runs"
    __table_args__ = (
        Index("ix_runs_subject", "territory_id", "task", "verb", "subject", "id"),
        Index("ix_runs_created_at", "territory_id", "task", "verb", "subject", "created_at"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    task: Mapped[str]
    operation: Mapped[str] = mapped_column("verb")
    subject: Mapped[str]
    method: Mapped[str]
    model_version: Mapped[str | None]
    options: Mapped[JsonObject] = mapped_column("query")
    partition_ids: Mapped[list[int]] = mapped_column("part_ids")
    job_id: Mapped[str | None] = mapped_column(
        index=True, unique=True, default=lambda: scope.get_scope().job_id
    )
    """Unique, so that a resumed job cannot store its result twice."""
    author: Mapped[str] = mapped_column(default=scope.get_author)
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
    summary: Mapped[JsonObject]
    """A serialized `RunSummary`."""
    parquet: Mapped[bytes] = mapped_column(deferred=True)

    @property
    def is_simulated(self) -> bool:
        return bool(self.summary["simulated"])


def _define_chunk_table(owner: type[Base]) -> Table:
    owner_key = ForeignKey(f"{owner.__tablename__}.id", ondelete="CASCADE")
    return Table(
        f"{owner.__tablename__}_chunks",
        Base.metadata,
        Column("owner_id", owner_key, primary_key=True),
        Column("chunk_index", Integer, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )


CHUNK_TABLES: dict[object, Table] = {
    owner: _define_chunk_table(owner) for owner in (Upload, Import, DataPartition, Run)
}
"""The continuation of each class's blob column. Access blobs through `app.db.chunks`."""


class Adjustment(TerritoryScopedMixin, Base):
    """A manual offset to a series' forecasts, for an event that the model cannot predict."""

    __tablename__ = "adjustments"

    id: Mapped[int] = mapped_column(primary_key=True)
    partition_type: Mapped[str] = mapped_column("topic")
    subject: Mapped[str]
    start: Mapped[datetime] = mapped_column(DateTime)
    end: Mapped[datetime] = mapped_column(DateTime)
    """In the territory's local time. `end` is exclusive."""
    change: Mapped[float]
    reason: Mapped[str]
    author: Mapped[str] = mapped_column(default=scope.get_author)
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
    withdrawn_at: Mapped[datetime | None]
    is_percentage: Mapped[bool] = mapped_column(default=False, server_default=false())
    """Whether `change` is a percentage of the forecast, instead of MW."""
    group_key: Mapped[str | None]
    """Shared by the adjustments that one request made for several series."""


class StormRecord(TerritoryScopedMixin, Base):
    """A saved scenario, a published estimate or an issued report. Its content is immutable."""

    __tablename__ = "storm_records"
    __table_args__ = (UniqueConstraint("territory_id", "record_type", "storm", "serial_number"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    record_type: Mapped[str]
    storm: Mapped[str]
    serial_number: Mapped[int]
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"))
    """The forecast that the record is based on."""
    content: Mapped[JsonObject]
    """A serialized schema, which depends on `record_type`."""
    author: Mapped[str] = mapped_column(default=scope.get_author)
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
    withdrawn_at: Mapped[datetime | None]


class ActiveModel(TerritoryScopedMixin, Base):
    """The version that serves a territory, a task and one set of input columns."""

    __tablename__ = "active_models"

    territory_id: Mapped[int] = mapped_column(ForeignKey("territories.id"), primary_key=True)
    task: Mapped[str] = mapped_column(primary_key=True)
    columns_key: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str]
    previous_version: Mapped[str | None] = mapped_column("previous")
    """The version that this one replaced."""
    history_digest: Mapped[str]
    """The training data's digest at activation. A change causes retraining, unless pinned."""
    selected_at: Mapped[datetime | None] = mapped_column("chosen_at")
    """Set if a user selected this version, or the version that it was retrained from."""
    pinned: Mapped[bool]


class Job(TerritoryScopedMixin, Base):
    """A queued operation, with its status and progress."""

    __tablename__ = "jobs"
    __table_args__ = (
        Index("ix_jobs_status", "status", "territory_id", "created_at"),
        Index("ix_jobs_created_at", "territory_id", "created_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    operation: Mapped[str] = mapped_column("verb")
    arguments: Mapped[JsonObject]
    author: Mapped[str] = mapped_column(default=scope.get_author)
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
    status: Mapped[str]
    progress: Mapped[float]
    message: Mapped[JsonObject]
    result: Mapped[JsonObject | None]
    attempts: Mapped[int] = mapped_column(server_default="0")
    """The number of times that it was started. Only the latest attempt may update the job."""
    can_expire: Mapped[bool] = mapped_column(default=True, server_default=false())
    """Whether retention may delete it. False for the jobs that version 0.1.0 stored."""


class Worker(Base):
    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
