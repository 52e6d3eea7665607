"""The checks that stop an incomplete fixture from being written."""

import sqlite3
from contextlib import closing

from app.core.settings import DATABASE_FILE_NAME
from tests.formats.make import list_omissions
from tests.support.driver import make_small_territory


def test_list_omissions_names_tables_kinds_and_tasks_without_data(driver):
    driver.import_file("cells", make_small_territory().cells)
    database_path = driver.context.settings.home / DATABASE_FILE_NAME
    with closing(sqlite3.connect(database_path)) as connection:
        omissions = set(list_omissions(connection, driver.context))
    assert {"table inspections", "table jobs", "kind tickets", "task restoration"} <= omissions
    assert omissions.isdisjoint({"table imports", "table imports_chunks", "kind cells"})
