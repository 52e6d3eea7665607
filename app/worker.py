"""The worker process, and its supervision as a child of the web server."""

import itertools
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from zlib import crc32

from filelock import FileLock, Timeout

from app.core.runtime import configure_logging, freeze_loaded_objects
from app.core.settings import Settings
from app.db import workers
from app.db.database import DatabaseUnavailableError
from app.services.context import AppContext

logger = logging.getLogger(__name__)

SUPERVISOR_POLL_SECONDS = 2
WORKER_NICENESS = 5
"""The server's requests take precedence over the jobs of its child worker."""


def run_worker_process(context: AppContext, *, exit_on_stdin_close: bool) -> None:
    """Run jobs and schedules until interrupted or, optionally, until stdin closes; then exit."""
    # Imported late, so that importing this module does not load DBOS.
    from app.automation.alerts.monitor import run_worker_monitor
    from app.automation.schedules import create_schedule_lister
    from app.jobs.heartbeat import run_heartbeat_loop
    from app.jobs.queue import JobQueue, run_worker
    from app.jobs.schedule_runner import ScheduleRunner
    from app.services.job_handlers import handle_job
    from app.services.scheduling import JobScheduler

    configure_logging()
    with _acquire_worker_name(context.settings) as (worker_name, lock_file):
        db = context.db
        workers.record_heartbeat(db, worker_name)
        queue = JobQueue(db)
        runner = ScheduleRunner(create_schedule_lister(context, JobScheduler(db, queue)))
        freeze_loaded_objects()
        with run_worker(db, partial(handle_job, context), worker_name):
            heartbeat_arguments = [db, queue, runner, worker_name, lock_file]
            threading.Thread(
                target=run_heartbeat_loop, args=heartbeat_arguments, daemon=True
            ).start()
            logger.info("Worker %s is ready", worker_name)
            context.warm_up()
            threading.Thread(target=runner.run_until, args=[threading.Event()], daemon=True).start()
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with run_worker_monitor(context), suppress(KeyboardInterrupt):
                if exit_on_stdin_close:
                    # The pipe closes whenever the server exits, even on SIGKILL.
                    sys.stdin.read()
                else:
                    threading.Event().wait()
            with suppress(DatabaseUnavailableError):  # A stopped worker raises no alert.
                workers.delete_heartbeat(db, worker_name)
            # Writes are atomic and unfinished jobs are resumed, so no graceful shutdown is needed.
            os._exit(0)


@contextmanager
def _acquire_worker_name(settings: Settings) -> Iterator[tuple[str, Path]]:
    """Lock the lowest free worker number of this host and home, and yield `(name, lock_file)`.

    A restarted worker thus gets its previous name and resumes its jobs, never a live worker's.
    """
    prefix = f"{socket.gethostname()}-{crc32(bytes(settings.home.resolve())):08x}"
    for number in itertools.count(1):
        worker_name = f"{prefix}-{number}"
        lock_file = settings.home / f"worker-{worker_name}.lock"
        lock = FileLock(lock_file, timeout=0)
        with suppress(Timeout):
            lock.acquire()
            break
    try:
        yield worker_name, lock_file
    finally:
        lock.release()


@contextmanager
def spawn_child_worker(settings: Settings) -> Iterator[None]:
    """Run a worker subprocess until the context exits, and restart it if it terminates."""
    command = [sys.executable, "-P", "-m", "app", "worker", "--child"]
    environment = os.environ | settings.to_environment()

    def start_process() -> subprocess.Popen[bytes]:
        # Its own process group does not receive the terminal's Ctrl+C. In a new session, Linux's
        # autogroup scheduling would disregard its priority.
        process = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, process_group=0)
        if sys.platform != "win32":
            with suppress(OSError):  # The server's own priority may be lower still.
                os.setpriority(os.PRIO_PGRP, process.pid, WORKER_NICENESS)
        return process

    process = start_process()
    stop_event = threading.Event()

    def restart_on_exit() -> None:
        nonlocal process
        while not stop_event.wait(SUPERVISOR_POLL_SECONDS):
            if (exit_code := process.poll()) is not None:
                logger.warning("The worker exited with code %s; restarting it", exit_code)
                process = start_process()

    supervisor = threading.Thread(target=restart_on_exit, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stop_event.set()
        supervisor.join()
        with process:
            process.kill()
