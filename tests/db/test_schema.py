"""Migrations, and errors on opening a database."""

from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from app.core.errors import AppError
from app.db.database import REVISION
from tests.support.driver import open_context

ALEMBIC_CONFIG = Config(toml_file=Path(__file__).parents[2] / "pyproject.toml")


def test_migrations_match_table_definitions(tmp_path, database_url, monkeypatch):
    open_context(tmp_path, database_url)
    monkeypatch.setenv("GALEGRID_DATABASE_URL", database_url)
    command.check(ALEMBIC_CONFIG)
    assert ScriptDirectory.from_config(ALEMBIC_CONFIG).get_current_head() == REVISION


def test_open_rejects_database_of_newer_release(tmp_path, database_url):
    with open_context(tmp_path, database_url).db.begin_snapshot() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(AppError, match="newer Galegrid"):
        open_context(tmp_path, database_url)


@pytest.mark.parametrize("url", ["mysql://x/y", "nonsense", "postgresql://a:secret@/b?host=/none"])
def test_open_reports_invalid_url_without_password(tmp_path, url):
    with pytest.raises(AppError, match="database") as exception_info:
        open_context(tmp_path, url)
    assert "secret" not in str(exception_info.value)
