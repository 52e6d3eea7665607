"""Worker heartbeats, and recovery of the jobs of workers whose heartbeat has timed out."""

import logging
import time
from pathlib import Path

from app.db import workers
from app.db.database import Database
from app.jobs.queue import JobQueue
from app.jobs.schedule_runner import ScheduleRunner

logger = logging.getLogger(__name__)

HEARTBEAT_INTERVAL_SECONDS = 2


def run_heartbeat_loop(
    db: Database, queue: JobQueue, runner: ScheduleRunner, worker_name: str, liveness_file: Path
) -> None:
    """Record heartbeats and recover orphaned jobs and scheduled runs, forever.

    Each heartbeat also touches `liveness_file`, for a container's health check.
    """
    timeout_seconds = workers.HEARTBEAT_TIMEOUT.total_seconds()
    last_heartbeat = time.monotonic()
    grace_period_end = last_heartbeat
    while True:
        time.sleep(HEARTBEAT_INTERVAL_SECONDS)
        try:
            workers.record_heartbeat(db, worker_name)
            liveness_file.touch()
            now = time.monotonic()
            # Whatever delayed this heartbeat may have delayed those of the other workers too.
            if now - last_heartbeat > timeout_seconds / 2:
                grace_period_end = now + timeout_seconds
            last_heartbeat = now
            if now >= grace_period_end:
                live_workers = workers.list_live_workers(db)
                queue.recover_jobs(live_workers)
                runner.recover_runs(live_workers)
        except Exception as error:  # noqa: BLE001  The loop must survive any error.
            logger.warning("Heartbeat failed: %s", error)
