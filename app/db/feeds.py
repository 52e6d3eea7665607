"""Queries on feeds."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.core.clock import get_current_time
from app.core.errors import AppError
from app.core.types import JsonObject
from app.db import audit
from app.db.database import Database
from app.db.feed_tables import Feed, FeedFile, FileStatus
from app.i18n import LazyText


class FeedChangedError(Exception):
    """The feed was removed or another worker advanced it, so the transaction must roll back."""


def create_name_error(name: str) -> AppError:
    text = LazyText("There is already a feed “{name}”. Choose another name.", name=name)
    return AppError("feed_exists", text)


def add_feed(db: Database, feed: Feed, source_description: str) -> Feed:
    details = (feed.name, feed.file_type, source_description)
    try:
        with db.begin_transaction() as session:
            session.add_all([feed, audit.create_entry("add_feed", feed.territory_id, *details)])
    except IntegrityError:
        raise create_name_error(feed.name) from None
    return feed


def list_feeds(db: Database, territory_id: int | None = None) -> list[Feed]:
    query = select(Feed).order_by(Feed.id)
    if territory_id is not None:
        query = query.filter_by(territory_id=territory_id)
    with db.begin_transaction() as session:
        return list(session.scalars(query))


def find_feed(db: Database, feed_id: int) -> Feed | None:
    return db.find_row(Feed, feed_id)


def delete_feed(db: Database, feed: Feed) -> None:
    """Delete a feed and its stored copies of files. Its imports stay."""
    is_imported = FeedFile.status == FileStatus.IMPORTED
    with db.begin_transaction() as session:
        session.execute(select(Feed.id).filter_by(id=feed.id).with_for_update())
        session.execute(delete(FeedFile).filter_by(feed_id=feed.id).where(~is_imported))
        session.execute(update(FeedFile).filter_by(feed_id=feed.id).values(feed_id=None))
        if session.scalar(delete(Feed).filter_by(id=feed.id).returning(Feed.id)):
            session.add(audit.create_entry("remove_feed", feed.territory_id, feed.name))


@contextmanager
def begin_feed_update(db: Database, feed: Feed, **values: object) -> Iterator[Session]:
    """Set columns of `feed`, and yield that transaction, which holds a lock on its row.

    Raise `FeedChangedError` if the feed has been removed or polled since it was loaded.
    """
    query = update(Feed).filter_by(id=feed.id, created_at=feed.created_at, polled_at=feed.polled_at)
    with db.begin_transaction() as session:
        if not session.scalar(query.values(name=feed.name, **values).returning(Feed.id)):
            raise FeedChangedError
        yield session


def record_error(db: Database, feed: Feed, error: AppError | None, **values: object) -> None:
    """Store why the source cannot be read, or that it can, together with the columns `values`."""
    message = error.text.get_translations() if error else None
    if message != feed.error or values:
        failing_since = (feed.failing_since or get_current_time()) if error else None
        with begin_feed_update(db, feed, error=message, failing_since=failing_since, **values):
            pass


def read_cursor(db: Database, feed: Feed) -> JsonObject:
    with db.begin_transaction() as session:
        return session.scalar(select(Feed.cursor).filter_by(id=feed.id)) or {}
