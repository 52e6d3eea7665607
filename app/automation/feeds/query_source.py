"""The source of a feed that runs a SQL query.

The rows that have the same value in the mark column form a group. Each poll reads the newest groups
again and compares their digests, so a late or a corrected row is found even if its mark is not
above the high-water mark. A changed group is imported whole, as a snapshot of outages must be.
"""

import csv
import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from app.automation.feeds.content import replace_content, spool_content
from app.automation.feeds.schemas import QueryConfig, QueryCursor
from app.core.clock import get_current_time
from app.core.errors import AppError
from app.core.names import resolve_name
from app.db import external_query, feed_files, feeds
from app.db.external_query import Mark, Rows, Selection, SourceUnavailableError
from app.db.feed_tables import Feed, FeedFile
from app.i18n import LazyText
from app.ingest.columns import merge_corrections
from app.ingest.header_mapping import map_headers
from app.ingest.prompts import ImportOptions
from app.services.context import AppContext

MAX_ROWS = 500_000
MAX_CHARACTERS = 200_000_000
"""With `MAX_ROWS`, the limit of one poll. A longer result is read in several polls."""
WINDOW_ROW_COUNT = 100_000
WINDOW_GROUP_COUNT = 10_000
"""With `WINDOW_ROW_COUNT`, how many of the newest rows are compared at the next poll."""
GROUP_DIGEST_BYTES = 8
MAX_RETRY_INTERVAL = timedelta(minutes=1)
INCREMENTAL_FILE_TYPES = ("load", "peaks", "weather", "wind", "losses", "outages", "tickets")
"""The file types whose rows accumulate. A file of any other type is a complete table."""
TIME_COLUMNS = ("time", "time_off")
SORTABLE_TIME = re.compile(r"\d{4}([-/]?)\d\d\1\d\d")
"""A time of day, or text in another date format, does not sort chronologically."""


@dataclass(frozen=True)
class QueryResult:
    header: str
    groups: dict[Mark | None, list[str]]
    """CSV lines by mark, in ascending order. Without a mark column, None has every row."""
    is_truncated: bool

    def iter_blocks(self, marks: Iterable[Mark | None]) -> Iterator[bytes]:
        yield self.header.encode()
        for mark in marks:
            yield "".join(self.groups[mark]).encode()


def _to_mark(value: object) -> Mark | None:
    return value if value is None or isinstance(value, int | float | str) else str(value)


def _compute_group_digest(lines: list[str]) -> str:
    content = "".join(sorted(lines)).encode()
    return hashlib.blake2b(content, digest_size=GROUP_DIGEST_BYTES).hexdigest()


def _create_limit_error() -> AppError:
    text = LazyText(
        "The query returns over {rows:,} rows or {megabytes:,} MB that cannot be read in parts. "
        "Restrict it, or give a mark column with more distinct values.",
        rows=MAX_ROWS,
        megabytes=MAX_CHARACTERS // 1_000_000,
    )
    return AppError("too_large", text)


def _group_rows(rows: Rows, mark_column: str | None) -> QueryResult:
    """Convert `rows` to CSV lines. A truncated result omits its last, incomplete group."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)

    def format_line(values: Sequence[object]) -> str:
        buffer.seek(0)
        buffer.truncate()
        writer.writerow(values)
        return buffer.getvalue()

    names = next(rows, ())
    header = format_line(names)
    mark_index = names.index(mark_column) if mark_column in names else None
    groups: dict[Mark | None, list[str]] = {}
    character_count = 0
    for row_count, row in enumerate(rows, start=1):
        mark = None if mark_index is None else _to_mark(row[mark_index])
        line = format_line(row)
        groups.setdefault(mark, []).append(line)
        character_count += len(line)
        if row_count > MAX_ROWS or character_count > MAX_CHARACTERS:
            del groups[mark]
            return QueryResult(header, groups, is_truncated=True)
    return QueryResult(header, groups, is_truncated=False)


def _advance_cursor(cursor: QueryCursor, result: QueryResult) -> QueryCursor:
    """Return the digests of the newest groups of `result`. The newest group is always kept."""
    marks = [mark for mark in result.groups if mark is not None]
    first_mark = cursor.first_mark
    kept_marks: list[Mark | None] = []
    row_count = 0
    for mark in reversed(marks):
        row_count += len(result.groups[mark])
        if kept_marks and (row_count > WINDOW_ROW_COUNT or len(kept_marks) >= WINDOW_GROUP_COUNT):
            first_mark = kept_marks[-1]
            break
        kept_marks.append(mark)
    if None in result.groups:
        kept_marks.append(None)
    digests = {repr(mark): _compute_group_digest(result.groups[mark]) for mark in kept_marks}
    # An empty result keeps the digests, since the source may be refilling its table.
    return QueryCursor(first_mark=first_mark, group_digests=digests or cursor.group_digests)


class QuerySource:
    is_receiving = False

    def __init__(self, context: AppContext, feed: Feed, config: QueryConfig) -> None:
        self._context = context
        self._feed = feed
        self._config = config

    def _open_rows(self, selection: Selection) -> closing[Rows]:
        variable = self._config.url_variable
        if not (url := os.environ.get(variable)):
            reason = LazyText("the environment variable {name} is not set", name=variable)
            raise SourceUnavailableError(reason)
        return closing(external_query.iter_rows(url, selection, self._context.db))

    def find_mark_column(self) -> str | None:
        """Run the query for one row, and return the configured mark column or the time column."""
        with self._open_rows(Selection(self._config.query, row_limit=1)) as rows:
            names = list(map(str, next(rows, ())))
            first_row = dict(zip(names, next(rows, ()), strict=True))
        if mark_column := self._config.mark_column:
            label = LazyText("column of the query")
            return resolve_name(names, mark_column, "unknown_mark", label) if names else mark_column
        if self._feed.file_type not in INCREMENTAL_FILE_TYPES:
            return None
        file_type = self._context.get_file_type(self._feed.file_type)
        corrections = merge_corrections({}, ImportOptions(**self._feed.options).columns)
        mappings = map_headers(names, file_type.columns, corrections)
        for name, mapping in sorted(
            zip(names, mappings, strict=True), key=lambda item: item[1].rank
        ):
            if mapping.name in TIME_COLUMNS and SORTABLE_TIME.match(str(first_row[name])):
                return name
        return None

    def _read_groups(self, selection: Selection) -> QueryResult:
        with self._open_rows(selection) as rows:
            return _group_rows(rows, selection.mark_column)

    def is_due(self, feed: Feed) -> bool:
        if feed.polled_at is None:
            return True
        interval = timedelta(seconds=self._config.interval_seconds)
        if feed.error:
            interval = min(interval, MAX_RETRY_INTERVAL)
        return abs(get_current_time() - feed.polled_at) >= interval

    def collect(self, feed: Feed) -> None:
        """Store the changed rows as a file, in the transaction that advances the cursor."""
        if not self.is_due(feed):
            return
        db = self._context.db
        polled_at = get_current_time()
        cursor = QueryCursor.model_validate(feeds.read_cursor(db, feed))
        try:
            mark_column = cursor.mark_column or self.find_mark_column()
            result = self._read_groups(
                Selection(self._config.query, MAX_ROWS + 1, mark_column, cursor.first_mark)
            )
            new_cursor = _advance_cursor(cursor, result)
            if result.is_truncated and new_cursor.first_mark == cursor.first_mark:
                raise _create_limit_error()
        except AppError as error:
            feeds.record_error(db, feed, error, polled_at=polled_at)
            return
        new_cursor.mark_column = mark_column if result.groups else cursor.mark_column
        with ExitStack() as stack:
            batches = [
                (
                    marks,
                    stack.enter_context(spool_content(self._context, result.iter_blocks(marks))),
                )
                for marks in _list_batches(cursor, result)
            ]
            with feeds.begin_feed_update(
                db,
                feed,
                cursor=new_cursor.to_json(),
                polled_at=None if result.is_truncated else polled_at,
                error=None,
                failing_since=None,
            ) as session:
                for marks, content in batches:
                    file = _create_batch_file(feed, marks)
                    file.digest = content.digest
                    file.size_bytes = content.size_bytes
                    feed_files.add_file(session, file, content.compressed_blocks)

    def refresh_content(self, file: FeedFile) -> bool:
        """Query the rows of a held batch again, and return whether the source still has them."""
        cursor = QueryCursor.model_validate(feeds.read_cursor(self._context.db, self._feed))
        selection = Selection(self._config.query, MAX_ROWS + 1, cursor.mark_column)
        if file.mark_range:
            first_mark, last_mark = file.mark_range
            selection = replace(selection, first_mark=first_mark, last_mark=last_mark)
        with suppress(AppError):
            result = self._read_groups(selection)
            marks = [mark for mark in result.groups if (mark is not None) == bool(file.mark_range)]
            # A source that purges old rows has lost the first mark, so the copy has more rows.
            if marks[:1] == [selection.first_mark] and not result.is_truncated:
                replace_content(self._context, file, result.iter_blocks(marks))
                return True
        if not feed_files.has_content(self._context.db, file):
            raise AppError("file_unavailable", LazyText("The source no longer returns these rows."))
        return False


def _list_batches(cursor: QueryCursor, result: QueryResult) -> list[list[Mark | None]]:
    """Return the marks of the changed groups. Rows without a mark form a batch of their own."""
    changed_marks = [
        mark
        for mark, lines in result.groups.items()
        if cursor.group_digests.get(repr(mark)) != _compute_group_digest(lines)
    ]
    batches: list[list[Mark | None]] = [
        [mark for mark in changed_marks if mark is None],
        [mark for mark in changed_marks if mark is not None],
    ]
    return list(filter(None, batches))


def _create_batch_file(feed: Feed, marks: Sequence[Mark | None]) -> FeedFile:
    file = FeedFile(territory_id=feed.territory_id, feed_id=feed.id, name=f"{feed.name}.csv")
    if marks[0] is not None and marks[-1] is not None:
        file.mark_range = [marks[0], marks[-1]]
        bounds = " - ".join(dict.fromkeys(map(str, file.mark_range)))
        file.name = f"{feed.name} {bounds}.csv"
    return file
