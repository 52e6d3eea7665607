"""The change counters, from which open pages learn of new data."""

from contextlib import suppress

from sqlalchemy import update

from app.core.scope import use_scope
from app.db import audit, imports, territories
from app.db.changes import read_revisions
from app.db.tables import Adjustment, Import
from app.services.territories import create_territory
from tests.support.driver import create_driver

CELLS = "cell_id,lon,lat,customers\nA,110.1,20.3,5\n"


def test_counters_follow_committed_changes_of_one_territory(tmp_path, database_url):
    driver = create_driver(tmp_path, url=database_url)
    db = driver.context.db
    territory_id = driver.territory.id
    other_id = create_territory(driver.context, "Other", "UTC", "CN").id

    def list_changed_topics(change):
        before = read_revisions(db, territory_id)
        change()
        return {topic for topic, _ in read_revisions(db, territory_id).items() - before.items()}

    def execute(statement):
        with db.begin_transaction() as session:
            session.execute(statement)

    def roll_back():
        with suppress(ZeroDivisionError), db.begin_transaction() as session:
            session.add(audit.create_entry("export", territory_id))
            session.flush()
            raise ZeroDivisionError

    other_revisions = read_revisions(db, other_id)
    topics = list_changed_topics(lambda: driver.import_file("cells", CELLS))
    assert topics == {"imports/cells", "audit/import"}
    topics = list_changed_topics(lambda: imports.undo_import(db, territory_id, 1))
    assert topics == {"imports", "audit/undo"}
    topics = list_changed_topics(lambda: territories.update_setting(db, territory_id, "a", {}))
    assert topics == {"territories", "audit/setting"}
    assert not list_changed_topics(roll_back)
    assert not list_changed_topics(lambda: execute(update(Adjustment).values(reason="")))
    assert read_revisions(db, other_id) == other_revisions

    assert list_changed_topics(lambda: execute(update(Import).values(author="Li"))) == {"imports"}
    assert read_revisions(db, other_id, ("imports",))["imports"] == 3
    with use_scope(territories=frozenset({other_id})):
        assert read_revisions(db, territory_id) == {}
        assert read_revisions(db, other_id, ("imports",))["imports"] == 1
