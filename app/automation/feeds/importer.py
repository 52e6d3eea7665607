"""Imports a feed's pending files exactly once, and holds those that cannot be imported."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from app.automation.feeds.content import open_content
from app.automation.feeds.schemas import (
    QueryConfig,
    merge_options,
    read_config,
    read_reason,
)
from app.core import scope
from app.core.errors import AppError
from app.db import feed_files, territories
from app.db.database import DatabaseUnavailableError
from app.db.feed_tables import Feed, FeedFile, FileStatus
from app.db.feeds import FeedChangedError
from app.db.imports import Transaction
from app.db.tables import Import
from app.i18n import LazyText
from app.ingest.prompts import ImportOptions, ImportPrompts
from app.ingest.source import prefix_location
from app.jobs.execution import INTERRUPTED_ERROR, MAX_ATTEMPTS
from app.services.context import AppContext
from app.services.import_failure import ImportFailure
from app.services.import_preview import preview_import, read_report
from app.services.imports import import_file

logger = logging.getLogger(__name__)

AUTHOR_PREFIX = "feed:"
OUTDATED_CODE = "outdated"
MANUAL_RETRY_CODES = (OUTDATED_CODE, INTERRUPTED_ERROR.code, "internal", "too_large")
MAX_PROBE_COUNT = 10
MAX_PROBE_SECONDS = 2


class FeedSource(Protocol):
    @property
    def is_receiving(self) -> bool:
        """Whether more files are about to arrive."""

    def is_due(self, feed: Feed) -> bool:
        """Return whether `collect` has anything to do. This writes nothing."""

    def collect(self, feed: Feed) -> None:
        """Store new data as pending files, or record why the source cannot be read."""

    def refresh_content(self, file: FeedFile) -> bool:
        """Update the copy of a held file, and return whether it is the source's current data."""


@dataclass(frozen=True)
class FeedImporter:
    context: AppContext
    feed: Feed
    source: FeedSource

    def _update_file(self, file: FeedFile, **values: object) -> bool:
        with self.context.db.begin_transaction() as session:
            is_updated = feed_files.update_file(session, file, **values)
            if is_updated and values.get("status") in (FileStatus.DUPLICATE, FileStatus.EMPTY):
                feed_files.replace_blocks(session, file)
        return is_updated

    def _hold_file(self, file: FeedFile, error: AppError) -> None:
        logger.info("Feed %s holds file %d: %s", self.feed.name, file.id, error.code)
        reason = ImportFailure.from_error(error).to_json()
        self._update_file(file, status=FileStatus.HELD, reason=reason, attempts=0)

    def _get_options(self, file: FeedFile) -> ImportOptions:
        options = merge_options(ImportOptions(**self.feed.options), ImportOptions(**file.options))
        if isinstance(read_config(self.feed), QueryConfig):
            options.answers.setdefault("decimal", "point")
        return options

    def process_file(self, file: FeedFile) -> None:
        """Import a pending file, or record why it is not imported."""
        if file.attempts >= MAX_ATTEMPTS:
            self._hold_file(file, INTERRUPTED_ERROR)
            return
        if not self._update_file(file, attempts=file.attempts + 1):
            return
        file.attempts += 1
        try:
            with suppress(FeedChangedError):
                self._import_file(file)
        except DatabaseUnavailableError:
            self._update_file(file, attempts=file.attempts - 1)
            raise
        except AppError as error:
            if error.code == "empty_file":
                self._update_file(file, status=FileStatus.EMPTY)
            else:
                self._hold_file(file, error)
        except OSError as error:
            text = LazyText("The disk cannot be used: {reason}", reason=error)
            self._hold_file(file, AppError("disk", text))
        except Exception:
            logger.exception("Feed %s failed on file %d", self.feed.name, file.id)
            text = LazyText("Something went wrong. The server's log has the details.")
            self._hold_file(file, AppError("internal", text))

    def _is_duplicate(self, file: FeedFile) -> bool:
        """Content that reverts a change is no duplicate. A batch of rows always is a change."""
        db = self.context.db
        return (
            not file.mark_range
            and feed_files.is_content_imported(db, self.feed, file.digest)
            and not feed_files.is_revert(db, file)
        )

    def _import_file(self, file: FeedFile) -> None:
        context = self.context
        is_retry = bool(file.reason or file.import_id)
        may_be_outdated = is_retry and not self.source.refresh_content(file)
        if self._is_duplicate(file):
            self._update_file(file, status=FileStatus.DUPLICATE)
            return
        newest_files = feed_files.list_files(context.db, self.feed, FileStatus.IMPORTED, limit=1)
        is_out_of_order = may_be_outdated and any(newest.id > file.id for newest in newest_files)

        def record_import(session: Transaction, record: Import) -> None:
            if is_out_of_order:
                _confirm_superseding(file, read_report(record).superseded_count)
            if not feed_files.update_file(
                session, file, status=FileStatus.IMPORTED, import_id=record.id, reason=None
            ):
                raise FeedChangedError
            feed_files.replace_blocks(session, file)
            feed_files.replace_held_versions(session, file)

        with scope.use_scope(author=AUTHOR_PREFIX + self.feed.name):
            import_file(
                context,
                territories.get_territory(context.db, self.feed.territory_id),
                context.get_file_type(self.feed.file_type),
                open_content(context, file),
                self._get_options(file),
                on_store=record_import,
            )

    def requeue_valid_files(self, probed_ids: set[int]) -> None:
        """Retry the held files that the territory's current data may have made valid.

        Only a few are previewed, so that the cost does not grow with their number. One that passes
        requeues all with its error code. `probed_ids` rotates the choice between calls.
        """
        held_files = [
            (file, reason.code)
            for file in feed_files.list_files(self.context.db, self.feed, FileStatus.HELD)
            if (reason := read_reason(file)) and reason.code not in MANUAL_RETRY_CODES
        ]
        if all(file.id in probed_ids for file, _ in held_files):
            probed_ids.clear()
        deadline = time.monotonic() + MAX_PROBE_SECONDS
        valid_codes = set()
        probes = sorted(held_files, key=lambda item: item[0].id in probed_ids)[:MAX_PROBE_COUNT]
        for file, code in probes:
            if code not in valid_codes and time.monotonic() < deadline:
                probed_ids.add(file.id)
                if self._has_reason_changed(file, code):
                    valid_codes.add(code)
        for file, code in held_files:
            if code in valid_codes:
                self._update_file(file, status=FileStatus.PENDING)

    def _has_reason_changed(self, file: FeedFile, code: str) -> bool:
        context = self.context
        try:
            self.source.refresh_content(file)
        except AppError:
            return False
        preview = preview_import(
            context,
            territories.get_territory(context.db, self.feed.territory_id),
            context.get_file_type(self.feed.file_type),
            open_content(context, file),
            self._get_options(file),
        )
        return preview.error is None or preview.error.code != code


def _confirm_superseding(file: FeedFile, superseded_count: int) -> None:
    """Raise a question if a file that was held would replace rows, which may be newer than its."""
    if superseded_count:
        text = LazyText(
            "Later files of this feed have been imported. This one would replace {count:,} stored "
            "rows.",
            count=superseded_count,
        )
        options = ImportOptions(**file.options)
        ImportPrompts(options).confirm(OUTDATED_CODE, prefix_location(file.name, text))
