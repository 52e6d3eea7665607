"""Job durability when a process is killed, the disk is full or the database restarts."""

import re
import subprocess
from contextlib import closing, suppress

import httpx
import psutil
import pytest

from app.db import jobs, runs, workers
from app.db.tables import Operation, Worker
from app.jobs.execution import MAX_ATTEMPTS, execute_job
from app.jobs.queue import JobQueue
from app.services.job_handlers import handle_job
from app.services.scheduling import JobScheduler
from app.tasks.outage.task import OUTAGE
from tests.support.driver import create_driver, make_small_territory
from tests.support.fault_injection import (
    FaultInjectionServer,
    kill_and_restart,
    make_database_crash,
    simulate_full_disk,
    wait_until,
)
from tests.support.harness import COMMAND, build_environment, run_cli

pytestmark = [pytest.mark.server, pytest.mark.slow]


def list_started_training_jobs(log_path):
    return re.findall(r"job (\w+)\] train begins", log_path.read_text())


def has_exited(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_jobs_lose_no_data_on_kill_or_full_disk(tmp_path):
    with FaultInjectionServer(tmp_path) as server:
        assert server.run_trial("train", kill_and_restart).startswith("done")
        server.run_trial("import", simulate_full_disk)
        assert run_cli(tmp_path, "backup", tmp_path / "live.zip").returncode == 0

        # The web process restarts a killed worker, and the worker exits with the web process.
        web_process, worker = server.processes
        worker.kill()
        new_workers = wait_until(
            lambda: [child for child in web_process.children() if child != worker]
        )
        web_process.kill()
        wait_until(lambda: has_exited(new_workers[0]))


def test_two_workers_share_jobs_and_survive_worker_and_database_crashes(tmp_path, postgres):
    second_log = tmp_path / "log"
    with (
        FaultInjectionServer(tmp_path, postgres.create_database()) as server,
        second_log.open("w") as log_file,
    ):
        first_log = server.web.log_path
        overrides = server.environment | {"GALEGRID_HOME": str(tmp_path / "second_home")}
        second_worker = subprocess.Popen(
            [*COMMAND, "worker"], env=build_environment(tmp_path, **overrides), stderr=log_file
        )
        server.callback(second_worker.wait)
        server.callback(second_worker.kill)
        wait_until(lambda: all("is ready" in log.read_text() for log in (first_log, second_log)))
        assert httpx.get(f"{server.web.url}/healthz").json()["workers"] == 2

        scheduler = JobScheduler(server.db, server.enter_context(closing(JobQueue(server.db))))
        territory_id = server.driver.territory.id
        job_ids = []
        for method in ("forest", "galegrid"):
            options = OUTAGE.options_class(method=method)
            job_ids.append(scheduler.submit_task(territory_id, Operation.TRAIN, OUTAGE, options).id)
        # The kill waits for nothing else, so that the job cannot end before it.
        second_job_ids = wait_until(lambda: list_started_training_jobs(second_log))
        second_worker.kill()
        first_job_ids = wait_until(lambda: list_started_training_jobs(first_log))
        assert sorted(first_job_ids + second_job_ids) == sorted(job_ids)
        assert len(second_job_ids) == 1

        # Backdate the killed worker's heartbeat instead of waiting for the timeout.
        with server.db.begin_transaction() as session:
            for worker in session.query(Worker):
                if worker.name not in first_log.read_text():
                    worker.seen_at -= workers.HEARTBEAT_TIMEOUT
        server.wait_for_status(server.submit_job("predict"), "done")
        assert server.wait_for_status(first_job_ids[0], "done").attempts == 1
        assert server.wait_for_status(second_job_ids[0], "done").attempts == 2

        assert server.run_trial("import", make_database_crash(postgres)).startswith("done")


def test_execute_job_stores_result_once_and_fails_after_max_attempts(tmp_path, database_url):
    driver = create_driver(tmp_path, url=database_url)
    driver.import_file("cells", make_small_territory().cells)
    driver.import_file("storm", make_small_territory().generate_weather("Yagi"))
    db = driver.context.db

    def handle_job_then_crash(job, progress):
        handle_job(driver.context, job, progress)
        raise KeyboardInterrupt

    with closing(JobQueue(db)) as queue:
        job = JobScheduler(db, queue).submit_task(
            driver.territory.id, Operation.PREDICT, OUTAGE, OUTAGE.options_class()
        )
    for _ in range(MAX_ATTEMPTS + 1):
        with suppress(KeyboardInterrupt):
            execute_job(db, handle_job_then_crash, job.id)
    assert len(runs.list_runs(db, driver.territory.id, "outage", "predict")) == 1
    assert jobs.get_job(db, job.id).result == {"code": "interrupted"}
