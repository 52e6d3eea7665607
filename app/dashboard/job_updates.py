"""The route with which static/web/jobs.js follows a job, and learns how to show its outcome."""

import asyncio
import time
from datetime import timedelta

from fastapi import APIRouter
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from app.accounts.roles import require_viewer
from app.core import scope
from app.core.clock import get_current_time
from app.core.schema import Schema
from app.core.types import JsonObject
from app.dashboard import routing
from app.db import jobs
from app.db.tables import Job, Operation
from app.i18n import select_translation, tr
from app.services.batch_imports import list_batch_files
from app.services.job_handlers import TaskArguments
from app.services.schemas import ImportRead, ModelVersionRead, RunRead
from app.ui import widgets
from app.ui.navigation import PageUrl, build_notification
from app.web.dependencies import ContextDependency

MAX_WAIT_SECONDS = 0.4
"""The interval at which the job bar's progress changes."""
CHECK_INTERVAL_SECONDS = 0.02
MAX_WAITED_JOB_AGE = timedelta(seconds=30)
"""For an older job, the time that frequent checks save is negligible."""

router = APIRouter(prefix="/live", include_in_schema=False)


class JobResultView(Schema):
    """How the browser shows the result of the user's job. By default it refreshes the page."""

    href: str | None = None
    """A URL of the same page to open instead, unless a form is in use."""
    query: dict[str, None] = Field(default_factory=dict)
    """The query parameters to remove before the refresh."""
    resets_closed_forms: bool = False
    """Whether the input of closed popovers is discarded, because the job has consumed it."""


class JobUpdate(Schema):
    territory_id: int
    status: str
    progress: float
    message: str
    notification: JsonObject | None = None
    view: JobResultView | None = None
    """None for a job that is unfinished, or whose failure changes nothing on the page."""
    is_forecast: bool


@router.get("/jobs/{job}")
@require_viewer
async def read_job_update(
    context: ContextDependency, job: str, href: str, wait: bool = False
) -> JobUpdate:
    """Describe a job for the page at `href`. With `wait`, respond as soon as a new job ends."""
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while True:
        record = await run_in_threadpool(jobs.get_job, context.db, job)
        is_new = get_current_time() - record.created_at < MAX_WAITED_JOB_AGE
        is_unfinished = record.status in jobs.UNFINISHED_STATUSES
        if not (wait and is_new and is_unfinished and time.monotonic() < deadline):
            return _describe_job(record, PageUrl.parse(href))
        await asyncio.sleep(CHECK_INTERVAL_SECONDS)


def _describe_job(job: Job, url: PageUrl) -> JobUpdate:
    update = JobUpdate(
        territory_id=job.territory_id,
        status=job.status,
        progress=job.progress,
        message=select_translation(job.message),
        is_forecast=job.operation == Operation.PREDICT,
    )
    if job.status == "done":
        update.view, message = _describe_result(job, url)
        update.notification = build_notification(message, "green") if message else None
    elif job.status not in jobs.UNFINISHED_STATUSES:
        color = "red" if job.status == "failed" else "gray"
        update.notification = build_notification(update.message, color)
        if job.operation == Operation.IMPORT:
            # The Setup page shows the job's files as importing until it is refreshed.
            update.view = JobResultView()
    return update


def _describe_result(job: Job, url: PageUrl) -> tuple[JobResultView, str | None]:
    """Return how the page at `url` shows the result of a successful job, and any message."""
    page = routing.find_page(url)
    build_href = widgets.make_url_builder(page.path, territory=job.territory_id)
    view = JobResultView()
    if job.operation == Operation.IMPORT and not list_batch_files(job):
        record = ImportRead.model_validate(job.result)
        subject = record.forecast_subject
        if page.subject_key and subject and url.query.get(page.subject_key) != subject:
            view.href = build_href(**{page.subject_key: subject})
        else:
            view.query = dict.fromkeys(page.list_reset_keys(record))
            view.resets_closed_forms = True
        return view, tr("{file} was imported.", file=record.file_name)
    if job.operation == Operation.TRAIN:
        if page is routing.MODELS_PAGE:
            model = ModelVersionRead.model_validate(job.result)
            view.href = build_href(task=model.task, version=model.version)
        return view, tr("The model is trained.")
    if job.operation == Operation.PREDICT and page.subject_key and "forecast" in url.query:
        # A user who has switched to another storm in the meantime stays there.
        subject = TaskArguments.model_validate(job.arguments).options.get("subject")
        if url.query.get(page.subject_key) == subject and job.author == scope.get_author():
            run_id = RunRead.model_validate(job.result).run_id
            view.href = build_href(**{page.subject_key: subject, "forecast": run_id})
    return view, None
