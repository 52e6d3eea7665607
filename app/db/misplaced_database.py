"""Recovery of the SQLite database that release 0.1.0 created outside its home directory.

That release put the path into a URL unescaped, so `?` ended the path and `%20` was decoded.
"""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from app.core.settings import DATABASE_FILE_NAME, Settings

logger = logging.getLogger(__name__)

SQLITE_HEADER = b"SQLite format 3\0"


def _is_sqlite_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER


def recover_misplaced_database(settings: Settings) -> None:
    """Copy the database that release 0.1.0 used for `settings.home`, if the home has none.

    The original is kept, since another home directory may resolve to the same file.
    """
    database_path = settings.home.absolute() / DATABASE_FILE_NAME
    misplaced_path = Path(unquote(str(database_path).partition("?")[0]))
    lock_path = settings.home / "migrate.lock"  # Exists in every home that has been opened.
    if "database_url" in settings.model_fields_set or database_path.exists():
        return
    if not (lock_path.exists() and _is_sqlite_file(misplaced_path)):
        return

    from filelock import FileLock  # Late import: slow, and rarely needed.

    with FileLock(lock_path):
        if database_path.exists():  # Another process has copied it.
            return
        with TemporaryDirectory(prefix=".", dir=settings.home) as temporary_directory:
            copy_path = Path(temporary_directory) / DATABASE_FILE_NAME
            with (
                closing(sqlite3.connect(misplaced_path)) as source,
                closing(sqlite3.connect(copy_path)) as target,
            ):
                source.backup(target)  # Unlike a file copy, this includes the write-ahead log.
            copy_path.replace(database_path)
    logger.warning(
        "Copied the database %s to %s. This home directory no longer uses the former.",
        misplaced_path,
        database_path,
    )
