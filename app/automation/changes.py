"""Detects changes to each territory's data and models, whichever process made them."""

import threading
from dataclasses import dataclass

from app.db import audit
from app.db.database import Database

ACTIONS = ("import", "undo", "setting", "activate", "delete_model")
"""The audit actions that can make a forecast stale or a held file valid."""
REREAD_ENTRY_COUNT = 200
"""On PostgreSQL, entries can become visible out of the order of their ids."""


@dataclass(frozen=True)
class Change:
    entry_id: int
    author: str


class ChangeTracker:
    """Follows the end of the audit log, so that a check costs the same at any age."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = threading.Lock()
        self._changes: dict[int, Change] = {}

    def get_latest_changes(self) -> dict[int, Change]:
        """Return the latest change of each territory that has any, by territory id."""
        with self._lock:
            last_id = max((change.entry_id for change in self._changes.values()), default=0)
            for entry in audit.list_latest_entries(self._db, ACTIONS, last_id - REREAD_ENTRY_COUNT):
                if entry.territory_id is not None:
                    self._changes[entry.territory_id] = Change(entry.id, entry.author)
            return dict(self._changes)
