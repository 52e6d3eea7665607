"""The stored and the public forms of feeds and their files."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from app.core.parameters import ImportParameters
from app.core.schema import RequestSchema, Schema
from app.db.external_query import Mark
from app.db.feed_tables import Feed, FeedFile
from app.ingest.columns import merge_corrections
from app.ingest.prompts import ImportOptions
from app.services.import_failure import ImportFailure


class DirectoryConfig(Schema):
    directory: str
    pattern: str = "*"


class QueryConfig(Schema):
    url_variable: Annotated[str, Field(alias="database_url_env")]
    query: str
    interval_seconds: Annotated[int, Field(alias="every_seconds")]
    mark_column: Annotated[str | None, Field(alias="mark")] = None


def read_config(feed: Feed) -> DirectoryConfig | QueryConfig:
    config_class = DirectoryConfig if "directory" in feed.source else QueryConfig
    return config_class.model_validate(feed.source)


def merge_options(base: ImportOptions, overrides: ImportOptions) -> ImportOptions:
    changes = {
        "subject": overrides.subject or base.subject,
        "answers": base.answers | overrides.answers,
        "yes": base.yes or overrides.yes,
    }
    if overrides.columns:
        changes["columns"] = dict(merge_corrections(base.columns, overrides.columns))
    return base.model_copy(update=changes)


class QueryCursor(Schema):
    """What has been read from a query. Rows with the same mark form a group."""

    mark_column: str | None = None
    first_mark: Mark | None = None
    """The groups below this mark are no longer compared. None compares every row."""
    group_digests: dict[str, str] = Field(default_factory=dict)
    """The digest of each group from `first_mark` on, by the mark's `repr`."""


def read_reason(file: FeedFile) -> ImportFailure | None:
    return ImportFailure.model_validate(file.reason) if file.reason else None


class FeedCreate(RequestSchema):
    """Either `directory`, or `database_url_env` with `query` and `every`."""

    name: str
    file_type: Annotated[str, Field(alias="kind")]
    directory: str | None = None
    pattern: str | None = None
    """Selects the directory's files by name, such as `load_*.csv`."""
    url_variable: Annotated[str | None, Field(alias="database_url_env")] = None
    query: str | None = None
    interval: Annotated[str | None, Field(alias="every")] = None
    """Such as `15min`: how often the query runs, or how often a file is expected."""
    mark_column: Annotated[str | None, Field(alias="mark")] = None
    """The query's high-water mark column. Default: its time column."""
    silence: Annotated[str | None, Field(alias="silent_after")] = None
    options: ImportParameters = Field(default_factory=ImportParameters)


class FileRetry(RequestSchema):
    answer: str | None = None
    """One of the file's `choices`."""
    options: ImportParameters = Field(default_factory=ImportParameters)
    """Import options that override those of the feed."""
    applies_to_all: Annotated[bool, Field(alias="all")] = False
    """Also retry the files that are held for the same reason, and keep the answer in the feed."""


class FeedRead(Schema):
    name: str
    territory: str
    file_type: Annotated[str, Field(alias="kind")]
    source: DirectoryConfig | QueryConfig | None
    """Shown only to an admin of all territories."""
    status: Literal["ok", "waiting", "silent", "failing"]
    last_data_at: datetime | None
    lag_seconds: int | None
    """The time since `last_data_at`."""
    error: str | None
    held_count: Annotated[int, Field(alias="held")]
    pending_count: Annotated[int, Field(alias="pending")]


class FeedFileRead(Schema):
    file_id: Annotated[int, Field(alias="number")]
    name: Annotated[str, Field(alias="file")]
    status: str
    """pending, imported, undone, duplicate, empty, held, replaced or dismissed."""
    received_at: datetime
    import_id: Annotated[int | None, Field(alias="import")]
    code: str | None
    message: str | None
    choices: list[str]


class FeedList(Schema):
    feeds: list[FeedRead]


class FeedFileList(Schema):
    files: list[FeedFileRead]
