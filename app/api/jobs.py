"""Routes for jobs, and the response of a route that submits one."""

import asyncio
from http import HTTPStatus
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query
from fastapi.responses import JSONResponse
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from app.accounts.roles import require_dispatcher, require_viewer
from app.core.schema import Schema
from app.core.types import JsonObject
from app.db import jobs
from app.db.database import Database
from app.db.tables import Job, Operation
from app.i18n import select_translation
from app.jobs import execution, results
from app.services.schemas import ErrorResponse
from app.web.dependencies import ContextDependency
from app.web.errors import DEFAULT_STATUS, STATUS_BY_CODE

POLL_INTERVAL_SECONDS = 0.05

WaitQuery = Annotated[bool, Query(description="If false, respond with 202 and a job to poll.")]
JobIdPath = Annotated[str, Path(alias="job")]

router = APIRouter(prefix="/jobs")


class JobRead(Schema):
    job_id: Annotated[str, Field(alias="job")]
    operation: Annotated[Operation, Field(alias="verb")]
    status: Literal["queued", "running", "done", "failed", "cancelled"]
    progress: float
    """From 0 to 1."""
    message: str | None
    result: JsonObject | None
    """If done, the body of the route's 200 response. If failed, the error without its message."""


JOB_RESPONSES: dict[int | str, dict[str, Any]] = {
    202: {"model": JobRead, "description": "The queued job, if `wait` is false."}
}


def describe_job(job: Job) -> JobRead:
    return JobRead.model_validate(
        {
            "job_id": job.id,
            "operation": job.operation,
            "status": job.status,
            "progress": job.progress,
            "message": None if job.status == "done" else select_translation(job.message),
            "result": results.read_result(job),
        }
    )


async def create_job_response(db: Database, job: Job, wait: bool) -> JSONResponse:
    """Wait for `job` and respond with its result or error, or respond with the job at once."""
    if not wait:
        return JSONResponse(describe_job(job).to_json(), 202)
    while job.status in jobs.UNFINISHED_STATUSES:
        await asyncio.sleep(POLL_INTERVAL_SECONDS)
        job = await run_in_threadpool(jobs.get_job, db, job.id)
    result = results.read_result(job)
    if job.status == "done":
        return JSONResponse(result)
    error = ErrorResponse.model_validate(
        {"code": job.status, **(result or {}), "message": select_translation(job.message)}
    )
    if results.is_not_found_failure(job):
        return JSONResponse(error.to_json(), HTTPStatus.NOT_FOUND)
    return JSONResponse(error.to_json(), STATUS_BY_CODE.get(error.code, DEFAULT_STATUS))


@router.get("/{job}")
@require_viewer
def get_job(context: ContextDependency, job_id: JobIdPath) -> JobRead:
    return describe_job(jobs.get_job(context.db, job_id))


@router.post("/{job}/cancel")
@require_dispatcher
def cancel_job(context: ContextDependency, job_id: JobIdPath) -> JobRead:
    execution.cancel_job(context.db, job_id)
    return describe_job(jobs.get_job(context.db, job_id))
