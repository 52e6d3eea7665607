"""Restores that fail, and restores of text that PostgreSQL cannot store as it is."""

from pathlib import Path

import pandas as pd
import pytest

from app.db import audit, imports, runs
from app.db.locks import lock_territory
from app.db.tables import Import, Operation, Run
from app.services import backups
from tests.support.driver import create_driver, open_context

LIMITS_CSV = "series_id,limit_mw\nA,{}\n"
NUL_NAME = "Ya\0gi \\u0000 \\\0"


def write_backup(context):
    path = context.settings.home / "backup.zip"
    backups.write_backup(context.settings, context.db, path)
    return path


@pytest.fixture
def backup_path(tmp_path):
    """Return a backup with one import and one model file."""
    driver = create_driver(tmp_path / "source", "Source")
    driver.import_file("buses", LIMITS_CSV.format(10))
    write_model_file(driver.context, "new")
    return write_backup(driver.context)


def write_model_file(context, version):
    path = context.settings.model_dir / "1" / "load" / version / "card.json"
    path.parent.mkdir(parents=True)
    path.write_text("{}")
    return path


def test_failed_restore_leaves_rows_sequences_and_models_unchanged(
    backup_path, tmp_path, database_url, monkeypatch
):
    driver = create_driver(tmp_path, url=database_url)
    context = driver.context
    for limit in (20, 30, 40):
        driver.import_file("buses", LIMITS_CSV.format(limit))
    model_path = write_model_file(context, "old")
    rename = Path.rename

    def fail_for_new_models(source, target):
        if (source / "load" / "new").exists():
            raise OSError("disk full")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", fail_for_new_models)
    with pytest.raises(OSError, match="disk full"):
        backups.restore_backup(context.settings, context.db, backup_path, replace=True)

    assert list(context.settings.model_dir.rglob("*.json")) == [model_path]
    assert driver.export_stored("buses")["limit_mw"].tolist() == [40]
    assert driver.import_file("buses", LIMITS_CSV.format(50)).id == 4


def test_restore_into_postgresql_and_back_preserves_nul(tmp_path, postgres):
    source = create_driver(tmp_path / "source").context
    table = pd.DataFrame({"storm": [NUL_NAME]})
    record = Import(territory_id=1, file_type="storm", file_name=NUL_NAME, report={NUL_NAME: 1})
    with lock_territory(source.db, 1) as session:
        partition = imports.PartitionCreate("a", NUL_NAME, table)
        imports.add_import(session, record, [], imports.encode_partition(partition))
    run = Run(
        territory_id=1,
        task="outage",
        operation=Operation.PREDICT,
        subject=NUL_NAME,
        method="galegrid",
        options={"storm": NUL_NAME},
        partition_ids=[1],
        summary={},
    )
    runs.add_run(source.db, run, table)

    for name, url in [("postgresql", postgres.create_database()), ("sqlite", None)]:
        target = open_context(tmp_path / name, url)
        backups.restore_backup(target.settings, target.db, write_backup(source), replace=False)
        (restored_run,) = runs.list_issued_forecasts(target.db, 1, "outage", NUL_NAME)
        assert restored_run.options == {"storm": NUL_NAME}
        (partition,) = imports.list_current_partitions(target.db, 1)
        assert partition.subject == NUL_NAME
        assert imports.read_partition(target.db, partition).equals(table)
        assert imports.list_imports(target.db, 1)[0].report == {NUL_NAME: 1}
        assert any(NUL_NAME in entry.detail for entry in audit.list_entries(target.db, 9))
        source = target
