"""Staged files and the plans of their previews, which are stored where any worker can read them."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from uuid import uuid4

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.exc import NoResultFound
from sqlalchemy.orm import Session

from app.core.clock import get_current_time
from app.core.errors import NotFoundError
from app.db import chunks
from app.db.database import Database
from app.db.tables import Upload
from app.i18n import LazyText

UPLOAD_LIFETIME = timedelta(days=1)


def _create_expired_error() -> NotFoundError:
    text = LazyText("This upload has expired. Choose the file again.")
    return NotFoundError("unknown_upload", text)


def _is_plan_of(upload_id: str) -> ColumnElement[bool]:
    """Match the plan, which is staged like a file, so that it also expires and is not backed up."""
    return Upload.id.startswith(f"{upload_id}.", autoescape=True)


def add_upload(db: Database, file_name: str, compressed_blocks: Iterable[bytes]) -> str:
    """Store a file, delete expired uploads, and return the upload id."""
    upload = Upload(id=uuid4().hex, file_name=file_name)
    expiry_time = get_current_time() - UPLOAD_LIFETIME
    with db.begin_transaction() as session:
        session.execute(delete(Upload).where(Upload.created_at < expiry_time))
        chunks.add_row(session, Upload.content, upload, compressed_blocks)
    return upload.id


def get_file_name(db: Database, upload_id: str) -> str:
    with db.begin_transaction() as session:
        file_name = session.scalar(select(Upload.file_name).filter_by(id=upload_id))
    if file_name is None:
        raise _create_expired_error()
    return file_name


def iter_content(db: Database, upload_id: str) -> Iterator[bytes]:
    """Yield the compressed content of a staged file."""
    try:
        yield from chunks.iter_blob(db, Upload.content, upload_id)
    except NoResultFound:
        raise _create_expired_error() from None


def replace_plan(db: Database, upload_id: str, blocks: Iterable[bytes]) -> None:
    """Store the plan of an upload, unless that upload has been deleted."""
    # With a new id, a reader of the previous plan cannot continue in the chunks of this one.
    plan = Upload(id=f"{upload_id}.{uuid4().hex}", file_name="")
    with db.begin_transaction() as session:
        session.execute(delete(Upload).where(_is_plan_of(upload_id)))
        if session.scalar(select(Upload.id).filter_by(id=upload_id)):
            chunks.add_row(session, Upload.content, plan, blocks)


def iter_plan(db: Database, upload_id: str) -> Iterator[bytes]:
    """Yield the blocks of an upload's plan. Raise NotFoundError if it has none."""
    with db.begin_transaction() as session:
        plan_id = session.scalar(select(Upload.id).where(_is_plan_of(upload_id)))
    return iter_content(db, plan_id or "")


def delete_upload(session: Session, upload_id: str) -> None:
    session.execute(delete(Upload).where((Upload.id == upload_id) | _is_plan_of(upload_id)))


def discard_upload(db: Database, upload_id: str) -> None:
    with db.begin_transaction() as session:
        delete_upload(session, upload_id)
