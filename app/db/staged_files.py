"""Queries on the files of the Setup page."""

from sqlalchemy import delete, select

from app.core.clock import get_current_time
from app.core.types import JsonObject
from app.db import uploads
from app.db.database import Database
from app.db.staged_tables import StagedFile
from app.db.tables import Import


def add_file(db: Database, file: StagedFile) -> None:
    """Store `file`, and delete the territory's expired files."""
    is_expired = StagedFile.created_at < get_current_time() - uploads.UPLOAD_LIFETIME
    with db.begin_transaction() as session:
        session.execute(
            delete(StagedFile).filter_by(territory_id=file.territory_id).where(is_expired)
        )
        session.add(file)


def list_files(db: Database, territory_id: int) -> list[tuple[StagedFile, Import | None]]:
    """Return the files that have not expired, oldest first, each with its import if it has one."""
    query = (
        select(StagedFile, Import)
        .outerjoin(Import, Import.upload_id == StagedFile.upload_id)
        .where(
            StagedFile.territory_id == territory_id,
            StagedFile.created_at >= get_current_time() - uploads.UPLOAD_LIFETIME,
        )
        .order_by(StagedFile.created_at, StagedFile.file_name)
    )
    with db.begin_transaction() as session:
        return [(file, record) for file, record in session.execute(query)]


def update_settings(db: Database, upload_id: str, file_type: str, options: JsonObject) -> None:
    """Replace the settings of a file, unless it has been removed, and clear its failure."""
    with db.begin_transaction() as session:
        if file := session.get(StagedFile, upload_id, with_for_update=True):
            file.file_type = file_type
            file.options = options
            file.failure = None


def record_failure(
    db: Database, upload_id: str, file_type: str, options: JsonObject, failure: JsonObject
) -> None:
    """Store `failure`, unless the file no longer has the attempt's `file_type` and `options`."""
    with db.begin_transaction() as session:
        file = session.get(StagedFile, upload_id, with_for_update=True)
        if file and (file.file_type, file.options) == (file_type, options):
            file.failure = failure


def remove_file(db: Database, upload_id: str) -> None:
    with db.begin_transaction() as session:
        if file := session.get(StagedFile, upload_id, with_for_update=True):
            session.delete(file)
            uploads.delete_upload(session, upload_id)
