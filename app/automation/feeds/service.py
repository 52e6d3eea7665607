"""Validating, adding and removing feeds."""

import re
from datetime import timedelta
from pathlib import Path

from app.automation.feeds.health import SILENCE_FACTOR
from app.automation.feeds.query_source import QuerySource
from app.automation.feeds.schemas import DirectoryConfig, FeedCreate, QueryConfig, read_config
from app.core.clock import get_current_time
from app.core.errors import AppError
from app.core.names import find_by_name, is_same_name
from app.db import feeds
from app.db.external_query import SourceUnavailableError
from app.db.feed_tables import Feed
from app.db.tables import Territory
from app.i18n import LazyText
from app.ingest.prompts import ImportOptions
from app.ingest.source import truncate_text
from app.services.context import AppContext

MAX_NAME_LENGTH = 60
MAX_QUERY_LENGTH = 20_000
MAX_DURATION = timedelta(days=366)
NAME = re.compile(rf"\w[\w .-]{{0,{MAX_NAME_LENGTH - 1}}}")
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,199}")
DURATION = re.compile(r"(\d{1,8})\s*(s|m|min|h|d)", re.IGNORECASE)
SECONDS_BY_UNIT = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def _create_error(text: LazyText) -> AppError:
    return AppError("bad_feed", text)


def _parse_seconds(duration: str) -> int:
    if match := DURATION.fullmatch(duration.strip()):
        seconds = int(match[1]) * SECONDS_BY_UNIT[match[2].lower()]
        if 0 < seconds <= MAX_DURATION.total_seconds():
            return seconds
    text = LazyText(
        "“{value}” is not a duration of up to a year. Write it as 30s, 15min, 6h or 1d.",
        value=truncate_text(duration),
    )
    raise _create_error(text)


def _validate_name(context: AppContext, name: str) -> str:
    name = name.strip()
    if not NAME.fullmatch(name):
        text = LazyText(
            "A feed's name has 1 to {count} letters, digits, spaces, dots or hyphens.",
            count=MAX_NAME_LENGTH,
        )
        raise _create_error(text)
    if any(is_same_name(feed.name, name) for feed in feeds.list_feeds(context.db)):
        raise feeds.create_name_error(name)
    return name


def _is_own_directory(context: AppContext, directory: Path) -> bool:
    """Return whether Galegrid writes to `directory`. A feed would expose those files."""
    home = context.settings.home.resolve()
    database_file = context.db.engine.url.database if context.db.is_sqlite else None
    return (
        directory == home
        or (database_file is not None and directory == Path(database_file).resolve().parent)
        or directory.is_relative_to(context.settings.model_dir.resolve())
        or directory.is_relative_to(home / "backups")
        or directory.is_relative_to(home / "demo")
    )


def _build_directory_config(
    context: AppContext, territory: Territory, request: FeedCreate
) -> DirectoryConfig:
    path = Path((request.directory or "").strip())
    if not path.is_absolute() or not path.is_dir():
        text = LazyText(
            "“{path}” is not the absolute path of a directory on the server.",
            path=truncate_text(path),
        )
        raise _create_error(text)
    if _is_own_directory(context, path.resolve()):
        raise _create_error(LazyText("This directory holds Galegrid's own files. Choose another."))
    config = DirectoryConfig(directory=str(path), pattern=(request.pattern or "*").strip())
    if re.search(r"[/\\\0]", config.pattern):
        raise _create_error(LazyText("A pattern matches file names only, such as load_*.csv."))
    for feed in feeds.list_feeds(context.db, territory.id):
        other = read_config(feed)
        if (
            isinstance(other, DirectoryConfig)
            and other.pattern == config.pattern
            and Path(other.directory).resolve() == path.resolve()
        ):
            text = LazyText(
                "The feed “{name}” already reads these files. Give each feed its own directory "
                "or pattern.",
                name=feed.name,
            )
            raise _create_error(text)
    return config


def _build_query_config(request: FeedCreate) -> QueryConfig:
    query = (request.query or "").strip()
    url_variable = (request.url_variable or "").strip()
    if not VARIABLE_NAME.fullmatch(url_variable):  # The value may be a URL, so it is not quoted.
        text = LazyText(
            "Give the name of the environment variable that holds the database's URL, not the URL."
        )
        raise _create_error(text)
    if not query or len(query) > MAX_QUERY_LENGTH or "\0" in query or not request.interval:
        text = LazyText(
            "A database feed needs an interval, and a query of up to {count:,} characters.",
            count=MAX_QUERY_LENGTH,
        )
        raise _create_error(text)
    return QueryConfig(
        url_variable=url_variable,
        query=query,
        interval_seconds=_parse_seconds(request.interval),
        mark_column=(request.mark_column or "").strip() or None,
    )


def add_feed(context: AppContext, territory: Territory, request: FeedCreate) -> Feed:
    """Validate and store a feed. An invalid query is an error, but a source that is down is not."""
    has_directory = bool(request.directory or request.pattern)
    if has_directory == bool(request.url_variable or request.query or request.mark_column):
        raise _create_error(LazyText("A feed reads either a directory or a database query."))
    feed = Feed(
        territory_id=territory.id,
        name=_validate_name(context, request.name),
        file_type=context.get_file_type(request.file_type).name,
        options=ImportOptions.from_parameters(request.options).model_dump(),
        silence_seconds=_parse_seconds(request.silence) if request.silence else None,
    )
    if has_directory:
        directory_config = _build_directory_config(context, territory, request)
        feed.source = directory_config.to_json()
        if request.interval:
            silence_seconds = SILENCE_FACTOR * _parse_seconds(request.interval)
            feed.silence_seconds = feed.silence_seconds or silence_seconds
        return feeds.add_feed(context.db, feed, directory_config.directory)

    query_config = _build_query_config(request)
    feed.source = query_config.to_json()
    try:
        QuerySource(context, feed, query_config).find_mark_column()
    except SourceUnavailableError as error:  # The workers may have another environment.
        feed.error = error.text.get_translations()
        feed.failing_since = get_current_time()
    return feeds.add_feed(context.db, feed, query_config.url_variable)


def find_feed(context: AppContext, name: str) -> Feed:
    """Return the feed with this name in the current scope, or raise NotFoundError."""
    return find_by_name(feeds.list_feeds(context.db), name, "unknown_feed", LazyText("feed"))


def remove_feed(context: AppContext, name: str) -> None:
    feeds.delete_feed(context.db, find_feed(context, name))
