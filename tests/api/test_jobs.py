"""Polling and cancelling a job."""

import pytest

from app.jobs.execution import execute_job
from app.services.job_handlers import handle_job
from app.tasks.outage.task import OUTAGE
from tests.support.simulated_data import import_task_data
from tests.support.web_client import open_api_client, run_job


@pytest.fixture
def client(driver):
    with open_api_client(import_task_data(driver, OUTAGE)) as client:
        yield client


@pytest.fixture
def job_id(client):
    """Queue a training job."""
    response = client.post("/train/outage", params={"method": "mean", "wait": False})
    assert response.status_code == 202
    assert response.json()["status"] == "queued"
    return response.json()["job"]


def test_cancel_prevents_queued_job_from_running(driver, client, job_id):
    assert client.post(f"/jobs/{job_id}/cancel").json()["status"] == "cancelled"
    run_job(driver.context, job_id)
    assert client.get(f"/jobs/{job_id}").json()["status"] == "cancelled"
    assert client.get("/models/outage").json() == []


def test_cancel_stops_running_job(driver, client, job_id):
    statuses = []

    def cancel_then_handle_job(job, progress):
        statuses.append(client.get(f"/jobs/{job_id}").json()["status"])
        statuses.append(client.post(f"/jobs/{job_id}/cancel").json()["status"])
        return handle_job(driver.context, job, progress)

    execute_job(driver.context.db, cancel_then_handle_job, job_id)
    assert statuses == ["running", "cancelled"]
    assert client.get(f"/jobs/{job_id}").json()["status"] == "cancelled"
    assert client.get("/models/outage").json() == []


def test_cancel_leaves_finished_job_unchanged(driver, client, job_id):
    run_job(driver.context, job_id)
    job = client.post(f"/jobs/{job_id}/cancel").json()
    assert job["status"] == "done"
    assert job["result"]["version"] == client.get("/models/outage").json()[0]["version"]
