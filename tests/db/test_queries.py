"""Audit entries and territory scoping, on SQLite and PostgreSQL."""

import pytest
from sqlalchemy import event

from app.core import scope
from app.core.errors import NotFoundError
from app.db import audit, imports, runs, territories
from app.db.account_tables import AuditEntry
from app.services.territories import create_territory
from tests.support.driver import create_driver, make_small_territory

CELLS_CSV = "cell_id,lon,lat,customers\n湛江,110.1,20.3,5\n"


@pytest.fixture
def driver(tmp_path, database_url):
    return create_driver(tmp_path, url=database_url)


def test_forecast_survives_undo_and_every_change_is_audited(driver):
    db = driver.context.db
    simulation = make_small_territory()
    with scope.use_scope(author="Li"):
        driver.import_history(simulation)
        run, table = driver.forecast_storm(simulation.generate_weather("Yagi"))
        imports.undo_import(db, driver.territory.id, 3)
    assert runs.read_result(db, runs.get_run(db, run.id)).equals(table)
    assert "Yagi" not in set(driver.export_stored("storm")["storm"])
    entries = audit.list_entries(db, 6)[::-1]
    expected_actions = ["import", "import", "import", "train", "activate", "undo"]
    assert [entry.action for entry in entries] == expected_actions
    assert {entry.author for entry in entries} == {"Li"}


def test_failed_audit_insert_rolls_back_change(driver):
    def fail_insert(*_arguments):
        raise OSError("disk full")

    driver.import_file("cells", CELLS_CSV)
    event.listen(AuditEntry, "before_insert", fail_insert)
    try:
        with pytest.raises(OSError, match="disk full"):
            driver.import_file("cells", CELLS_CSV.replace(",5", ",6"))
        with pytest.raises(OSError, match="disk full"):
            imports.undo_import(driver.context.db, driver.territory.id, 1)
    finally:
        event.remove(AuditEntry, "before_insert", fail_insert)
    assert driver.export_stored("cells")["customers"].tolist() == [5]


def test_queries_are_restricted_to_territories_in_scope(driver):
    db = driver.context.db
    territory_id = driver.territory.id
    driver.import_file("cells", CELLS_CSV)
    run, _ = driver.forecast_storm("storm,cell_id,gust_ms\nA,湛江,40\n")
    other_territory = create_territory(driver.context, "Other", "UTC", "CN")

    with scope.use_scope(territories=frozenset([other_territory.id])):
        assert [territory.name for territory in territories.list_territories(db)] == ["Other"]
        assert imports.list_current_partitions(db, territory_id) == []
        assert {entry.territory_id for entry in audit.list_entries(db, 99)} == {other_territory.id}
        with pytest.raises(NotFoundError):
            territories.get_territory(db, territory_id)
        with pytest.raises(NotFoundError):
            runs.get_run(db, run.id)
        with pytest.raises(NotFoundError):
            imports.read_original_file(db, territory_id, 1)
        with pytest.raises(NotFoundError):
            imports.undo_import(db, territory_id, 1)
    with scope.use_scope(territories=frozenset([territory_id])):
        assert runs.get_run(db, run.id).subject == "A"


def test_list_partitions_by_id_exceeds_parameter_limit(driver):
    db = driver.context.db
    for customer_count in (5, 6, 7):
        driver.import_file("cells", CELLS_CSV.replace(",5", f",{customer_count}"))
    partitions = imports.list_partitions_by_id(db, range(70_000, -9998, -1))
    assert [partition.id for partition in partitions] == [1, 2, 3]
