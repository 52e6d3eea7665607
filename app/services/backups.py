"""Backup and restore. A backup is a ZIP file of the database, as SQLite, and the models."""

import glob
import logging
import os
import time
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from app.core.clock import get_current_time
from app.core.errors import AppError
from app.core.settings import Settings, build_sqlite_url
from app.db import audit, territories, users, workers
from app.db.copy_database import copy_database
from app.db.database import REVISION, Database
from app.i18n import LazyText

logger = logging.getLogger(__name__)

DATABASE_MEMBER = "galegrid.sqlite"
MODELS_MEMBER = "models"
TERRITORY_GLOB = "[0-9]*/"
FIRST_HEARTBEAT_REVISION = "0002"


def _archive_models(archive: ZipFile, model_dir: Path) -> None:
    for version_directory in model_dir.glob(f"{TERRITORY_GLOB}*/[!.]*/"):
        with suppress(FileNotFoundError):  # The version was deleted concurrently.
            files = {
                path: path.read_bytes() for path in version_directory.iterdir() if path.is_file()
            }
            for path, content in files.items():
                relative_path = path.relative_to(model_dir).as_posix()
                archive.writestr(f"{MODELS_MEMBER}/{relative_path}", content)


def _get_temporary_prefix(path: Path) -> str:
    return f".{path.name}-"


def list_temporary_directories(path: Path) -> list[Path]:
    """Return the directories that an interrupted `write_backup` to `path` has left behind."""
    return list(path.parent.glob(f"{glob.escape(_get_temporary_prefix(path))}*/"))


def _verify_archive(path: Path) -> None:
    """Read every member back, so that a faulty disk cannot replace good backups with bad ones."""
    with ZipFile(path) as archive:
        if archive.testzip() is not None:
            raise AppError(
                "bad_backup", LazyText("{file} is damaged, or is not a backup.", file=path)
            )


def write_backup(settings: Settings, db: Database, path: Path) -> None:
    """Write a consistent backup to `path` atomically.

    A model is immutable and is saved before the database refers to it. The models are read after
    the database snapshot, so they include every version that the snapshot refers to.
    """
    with TemporaryDirectory(
        prefix=_get_temporary_prefix(path), dir=path.parent
    ) as temporary_directory:
        database_path = Path(temporary_directory) / DATABASE_MEMBER
        database_copy = Database(build_sqlite_url(database_path), is_temporary=True)
        try:
            database_copy.migrate(db.get_revision() or REVISION)
            copy_database(db, database_copy)
        finally:
            database_copy.engine.dispose()  # An open file would keep its disk space.

        archive_path = Path(temporary_directory) / "backup.zip"
        archive_path.touch(0o600)
        with ZipFile(archive_path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(database_path, DATABASE_MEMBER)
            _archive_models(archive, settings.model_dir)
        with archive_path.open("rb+") as archive_file:
            os.fsync(archive_file.fileno())
        _verify_archive(archive_path)
        archive_path.replace(path)


def create_backup(settings: Settings, db: Database, path: Path, *, replace: bool) -> None:
    """Write a backup and record it in the audit log. `replace` allows overwriting `path`."""
    if path.exists() and not replace:
        text = LazyText("{file} exists. Choose another name, or replace it (--replace).", file=path)
        raise AppError("exists", text)
    write_backup(settings, db, path)
    audit.record_event(db, "backup", None, path.name)


def create_safety_backup(settings: Settings, db: Database, operation: str) -> Path:
    """Write a backup under `home/backups/` before `operation`, and return its path."""
    path = settings.home / "backups" / f"before-{operation}-{get_current_time():%Y%m%d-%H%M%S}.zip"
    path.parent.mkdir(exist_ok=True)
    write_backup(settings, db, path)
    return path


def _wait_for_older_workers(db: Database) -> None:
    """Wait until the heartbeats of stopped workers expire. Raise AppError if one is renewed."""
    if not workers.list_live_workers(db):
        return
    logger.warning("Checking that the older version has stopped, which takes up to 20 seconds")
    for _ in range(workers.HEARTBEAT_TIMEOUT.seconds + 1):
        time.sleep(1)
        # Another host may have migrated the database, and started its own workers.
        if not workers.list_live_workers(db) or db.get_revision() == REVISION:
            return
    text = LazyText(
        "An older Galegrid is using this database. Stop it and its workers, and try again."
    )
    raise AppError("running", text)


def prepare_upgrade(settings: Settings, db: Database, revision: str) -> None:
    """Back up a database of the older `revision`, unless the older version is still running.

    That version would go on to store imports without the rows that the new schema needs.
    """
    if revision >= FIRST_HEARTBEAT_REVISION:
        _wait_for_older_workers(db)
    backup_path = create_safety_backup(settings, db, "upgrade")
    logger.warning("Upgrading the database. Its backup is %s", backup_path)


def restore_backup(settings: Settings, db: Database, path: Path, *, replace: bool) -> Path | None:
    """Restore the backup at `path`, and return the safety backup of any data that it replaced."""
    model_dir = settings.model_dir
    existing_directories = list(model_dir.glob(TERRITORY_GLOB))
    has_data = bool(
        existing_directories or territories.list_territories(db) or users.list_users(db)
    )
    if has_data and not replace:
        text = LazyText("There is data here already. Replacing it (--replace) backs it up first.")
        raise AppError("in_use", text)
    if workers.list_live_workers(db):
        text = LazyText("Galegrid is running. Stop it and its workers, and wait 20 seconds.")
        raise AppError("running", text)
    model_dir.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(prefix=".", dir=model_dir) as backup_directory,
        TemporaryDirectory(prefix=".", dir=model_dir) as discard_directory,
        ExitStack() as cleanup,
    ):
        backup_db = _extract_backup(path, Path(backup_directory))
        cleanup.callback(backup_db.engine.dispose)
        safety_backup_path = create_safety_backup(settings, db, "restore") if has_data else None
        renames = {source: Path(discard_directory, source.name) for source in existing_directories}
        for source in Path(backup_directory, MODELS_MEMBER).glob(TERRITORY_GLOB):
            renames[source] = model_dir / source.name
        _replace_data(backup_db, db, renames)
    audit.record_event(db, "restore", None, path.name)
    return safety_backup_path


def _replace_data(backup_db: Database, db: Database, renames: dict[Path, Path]) -> None:
    """Copy `backup_db` into `db` and rename the model directories, or on an error do neither."""
    with ExitStack() as rollback:

        def rename_directories() -> None:
            for source, target in renames.items():
                source.rename(target)
                rollback.callback(target.rename, source)

        copy_database(backup_db, db, before_commit=rename_directories)
        rollback.pop_all()


def _extract_backup(path: Path, output_directory: Path) -> Database:
    """Extract a backup of any release, and return its database at the current revision."""
    text = LazyText("{file} is damaged, or is not a backup.", file=path)
    try:
        with ZipFile(path) as archive:
            archive.extractall(output_directory)
    except (BadZipFile, EOFError, zlib.error) as error:
        raise AppError("bad_backup", text) from error
    backup_db = Database(build_sqlite_url(output_directory / DATABASE_MEMBER))
    if backup_db.get_revision() is None:
        raise AppError("bad_backup", text)
    backup_db.migrate()
    return backup_db
