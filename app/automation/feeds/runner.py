"""The schedules that poll the feeds, with the state that a worker keeps between polls."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial

from app.automation.changes import ChangeTracker
from app.automation.feeds.directory_source import DirectorySource
from app.automation.feeds.importer import FeedImporter, FeedSource
from app.automation.feeds.query_source import QuerySource
from app.automation.feeds.schemas import DirectoryConfig, read_config
from app.core.clock import get_current_time
from app.core.errors import AppError
from app.db import feed_files, feeds
from app.db.feed_tables import Feed, FileStatus
from app.i18n import LazyText
from app.jobs.schedule import Schedule
from app.services.context import AppContext

POLL_INTERVAL = timedelta(seconds=1)
FAILURE_BACKOFF = timedelta(seconds=30)
CLOSED_CONTENT_RETENTION = timedelta(days=30)


def create_source(context: AppContext, feed: Feed) -> FeedSource:
    config = read_config(feed)
    if isinstance(config, DirectoryConfig):
        return DirectorySource(context, feed, config)
    return QuerySource(context, feed, config)


class FeedPoller:
    """Polls one feed. Its state is only a cache: the database says what has been received."""

    def __init__(self, context: AppContext, feed: Feed, changes: ChangeTracker) -> None:
        self._context = context
        self._changes = changes
        self.source = create_source(context, feed)
        self._lock = threading.Lock()
        self._probed_change_id: int | None = None
        self._probed_file_ids: set[int] = set()
        self._suspended_until = get_current_time()
        self.is_importing = False

    def _get_change_id(self, feed: Feed) -> int:
        change = self._changes.get_latest_changes().get(feed.territory_id)
        return change.entry_id if change else 0

    def is_due(self, feed: Feed) -> bool:
        if get_current_time() < self._suspended_until or not self._lock.acquire(blocking=False):
            return False
        try:
            counts = feed_files.count_open_files(self._context.db, feed)
            if FileStatus.HELD in counts and self._probed_change_id != self._get_change_id(feed):
                return True
            return self.source.is_due(feed) or FileStatus.PENDING in counts
        finally:
            self._lock.release()

    def run(self, feed: Feed) -> None:
        """Import everything that is due. Held files that have become valid precede new ones."""
        db = self._context.db
        with self._lock, self._track_run(feed), suppress(feeds.FeedChangedError):
            change_id = self._get_change_id(feed)
            if change_id != self._probed_change_id:
                self._probed_change_id = change_id
                importer = FeedImporter(self._context, feed, self.source)
                importer.requeue_valid_files(self._probed_file_ids)
            while current_feed := feeds.find_feed(db, feed.id):
                if current_feed.created_at != feed.created_at:
                    return  # SQLite reuses the id of a removed feed.
                self.source.collect(current_feed)
                if not self._import_pending_files(current_feed):
                    return

    def _import_pending_files(self, feed: Feed) -> int:
        """Return the number of files that were pending."""
        files = feed_files.list_files(self._context.db, feed, FileStatus.PENDING, oldest_first=True)
        # The feed is loaded after its files, so that it has the answer that requeued any of them.
        if current_feed := feeds.find_feed(self._context.db, feed.id):
            for file in files:
                self.is_importing = True
                FeedImporter(self._context, current_feed, self.source).process_file(file)
        return len(files)

    @contextmanager
    def _track_run(self, feed: Feed) -> Iterator[None]:
        """Record an unexpected error as that of the feed, and delay the next attempt."""
        try:
            yield
        except Exception:
            self._suspended_until = get_current_time() + FAILURE_BACKOFF
            text = LazyText("Something went wrong. The server's log has the details.")
            with suppress(AppError, feeds.FeedChangedError):
                feeds.record_error(self._context.db, feed, AppError("internal", text))
            raise
        finally:
            self.is_importing = False


class FeedRunner:
    def __init__(self, context: AppContext, changes: ChangeTracker) -> None:
        self._context = context
        self._changes = changes
        self._lock = threading.Lock()
        self._pollers: dict[tuple[int, datetime], tuple[Feed, FeedPoller]] = {}

    def list_schedules(self) -> list[Schedule]:
        """Return one schedule per feed, so that a slow source delays no other."""
        with self._lock:
            pollers = {}
            for feed in feeds.list_feeds(self._context.db):
                key = (feed.id, feed.created_at)
                if key in self._pollers:
                    poller = self._pollers[key][1]
                else:
                    poller = FeedPoller(self._context, feed, self._changes)
                pollers[key] = (feed, poller)
            self._pollers = pollers
        schedules = [
            Schedule(
                f"feed-{feed.id}",
                POLL_INTERVAL,
                partial(poller.run, feed),
                partial(poller.is_due, feed),
            )
            for feed, poller in pollers.values()
        ]
        cleanup = Schedule("feed-cleanup", timedelta(days=1), self._delete_closed_content)
        return [*schedules, cleanup] if schedules else []

    def _delete_closed_content(self) -> None:
        closed_before = get_current_time() - CLOSED_CONTENT_RETENTION
        feed_files.delete_closed_content(self._context.db, closed_before)

    def is_receiving(self, territory_id: int) -> bool:
        """Return whether a feed of the territory has files that are about to be imported."""
        return any(
            poller.is_importing
            or poller.source.is_receiving
            or FileStatus.PENDING in feed_files.count_open_files(self._context.db, feed)
            for feed, poller in self._pollers.values()
            if feed.territory_id == territory_id
        )
