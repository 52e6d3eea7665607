"""Write a release's fixture, which every later version must open and answer alike.

python -m tests.formats.make VERSION

The backup also has the tables that `galegrid backup` omits, such as queued jobs, because an
upgrade in place must read those too.
"""

import gzip
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from app.core.runtime import configure_runtime
from app.core.settings import DATABASE_FILE_NAME
from app.db import copy_database
from app.db.tables import CHUNK_TABLES, Base
from app.services import backups
from tests.contracts.public_names import write_public_names
from tests.formats.installation import build_installation
from tests.formats.recording import record_responses
from tests.formats.responses import BACKUP_FILE_NAME, EXPECTED_FILE_NAME, open_backup
from tests.support.driver import open_context

STORED_DIRECTORY = "/srv/galegrid"
"""Replaces the temporary directory in the paths of feeds and scheduled backups."""
EXEMPT_TABLES = {table.name for table in CHUNK_TABLES.values()}
"""Only a blob of over 32 MB has a row in these."""


def list_omissions(connection, context):
    """Return the tables, file kinds and tasks of which the SQLite `connection` has no data."""

    def select_values(query):
        return {value for (value,) in connection.execute(query)}

    kinds = select_values("SELECT kind FROM imports WHERE undone_at IS NULL")
    tasks = select_values("SELECT task FROM runs WHERE verb = 'predict' AND model_version NOTNULL")
    table_names = sorted(Base.metadata.tables.keys() - EXEMPT_TABLES)
    return [
        *(f"table {name}" for name in table_names if not select_values(f"SELECT 1 FROM {name}")),
        *(f"kind {item.name}" for item in context.file_types if item.name not in kinds),
        *(f"task {task.name}" for task in context.tasks if task.name not in tasks),
    ]


def replace_text(connection, old_text, new_text):
    """Replace `old_text` in every text value of the SQLite `connection`."""
    for table in Base.metadata.sorted_tables:
        for column in table.columns:
            connection.execute(
                f'UPDATE {table.name} SET "{column.name}" = replace("{column.name}", :old, :new) '
                f'WHERE typeof("{column.name}") = \'text\' AND instr("{column.name}", :old)',
                {"old": old_text, "new": new_text},
            )
    connection.commit()


def write_backup(directory, backup_path):
    """Build an installation in `directory`, back it up, and return its token and its time."""
    context = open_context(directory / "home")
    with pytest.MonkeyPatch.context() as monkeypatch:
        token, time = build_installation(context, directory, monkeypatch)
        with closing(sqlite3.connect(context.settings.home / DATABASE_FILE_NAME)) as connection:
            if omissions := list_omissions(connection, context):
                sys.exit(
                    f"Extend installation.py, which stores nothing for: {', '.join(omissions)}"
                )
            replace_text(connection, str(directory), STORED_DIRECTORY)
        monkeypatch.setattr(copy_database, "TRANSIENT_TABLES", frozenset())
        backups.write_backup(context.settings, context.db, directory / BACKUP_FILE_NAME)
    with (
        ZipFile(directory / BACKUP_FILE_NAME) as source,
        ZipFile(backup_path, "w", ZIP_DEFLATED, compresslevel=9) as target,
    ):
        for name in source.namelist():
            target.writestr(name, check_content(name, source.read(name), directory))
    return token, time


def check_content(name, content, directory):
    """Return `content`, or exit if it has the path of `directory` or of the checkout."""
    for path in (directory, Path(__file__).parents[2]):
        if bytes(path) in content:
            sys.exit(f"{name} contains the local path {path}")
    return content


def write_fixture(version):
    release_directory = Path(__file__).parent / version
    if release_directory.exists():
        sys.exit(f"{release_directory} exists. Delete it only if {version} is unreleased.")
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        output_directory = directory / "output"
        output_directory.mkdir()
        backup_path = output_directory / BACKUP_FILE_NAME
        token, time = write_backup(directory, backup_path)
        with open_backup(backup_path, directory / "restored", time) as (context, client):
            expected = {"token": token, "time": time.isoformat()}
            expected |= record_responses(context, client)
            write_public_names(context, client, output_directory)
        content = json.dumps(expected, ensure_ascii=False, allow_nan=False).encode()
        check_content(EXPECTED_FILE_NAME, content, directory)
        (output_directory / EXPECTED_FILE_NAME).write_bytes(gzip.compress(content, mtime=0))
        shutil.move(output_directory, release_directory)


if __name__ == "__main__":
    configure_runtime()
    write_fixture(sys.argv[1])
