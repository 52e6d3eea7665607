"""Whether each feed is delivering data, for the Feeds view, the API and alerts."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

from app.automation.feeds.schemas import FeedRead, QueryConfig, read_config
from app.core.clock import get_current_time
from app.db import feed_files, feeds, territories
from app.db.feed_tables import Feed, FileStatus
from app.i18n import select_translation
from app.services.context import AppContext
from app.services.territories import find_territory

CONTINUOUS_FILE_TYPES = ("load", "peaks", "weather", "wind", "losses")
"""The file types that are expected all year. A storm's feed has no data between storms."""
SILENCE_FACTOR = 3
"""A feed is silent after this many of its usual intervals without data."""
MIN_SILENCE = timedelta(minutes=5)
INITIAL_INTERVAL = timedelta(hours=9)
"""The assumed interval until one is observed, such that a daily feed is not silent."""
MIN_INTERVAL = timedelta(seconds=30)
"""Files that arrive closer together belong to one delivery."""
ARRIVAL_SAMPLE_SIZE = 100


@dataclass(frozen=True)
class FeedHealth:
    feed: Feed
    last_data_at: datetime | None
    """When the newest of the imported files was received."""
    silent_at: datetime | None
    """The time from which the feed is silent unless data arrives. None if it never is."""
    held_count: int
    pending_count: int

    @property
    def lag(self) -> timedelta | None:
        return get_current_time() - self.last_data_at if self.last_data_at else None

    @property
    def is_silent(self) -> bool:
        return self.silent_at is not None and get_current_time() >= self.silent_at

    @property
    def error(self) -> dict[str, str] | None:
        """Why the source cannot be read, by language code."""
        return self.feed.error

    @property
    def failing_since(self) -> datetime | None:
        return self.feed.failing_since

    @property
    def status(self) -> Literal["ok", "waiting", "silent", "failing"]:
        if self.error:
            return "failing"
        if self.is_silent:
            return "silent"
        return "ok" if self.last_data_at else "waiting"


def _find_silence_limit(feed: Feed, arrival_times: list[datetime]) -> timedelta | None:
    """Return the time without data after which `feed` is silent. `arrival_times` descend."""
    if feed.silence_seconds is not None:
        return timedelta(seconds=feed.silence_seconds)
    if feed.file_type not in CONTINUOUS_FILE_TYPES:
        return None
    gaps = sorted(later - earlier for later, earlier in pairwise(arrival_times))
    long_gaps = [gap for gap in gaps if gap >= MIN_INTERVAL]
    interval = long_gaps[len(long_gaps) // 2] if long_gaps else INITIAL_INTERVAL
    config = read_config(feed)
    if isinstance(config, QueryConfig):
        interval = max(interval, timedelta(seconds=config.interval_seconds))
    return max(SILENCE_FACTOR * interval, MIN_SILENCE)


def read_health(context: AppContext, feed: Feed) -> FeedHealth:
    files = feed_files.list_files(context.db, feed, FileStatus.IMPORTED, ARRIVAL_SAMPLE_SIZE)
    arrival_times = [file.received_at for file in files]
    last_data_at = arrival_times[0] if files else None
    silence_limit = _find_silence_limit(feed, arrival_times)
    counts = feed_files.count_open_files(context.db, feed)
    return FeedHealth(
        feed=feed,
        last_data_at=last_data_at,
        silent_at=(last_data_at or feed.created_at) + silence_limit if silence_limit else None,
        held_count=counts.get(FileStatus.HELD, 0),
        pending_count=counts.get(FileStatus.PENDING, 0),
    )


def list_feed_health(context: AppContext, territory_id: int | None = None) -> list[FeedHealth]:
    """Return the health of the feeds of one territory, or of all in the current scope."""
    return [read_health(context, feed) for feed in feeds.list_feeds(context.db, territory_id)]


def describe_feed(context: AppContext, feed: Feed, *, with_source: bool) -> FeedRead:
    health = read_health(context, feed)
    return FeedRead(
        name=feed.name,
        territory=territories.get_territory(context.db, feed.territory_id).name,
        file_type=feed.file_type,
        source=read_config(feed) if with_source else None,
        status=health.status,
        last_data_at=health.last_data_at,
        lag_seconds=None if health.lag is None else round(health.lag.total_seconds()),
        error=select_translation(health.error) if health.error else None,
        held_count=health.held_count,
        pending_count=health.pending_count,
    )


def describe_feeds(
    context: AppContext, territory_name: str | None, *, with_source: bool
) -> list[FeedRead]:
    territory_id = find_territory(context, territory_name).id if territory_name else None
    return [
        describe_feed(context, feed, with_source=with_source)
        for feed in feeds.list_feeds(context.db, territory_id)
    ]
