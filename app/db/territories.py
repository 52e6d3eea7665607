"""Queries on territories."""

from sqlalchemy import select

from app.core.errors import NotFoundError
from app.core.types import JsonObject
from app.db import audit
from app.db.database import Database
from app.db.tables import Territory
from app.i18n import LazyText


def add_territory(db: Database, territory: Territory) -> Territory:
    with db.begin_transaction() as session:
        session.add(territory)
        session.flush()
        session.add(audit.create_entry("territory", territory.id, territory.name))
    return territory


def get_territory(db: Database, territory_id: int) -> Territory:
    with db.begin_transaction() as session:
        territory = session.get(Territory, territory_id)
    if territory is None:
        raise NotFoundError(
            "unknown_territory", LazyText("There is no territory {id}.", id=territory_id)
        )
    return territory


def list_territories(db: Database) -> list[Territory]:
    with db.begin_transaction() as session:
        return list(session.scalars(select(Territory).order_by(Territory.id)))


def update_setting(db: Database, territory_id: int, name: str, value: JsonObject) -> None:
    """Replace the entry `name` in the territory's settings."""
    with db.begin_transaction() as session:
        territory = session.get_one(Territory, territory_id, with_for_update=True)
        territory.settings = {**territory.settings, name: value}
        changes = (f"{key}={item}" for key, item in value.items())
        session.add(audit.create_entry("setting", territory_id, name, *changes))
