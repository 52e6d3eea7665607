"""A job that release 0.1.0 queued before an upgrade still runs."""

import io
from contextlib import closing

import pytest

from app.db import jobs
from app.db.tables import Operation
from app.jobs.queue import JobQueue
from app.services.uploads import stage_upload
from app.tasks.outage.task import OUTAGE
from app.tasks.registry import TASKS
from tests.support.simulated_data import FORECAST_STORM, import_task_data
from tests.support.web_client import run_job

RELEASED_OPTIONS = dict.fromkeys(
    ["method", "inputs", "bulletin", "subject", "lead", "first", "last", "cutoff"]
)
"""That release stored the options of all tasks in every job."""


def run_stored_job(driver, operation, arguments):
    """Queue and execute a job, assert that it succeeds, and return its result."""
    db = driver.context.db
    with closing(JobQueue(db)) as queue:
        job_id = queue.submit(driver.territory.id, Operation(operation), arguments).id
    run_job(driver.context, job_id)
    job = jobs.get_job(db, job_id)
    assert job.status == "done", job.message
    return job.result


@pytest.mark.parametrize("operation", ["train", "predict", "backtest"])
@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
@pytest.mark.slow
def test_released_task_job_runs(driver, task, operation):
    import_task_data(driver, task)
    options = RELEASED_OPTIONS | {"method": task.baselines[0]}
    result = run_stored_job(driver, operation, {"task": task.name, "query": options})
    assert result["task"] == task.name
    assert result["method"] == task.baselines[0]


def test_released_job_ignores_options_of_other_tasks(driver):
    import_task_data(driver, OUTAGE)
    options = RELEASED_OPTIONS | {"method": "mean", "subject": "Kalmaegi", "lead": "2d"}
    result = run_stored_job(driver, "predict", {"task": "outage", "query": options})
    assert result["storm"] == "Kalmaegi"


def test_released_explain_job_runs(driver):
    run, _ = import_task_data(driver, OUTAGE).run_task(storm=FORECAST_STORM, method="wind_curve")
    assert run_stored_job(driver, "explain", {"run": run.id})["forecast"] == run.id


def test_released_import_job_runs(driver):
    content = b"cell_id,lon,lat,N\nA,110.1,20.3,5\n"
    options = {
        "subject": None,
        "columns": {"N": "customers"},
        "answers": {},
        "yes": False,
        "fallback_subject": None,
    }
    upload_id = stage_upload(driver.context, "cells.csv", io.BytesIO(content))
    run_stored_job(driver, "import", {"kind": "cells", "upload": upload_id, "options": options})
    assert driver.export_stored("cells")["customers"].tolist() == [5]
