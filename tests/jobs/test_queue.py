"""The queues, with a worker in the test's process and a stub handler."""

from collections import Counter
from contextlib import closing
from threading import Event

import pytest
from sqlalchemy.exc import InterfaceError

from app.db import jobs
from app.db.tables import Operation
from app.jobs.queue import JobQueue, run_worker
from tests.support.driver import create_driver
from tests.support.fault_injection import wait_until

pytestmark = pytest.mark.slow

WORKER_NAME = "worker"
FORECAST_COUNT = 10


@pytest.fixture
def driver(tmp_path, database_url):
    return create_driver(tmp_path, url=database_url)


@pytest.fixture
def queue(driver):
    with closing(JobQueue(driver.context.db)) as queue:
        yield queue


def wait_for_outcome(db, queue, job_id):
    """Recover jobs, as the heartbeat does, until the job has ended. Return its status."""

    def find_final_status():
        queue.recover_jobs([WORKER_NAME])
        status = jobs.get_job(db, job_id).status
        return None if status in jobs.UNFINISHED_STATUSES else status

    return wait_until(find_final_status, timeout_seconds=30)


def test_import_does_not_wait_for_forecasts(driver, queue):
    db = driver.context.db
    training_finished = Event()

    def handle_job(job, _progress):
        if job.operation == Operation.PREDICT:
            training_finished.wait()
        return {}

    forecast_jobs = [
        queue.submit(driver.territory.id, Operation.PREDICT, {"index": index})
        for index in range(FORECAST_COUNT)
    ]
    import_job = queue.submit(driver.territory.id, Operation.IMPORT, {})
    with run_worker(db, handle_job, WORKER_NAME):
        try:
            assert wait_for_outcome(db, queue, import_job.id) == "done"
        finally:
            training_finished.set()
        for job in forecast_jobs:
            assert wait_for_outcome(db, queue, job.id) == "done"


def test_workflow_error_leads_to_retry_or_failure(driver, queue, monkeypatch):
    db = driver.context.db
    transient_job = queue.submit(driver.territory.id, Operation.PREDICT, {"index": 0})
    permanent_job = queue.submit(driver.territory.id, Operation.PREDICT, {"index": 1})
    claim_job = jobs.claim_job
    claim_counts = Counter()

    def claim_job_or_raise(db, job_id):
        claim_counts[job_id] += 1
        if job_id == permanent_job.id or claim_counts[job_id] == 1:
            raise InterfaceError("UPDATE jobs", None, ConnectionError("connection is closed"))
        return claim_job(db, job_id)

    monkeypatch.setattr(jobs, "claim_job", claim_job_or_raise)
    with run_worker(db, lambda _job, _progress: {}, WORKER_NAME):
        assert wait_for_outcome(db, queue, transient_job.id) == "done"
        assert wait_for_outcome(db, queue, permanent_job.id) == "failed"
    assert jobs.get_job(db, permanent_job.id).result == {"code": "internal"}
    assert queue.submit(driver.territory.id, Operation.PREDICT, {"index": 1}).id != permanent_job.id
