"""Queries on active model versions."""

from collections.abc import Collection

from sqlalchemy import delete, select

from app.db import audit
from app.db.database import Database
from app.db.tables import ActiveModel


def list_active_models(db: Database, territory_id: int, task: str) -> list[ActiveModel]:
    query = select(ActiveModel).filter_by(territory_id=territory_id, task=task)
    with db.begin_transaction() as session:
        return list(session.scalars(query))


def save_active_model(db: Database, record: ActiveModel, retained_keys: Collection[str]) -> None:
    """Store `record`, and delete its task's other records except those of `retained_keys`."""
    delete_query = (
        delete(ActiveModel)
        .filter_by(territory_id=record.territory_id, task=record.task)
        .where(ActiveModel.columns_key.not_in([record.columns_key, *retained_keys]))
    )
    with db.begin_transaction() as session:
        session.execute(delete_query)
        session.merge(record)
        pinned = "pinned" if record.pinned else None
        session.add(
            audit.create_entry("activate", record.territory_id, record.task, record.version, pinned)
        )


def delete_active_model(db: Database, territory_id: int, task: str, version: str) -> None:
    query = delete(ActiveModel).filter_by(territory_id=territory_id, task=task, version=version)
    with db.begin_transaction() as session:
        session.execute(query)
        session.add(audit.create_entry("delete_model", territory_id, task, version))
