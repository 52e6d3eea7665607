"""What estimates and reports share: each is stored once, with a serial number, and is immutable."""

from collections.abc import Callable
from hashlib import sha256
from uuid import uuid4

from app.core.errors import AppError, NotFoundError
from app.core.names import resolve_name
from app.core.schema import Schema
from app.db import storm_records
from app.db.idempotency import claim_key
from app.db.tables import StormRecord
from app.i18n import LazyText
from app.services.snapshot import Snapshot
from app.tasks.storms.repository import StormRepository

KEY_FIELD = "idempotency_key"

type ContentBuilder = Callable[[], tuple[Schema, int | None]]
"""Validates a request, and returns a record's content and the id of its forecast."""


def store_once(
    snapshot: Snapshot,
    record_type: str,
    storm_name: str,
    idempotency_key: str | None,
    build_content: ContentBuilder,
) -> StormRecord:
    """Store a record, or return the one that an earlier call with `idempotency_key` stored."""
    db = snapshot.db
    territory_id = snapshot.territory.id
    key_parts = (territory_id, record_type, storm_name, idempotency_key or uuid4().hex)
    key = sha256(ascii(key_parts).encode()).hexdigest()
    with claim_key(db, key) as is_first:
        if is_first:
            content, run_id = build_content()
            record = StormRecord(
                territory_id=territory_id,
                record_type=record_type,
                storm=storm_name,
                run_id=run_id,
                content={**content.to_json(), KEY_FIELD: key},
            )
            return storm_records.add_record(db, record)
    for record in storm_records.list_records(db, territory_id, record_type, storm_name):
        if record.content[KEY_FIELD] == key:
            return record
    raise AppError("in_progress", LazyText("This form has already been sent, and is being saved."))


def list_records(
    repository: StormRepository, record_type: str, storm_name: str | None
) -> list[StormRecord]:
    """Return the records of a storm, or of all storms, oldest first.

    A storm keeps its records after its imports have been undone.
    """
    db = repository.snapshot.db
    territory_id = repository.snapshot.territory.id
    names = storm_records.list_storm_names(db, territory_id, record_type)
    if storm_name is not None:
        try:
            names = [resolve_name(names, storm_name, "unknown_storm", LazyText("storm"))]
        except NotFoundError:
            names = [repository.find_storm(storm_name).name]
    records = [
        record
        for name in names
        for record in storm_records.list_records(db, territory_id, record_type, name)
    ]
    return sorted(records, key=lambda record: record.id)


def check_length(text: str, limit: int, label: LazyText) -> None:
    if len(text) > limit:
        message = LazyText(
            "“{label}” has {length:,} characters, and the limit is {limit:,}.",
            label=label,
            length=len(text),
            limit=limit,
        )
        raise AppError("too_long", message)
