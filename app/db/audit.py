"""The audit log. A database change and its entry are written in one transaction."""

from collections.abc import Collection

from sqlalchemy import func, select

from app.db.account_tables import AuditEntry
from app.db.database import Database
from app.i18n import LazyText

ACTIONS = {
    "sign_in": LazyText("Signed in"),
    "sign_in_failed": LazyText("Failed to sign in"),
    "credential": LazyText("Created a token or link"),
    "revoke": LazyText("Signed out or revoked"),
    "user": LazyText("Changed a user"),
    "territory": LazyText("Created a territory"),
    "setting": LazyText("Changed a setting"),
    "import": LazyText("Imported a file"),
    "undo": LazyText("Undid an import"),
    "train": LazyText("Trained a model"),
    "activate": LazyText("Activated a model"),
    "delete_model": LazyText("Deleted a model"),
    "adjust": LazyText("Adjusted a forecast"),
    "withdraw": LazyText("Withdrew an adjustment"),
    "issue": LazyText("Saved a storm record"),
    "withdraw_record": LazyText("Withdrew a storm record"),
    "assign_inspection": LazyText("Assigned an inspection"),
    "reassign_inspection": LazyText("Reassigned an inspection"),
    "cancel_inspection": LazyText("Cancelled an inspection"),
    "close_inspection": LazyText("Closed an inspection"),
    "correct_inspection": LazyText("Corrected an inspection"),
    "reopen_inspection": LazyText("Reopened an inspection"),
    "export_inspections": LazyText("Exported inspections"),
    "acknowledge": LazyText("Acknowledged an alert"),
    "add_channel": LazyText("Added a channel"),
    "remove_channel": LazyText("Removed a channel"),
    "add_feed": LazyText("Added a feed"),
    "remove_feed": LazyText("Removed a feed"),
    "retry_file": LazyText("Retried a feed's file"),
    "dismiss_file": LazyText("Dismissed a feed's file"),
    "export": LazyText("Exported"),
    "backup": LazyText("Created a backup"),
    "restore": LazyText("Restored a backup"),
}


def create_entry(action: str, territory_id: int | None, *details: object) -> AuditEntry:
    """Create an unsaved entry. `action` is a key of `ACTIONS`; empty `details` are omitted."""
    if action not in ACTIONS:
        raise ValueError(f"unknown audit action {action!r}")
    detail = " ".join(str(value) for value in details if value not in (None, ""))
    return AuditEntry(action=action, territory_id=territory_id, detail=detail)


def record_event(db: Database, action: str, territory_id: int | None, *details: object) -> None:
    """Store an entry for an event that makes no other change to the database."""
    with db.begin_transaction() as session:
        session.add(create_entry(action, territory_id, *details))


def list_entries(db: Database, limit: int, before_id: int | None = None) -> list[AuditEntry]:
    """Return up to `limit` entries with an id below `before_id`, newest first."""
    query = select(AuditEntry).order_by(AuditEntry.id.desc()).limit(limit)
    if before_id:
        query = query.where(AuditEntry.id < before_id)
    with db.begin_transaction() as session:
        return list(session.scalars(query))


def list_latest_entries(db: Database, actions: Collection[str], after_id: int) -> list[AuditEntry]:
    """Return each territory's newest entry of one of `actions`, if its id is above `after_id`."""
    latest_ids = (
        select(func.max(AuditEntry.id))
        .where(AuditEntry.id > after_id, AuditEntry.action.in_(actions))
        # An expression keeps SQLite from scanning the whole index of `territory_id` to group.
        .group_by(func.abs(AuditEntry.territory_id))
        .correlate(None)
    )
    with db.begin_transaction() as session:
        return list(session.scalars(select(AuditEntry).where(AuditEntry.id.in_(latest_ids))))
