"""The lock that serializes changes to a territory's data, across threads, processes and hosts."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db.database import Database

type Resource = Literal["territory", "jobs", "staging"]
"""What a lock protects: the territory's data, the submission of its jobs, or its staged files."""

ADVISORY_LOCK_CLASS_IDS = {"territory": 0x6461_7461, "jobs": 0x6A6F_6273, "staging": 0x7374_6167}
POLL_INTERVAL_SECONDS = 0.1


@contextmanager
def lock_territory(
    db: Database,
    territory_id: int,
    on_wait: Callable[[], None] = lambda: None,
    resource: Resource = "territory",
) -> Iterator[Session]:
    """Wait for the territory's lock, and yield a transaction that commits before it is released.

    Write through that transaction: on PostgreSQL, it cannot commit if a lost connection has
    released the lock. A process that dies releases its lock. Readers are never blocked.
    `on_wait` is called after each failed attempt, and may raise to stop waiting.
    """
    while True:
        # Polling returns the connection between attempts, so waiters cannot exhaust the pool.
        with ExitStack() as file_locks, db.begin_transaction() as session:
            if db.is_sqlite:
                is_acquired = _try_file_lock(db, resource, territory_id, file_locks)
            else:
                is_acquired = _try_advisory_lock(session, resource, territory_id)
            if is_acquired:
                yield session
                return
        on_wait()
        time.sleep(POLL_INTERVAL_SECONDS)


def _try_file_lock(
    db: Database, resource: Resource, territory_id: int, file_locks: ExitStack
) -> bool:
    """Lock a file next to the database, since SQLite's own lock would block every writer."""
    database_path = Path(str(db.engine.url.database)).resolve()
    lock = FileLock(f"{database_path}-{resource}-{territory_id}.lock", timeout=0)
    try:
        file_locks.enter_context(lock)
    except Timeout:
        return False
    return True


def _try_advisory_lock(session: Session, resource: Resource, territory_id: int) -> bool:
    query = select(func.pg_try_advisory_xact_lock(ADVISORY_LOCK_CLASS_IDS[resource], territory_id))
    return bool(session.scalar(query))
