"""Backup, restore, and the upgrade of data that an earlier release stored."""

import shutil
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import pandas as pd
import pytest

from app.accounts.login import PasswordAuthenticator
from app.core.errors import AppError
from app.db import runs, workers
from app.db.database import REVISION, Database
from app.db.tables import Operation, Run
from app.services import backups
from app.services.territories import find_territory
from tests.contracts.test_public_names import BACKUP, NAMES_BY_RELEASE
from tests.support.driver import TerritoryDriver, create_driver, make_small_territory, open_context
from tests.support.harness import PASSWORD

RELEASED = NAMES_BY_RELEASE["0.1.0"]


class Backup(NamedTuple):
    """A backup file of the territory "Test", with the one forecast that it holds."""

    path: Path
    run: Run
    table: pd.DataFrame


def create_backup(context, path):
    backups.create_backup(context.settings, context.db, path, replace=False)


def restore_backup(context, path, *, replace=False):
    return backups.restore_backup(context.settings, context.db, path, replace=replace)


def open_restored_territory(context):
    return TerritoryDriver(context, find_territory(context, "Test"))


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    directory = tmp_path_factory.mktemp("backup")
    driver = create_driver(directory / "home").import_history(make_small_territory())
    run, table = driver.forecast_storm(make_small_territory().generate_weather("Yagi"))
    create_backup(driver.context, directory / "all.zip")
    return Backup(directory / "all.zip", run, table)


@pytest.fixture
def nonempty_context(tmp_path):
    return create_driver(tmp_path / "home", "Existing").context


def test_backup_file_is_readable_only_by_owner(backup):
    assert backup.path.stat().st_mode & 0o777 == 0o600


def test_backup_round_trip_preserves_forecasts_and_models(backup, tmp_path, database_url):
    path = backup.path
    for context in (open_context(tmp_path, database_url), open_context(tmp_path / "second")):
        restore_backup(context, path)
        assert runs.read_result(context.db, backup.run).equals(backup.table)
        new_run, new_table = open_restored_territory(context).run_task()
        assert new_table.equals(backup.table)
        assert new_run.id > backup.run.id
        assert new_run.model_version == backup.run.model_version
        path = context.settings.home / "copy.zip"
        create_backup(context, path)


def test_create_backup_rejects_existing_file(backup, nonempty_context):
    with pytest.raises(AppError, match="exists"):
        create_backup(nonempty_context, backup.path)


def test_restore_backup_requires_replace_for_existing_data(backup, nonempty_context):
    with pytest.raises(AppError, match="--replace"):
        restore_backup(nonempty_context, backup.path)
    assert find_territory(nonempty_context, "Existing")


def test_restore_backup_rejects_truncated_file(backup, nonempty_context, tmp_path):
    truncated_path = tmp_path / "truncated.zip"
    truncated_path.write_bytes(backup.path.read_bytes()[:-99])
    with pytest.raises(AppError, match="damaged"):
        restore_backup(nonempty_context, truncated_path, replace=True)
    assert find_territory(nonempty_context, "Existing")


def test_restore_backup_rejects_live_worker(backup, nonempty_context):
    workers.record_heartbeat(nonempty_context.db, "live")
    with pytest.raises(AppError, match="is running"):
        restore_backup(nonempty_context, backup.path, replace=True)


def test_restore_backup_saves_replaced_data(backup, nonempty_context, tmp_path):
    safety_backup_path = restore_backup(nonempty_context, backup.path, replace=True)
    assert find_territory(nonempty_context, "Test")

    # A second restore within the same second would write its safety backup to the same path.
    shutil.move(safety_backup_path, tmp_path / "safety.zip")
    restore_backup(nonempty_context, tmp_path / "safety.zip", replace=True)
    assert find_territory(nonempty_context, "Existing")
    assert not list(nonempty_context.settings.model_dir.iterdir())


def test_upgrade_writes_backup_before_migration(tmp_path, database_url):
    old_db = Database(database_url)
    old_db.migrate("0001")
    with old_db.begin_snapshot() as connection:
        connection.exec_driver_sql(
            "INSERT INTO territories VALUES (1, 'Old', 'UTC', 'CN', NULL, '{}')"
        )
    assert open_context(tmp_path, database_url).db.get_revision() == REVISION

    (backup_path,) = (tmp_path / "backups").iterdir()
    with ZipFile(backup_path) as archive:
        database_path = archive.extract(backups.DATABASE_MEMBER, tmp_path / "extracted")
    assert Database(f"sqlite:///{database_path}").get_revision() == "0001"
    empty_context = open_context(tmp_path / "empty")
    restore_backup(empty_context, backup_path)
    assert find_territory(empty_context, "Old").id == 1


@pytest.mark.slow
def test_released_backup_is_exported_explained_and_forecast(tmp_path):
    """`tests.formats.test_full_backup` covers the later fixtures, and the upgrade in place."""
    context = open_context(tmp_path)
    restore_backup(context, BACKUP)
    driver = open_restored_territory(context)

    assert PasswordAuthenticator(context.db).authenticate("admin", PASSWORD).roles == {"*": "admin"}
    for file_type_name in RELEASED["file_kinds"]:
        if file_type_name != "peaks":  # The peak task of the fixtures uses load readings.
            assert len(driver.export_stored(file_type_name)) > 0, file_type_name
    for task in map(context.get_task, RELEASED["methods"]):
        stored_run = runs.find_latest_run(
            context.db, driver.territory.id, task.name, Operation.PREDICT
        )
        loaded_run = driver.load_run(stored_run)
        assert loaded_run.explain([0]).contributions.notna().all(axis=None)
        new_run, table = driver.run_task(task=task, **dict(task.read_options(stored_run.options)))
        assert new_run.model_version == stored_run.model_version
        expected = loaded_run.table.select_dtypes("number")
        if task.name == "loss":  # Release 0.1.0 scored the median rate, and not the latest one.
            expected = expected[["cluster", "expected_loss_pct"]]
        elif "typhoon_kw" in table:  # Release 0.1.0 ignored the storm that passes the farms.
            expected = expected[["forecast"]]
            table = table.assign(forecast=table["forecast"] - table["typhoon_kw"])
        elif task.name == "outage" and loaded_run.summary.wind_source == "track":
            expected = expected[["share", "customers_out"]]  # It assumed another track spread.
        assert table[expected.columns].to_numpy() == pytest.approx(
            expected.to_numpy(), rel=1e-3, abs=0.02, nan_ok=True
        )
