"""Queries on the files that feeds have received."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import batched, count

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from app.core.clock import get_current_time
from app.core.errors import NotFoundError
from app.core.types import JsonObject
from app.db import audit
from app.db.database import Database
from app.db.feed_tables import Feed, FeedFile, FeedFileBlock, FileStatus
from app.db.tables import Import
from app.i18n import LazyText

NAME_BATCH_SIZE = 500
CLOSED_STATUSES = (FileStatus.REPLACED, FileStatus.DISMISSED)
"""Such a file is not imported unless a user retries it."""


def add_file(session: Session, file: FeedFile, blocks: Iterable[bytes]) -> None:
    session.add(file)
    session.flush()
    replace_blocks(session, file, blocks)


def replace_blocks(session: Session, file: FeedFile, blocks: Iterable[bytes] = ()) -> None:
    session.execute(delete(FeedFileBlock).filter_by(file_id=file.id))
    for block_index, content in enumerate(filter(None, blocks)):
        session.add(FeedFileBlock(file_id=file.id, block_index=block_index, content=content))
        session.flush()


def iter_blocks(db: Database, file: FeedFile) -> Iterator[bytes]:
    """Yield the compressed content, with no transaction open between two blocks."""
    for block_index in count():
        query = select(FeedFileBlock.content).filter_by(file_id=file.id, block_index=block_index)
        with db.begin_transaction() as session:
            content = session.scalar(query)
        if content is None:
            return
        yield content


def has_content(db: Database, file: FeedFile) -> bool:
    query = select(FeedFileBlock.block_index).filter_by(file_id=file.id).limit(1)
    with db.begin_transaction() as session:
        return session.scalar(query) is not None


def delete_closed_content(db: Database, closed_before: datetime) -> None:
    is_expired = select(FeedFile.id).where(
        FeedFile.id == FeedFileBlock.file_id,
        FeedFile.status.in_(CLOSED_STATUSES),
        FeedFile.updated_at < closed_before,
    )
    with db.begin_transaction() as session:
        session.execute(delete(FeedFileBlock).where(is_expired.exists()))


def get_file(db: Database, file_id: int) -> FeedFile:
    query = select(FeedFile).filter_by(id=file_id).where(FeedFile.feed_id.is_not(None))
    with db.begin_transaction() as session:
        file = session.scalar(query)
    if file is None:
        raise NotFoundError("unknown_feed_file", LazyText("No feed has a file {id}.", id=file_id))
    return file


def list_files(
    db: Database,
    feed: Feed,
    status: FileStatus | None = None,
    limit: int | None = None,
    *,
    before_id: int | None = None,
    oldest_first: bool = False,
) -> list[FeedFile]:
    """Return the files of `feed` in the order of their arrival, by default the newest first."""
    query = select(FeedFile).filter_by(feed_id=feed.id).limit(limit)
    if status:
        query = query.filter_by(status=status)
    if before_id:
        query = query.where(FeedFile.id < before_id)
    with db.begin_transaction() as session:
        order = FeedFile.id if oldest_first else FeedFile.id.desc()
        return list(session.scalars(query.order_by(order)))


def count_open_files(db: Database, feed: Feed) -> dict[str, int]:
    """Return the numbers of pending and of held files, by status. Zero is omitted."""
    query = select(FeedFile.status, func.count()).where(
        FeedFile.feed_id == feed.id, FeedFile.status.in_([FileStatus.PENDING, FileStatus.HELD])
    )
    with db.begin_transaction() as session:
        return dict(session.execute(query.group_by(FeedFile.status)).all())


def find_latest_versions(db: Database, feed: Feed, names: Collection[str]) -> dict[str, FeedFile]:
    """Return the file that was received last under each of `names`."""
    files: dict[str, FeedFile] = {}
    for name_batch in batched(names, NAME_BATCH_SIZE, strict=False):
        latest_ids = (
            select(func.max(FeedFile.id))
            .where(FeedFile.feed_id == feed.id, FeedFile.name.in_(name_batch))
            .group_by(FeedFile.name)
            .correlate(None)
        )
        with db.begin_transaction() as session:
            rows = session.scalars(select(FeedFile).where(FeedFile.id.in_(latest_ids)))
            files.update((file.name, file) for file in rows)
    return files


def is_content_imported(db: Database, feed: Feed, digest: str) -> bool:
    """Return whether `feed`, or a removed feed of its kind, has a current import of `digest`."""
    query = (
        select(FeedFile.id)
        .join(Import)
        .where(
            FeedFile.digest == digest, (FeedFile.feed_id == feed.id) | FeedFile.feed_id.is_(None)
        )
        .where(Import.territory_id == feed.territory_id, Import.file_type == feed.file_type)
        .where(Import.undone_at.is_(None))
    )
    with db.begin_transaction() as session:
        return session.scalar(query.limit(1)) is not None


def is_revert(db: Database, file: FeedFile) -> bool:
    """Return whether the import under the name of `file` that came last has other content."""
    query = select(FeedFile.digest).filter_by(
        feed_id=file.feed_id, name=file.name, status=FileStatus.IMPORTED
    )
    with db.begin_transaction() as session:
        return session.scalar(query.order_by(FeedFile.id.desc()).limit(1)) not in (
            None,
            file.digest,
        )


def list_undone_imports(db: Database, files: Sequence[FeedFile]) -> set[int]:
    """Return the ids of those imports of `files` that have been undone."""
    import_ids = [file.import_id for file in files if file.import_id]
    query = select(Import.id).where(Import.id.in_(import_ids), Import.undone_at.is_not(None))
    with db.begin_transaction() as session:
        return set(session.scalars(query))


def update_file(session: Session, file: FeedFile, **values: object) -> bool:
    """Set columns of `file`. Return False if its status or attempt has changed since its load."""
    query = update(FeedFile).filter_by(id=file.id, status=file.status, attempts=file.attempts)
    if "status" in values:
        values["updated_at"] = get_current_time()
    return session.scalar(query.values(values).returning(FeedFile.id)) is not None


def set_signature(session: Session, file: FeedFile, signature: str) -> None:
    session.execute(update(FeedFile).filter_by(id=file.id).values(signature=signature))


def replace_held_versions(session: Session, file: FeedFile) -> None:
    """Close the held files that arrived before `file` under the same name."""
    query = update(FeedFile).filter_by(feed_id=file.feed_id, name=file.name, status=FileStatus.HELD)
    values = {"status": FileStatus.REPLACED, "updated_at": get_current_time()}
    session.execute(query.where(FeedFile.id < file.id).values(values))


def apply_user_action(
    db: Database,
    feed: Feed,
    changes: Sequence[tuple[FeedFile, JsonObject]],
    status: FileStatus,
    feed_options: JsonObject | None = None,
    detail: str = "",
) -> None:
    """Give each file of `changes` its new options and `status`, with one audit entry."""
    action = "dismiss_file" if status == FileStatus.DISMISSED else "retry_file"
    with db.begin_transaction() as session:
        changed_names = [
            file.name
            for file, options in changes
            if update_file(session, file, status=status, options=options, attempts=0)
        ]
        if not changed_names:
            return
        if feed_options is not None:
            session.execute(update(Feed).filter_by(id=feed.id).values(options=feed_options))
        others = f"+{len(changed_names) - 1}" if len(changed_names) > 1 else ""
        details = (feed.name, changed_names[0], others, detail)
        session.add(audit.create_entry(action, feed.territory_id, *details))
