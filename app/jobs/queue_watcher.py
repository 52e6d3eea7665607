"""Wakes a worker's queues when they hold a job, so that DBOS rarely polls an empty queue.

A poll by DBOS costs 3 ms for each queue. One plain query for all queues costs a tenth of that.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dbos import DBOS

from app.db.database import Database, DatabaseUnavailableError
from app.db.workflows import list_nonempty_queues

IDLE_INTERVAL_SECONDS = 0.05
ACTIVE_INTERVAL_SECONDS = 0.01
ACTIVE_PERIOD_SECONDS = 1
"""How long the shorter interval applies after a job, since a forecast often follows an import."""
FALLBACK_POLL_INTERVAL_SECONDS = 5
"""The interval at which DBOS polls a queue that is not woken."""


@contextmanager
def watch_queues(db: Database) -> Iterator[None]:
    """Wake the nonempty queues from a background thread, until the context exits."""
    stop_event = threading.Event()

    def wake_nonempty_queues() -> None:
        interval = IDLE_INTERVAL_SECONDS
        active_until = 0.0
        while not stop_event.wait(interval):
            queue_names = []
            with suppress(DatabaseUnavailableError):  # The heartbeat loop logs this.
                queue_names = list_nonempty_queues(db)
            for queue_name in queue_names:
                DBOS.wake_queue(queue_name)
            if queue_names:
                active_until = time.monotonic() + ACTIVE_PERIOD_SECONDS
            # A queue stays nonempty while its jobs wait for a free slot, and each wake is a poll.
            is_active = not queue_names and time.monotonic() < active_until
            interval = ACTIVE_INTERVAL_SECONDS if is_active else IDLE_INTERVAL_SECONDS

    thread = threading.Thread(target=wake_nonempty_queues, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
