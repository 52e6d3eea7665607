"""Scheduled backups and their rotation."""

import errno
import shutil
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

import pytest

from app.automation import backups
from app.core.clock import use_fixed_time
from app.core.errors import AppError
from app.core.settings import Settings, load_settings
from app.services import backups as backup_service
from app.services.territories import find_territory
from tests.support.driver import TerritoryDriver, create_driver, open_context

START = datetime(2027, 3, 1, 12, tzinfo=UTC)
DAY = timedelta(days=1)
CELLS = "cell_id,lon,lat,customers\nA,110.1,20.3,5\n"


def configure_backups(driver, directory):
    changes = {"backup_dir": directory, "backup_count": 2, "backup_time": time(18, tzinfo=UTC)}
    return replace(driver.context, settings=driver.context.settings.model_copy(update=changes))


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "scheduled"


@pytest.fixture
def context(tmp_path, directory):
    return configure_backups(create_driver(tmp_path / "home"), directory)


def run_schedule(context, now):
    """Run the schedule as a worker does at `now`, and return whether it was due."""
    (schedule,) = backups.list_backup_schedules(context)
    with use_fixed_time(now):
        is_due = schedule.is_due()
        schedule.run()
    return is_due


def find_failure_text(context, now):
    with use_fixed_time(now):
        failure = backups.find_backup_failure(context.db)
    return failure and failure.message["en"]


def list_days(directory):
    """Return the day of the month of each backup in `directory`."""
    return [int(path.name[15:17]) for path in sorted(directory.glob("galegrid-2027*.zip"))]


def test_backup_is_made_once_a_period_and_restores(tmp_path, database_url, directory):
    driver = create_driver(tmp_path / "home", url=database_url)
    driver.import_file("cells", CELLS)
    assert backups.list_backup_schedules(driver.context) == []
    context = configure_backups(driver, directory)
    hours = (0, 0.01, 5.9, 6, 7, 29.9)
    due_hours = [hour for hour in hours if run_schedule(context, START + timedelta(hours=hour))]
    assert due_hours == [0, 6]

    _, path = sorted(directory.iterdir())
    restored = open_context(tmp_path / "restored")
    backup_service.restore_backup(restored.settings, restored.db, path, replace=False)
    restored_driver = TerritoryDriver(restored, find_territory(restored, "Test"))
    assert restored_driver.export_stored("cells").equals(driver.export_stored("cells"))
    # The restored database lists its own backup as unfinished, which is no failure.
    restored = configure_backups(restored_driver, directory)
    run_schedule(restored, START + timedelta(hours=8))
    assert find_failure_text(restored, START + timedelta(hours=8)) is None
    assert len(list(directory.iterdir())) == 2


def test_rotation_deletes_only_its_own_intact_files(context, directory):
    run_schedule(context, START)
    (first_path,) = directory.iterdir()
    foreign_paths = [directory / "galegrid-20200101T000000Z-abcdef.zip", directory / "keep.zip"]
    for path in foreign_paths:
        shutil.copy(first_path, path)
    run_schedule(context, START + DAY)
    run_schedule(context, START + 2 * DAY)
    assert list_days(directory) == [2, 3]

    next(directory.glob("galegrid-20270303*")).write_bytes(b"truncated")
    run_schedule(context, START + 3 * DAY)
    assert list_days(directory) == [2, 3, 4]
    assert all(path.exists() for path in foreign_paths)


def test_failure_is_reported_and_retried_and_deletes_nothing(context, directory, monkeypatch):
    def fail(*_arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    run_schedule(context, START)
    paths = list(directory.iterdir())
    with monkeypatch.context() as patch:
        patch.setattr(backup_service, "_archive_models", fail)
        for day in (1, 2, 3):
            with pytest.raises(OSError, match="No space"):
                run_schedule(context, START + day * DAY)
    now = START + 3 * DAY
    assert list(directory.iterdir()) == paths
    assert find_failure_text(context, now) == (
        f"The backup to {directory} failed: [Errno 28] No space left on device"
    )
    assert not run_schedule(context, now + timedelta(minutes=29))
    assert run_schedule(context, now + timedelta(minutes=31))
    assert find_failure_text(context, now) is None


def test_interrupted_backup_is_cleaned_up_and_reported(context, directory, monkeypatch):
    def kill_worker(_settings, _db, path):
        (directory / f".{path.name}-partial").mkdir()
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(backup_service, "write_backup", kill_worker)
        with pytest.raises(SystemExit):
            run_schedule(context, START)
    run_schedule(context, START + timedelta(minutes=1))
    assert list(directory.iterdir()) == []
    assert find_failure_text(context, START).endswith("It was interrupted.")


def test_settings_reach_child_worker_and_reject_invalid_value(tmp_path, monkeypatch):
    for directory in (None, tmp_path):
        settings = Settings(home=tmp_path, backup_dir=directory, backup_time="02:00+08:00")
        for name, value in settings.to_environment().items():
            monkeypatch.setenv(name, value)
        assert load_settings() == settings
    assert settings.create_demo_settings().backup_dir is None
    monkeypatch.setenv("GALEGRID_BACKUP_COUNT", "0")
    with pytest.raises(AppError, match="GALEGRID_BACKUP_COUNT is not valid"):
        load_settings()
