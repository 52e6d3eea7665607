"""Routes for territories, the audit log and the health check."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from app.accounts.roles import allow_anonymous, require_admin, require_global_admin, require_viewer
from app.core.schema import RequestSchema, Schema
from app.db import audit, workers
from app.db.database import DatabaseUnavailableError
from app.db.tables import MAX_ID
from app.services import territories
from app.services.schemas import TerritoryRead
from app.web.dependencies import ContextDependency

AUDIT_PAGE_SIZE = 1000

router = APIRouter()
health_router = APIRouter()


class TerritoryCreate(RequestSchema):
    name: str
    timezone: str
    country: str
    subdivision: str | None = None


class AuditEntryRead(Schema):
    entry_id: Annotated[int, Field(alias="entry")]
    time: str
    """In ISO 8601."""
    author: str
    action: str
    territory_id: int | None
    detail: str


class HealthRead(Schema):
    status: Literal["ok", "down"]
    database: Literal["ok", "down"]
    worker_count: Annotated[int | None, Field(alias="workers")]


@router.get("/territories")
@require_viewer
def list_territories(context: ContextDependency) -> list[TerritoryRead]:
    return territories.describe_territories(context)


@router.post("/territories", status_code=201)
@require_global_admin
def create_territory(context: ContextDependency, body: TerritoryCreate) -> TerritoryRead:
    territory = territories.create_territory(
        context, body.name, body.timezone, body.country, body.subdivision
    )
    return territories.describe_territory(territory)


@router.get("/audit")
@require_admin
def list_audit_entries(
    context: ContextDependency,
    before: Annotated[
        int | None, Query(ge=1, le=MAX_ID, description="List the entries before this `entry`.")
    ] = None,
) -> list[AuditEntryRead]:
    """List the newest 1,000 entries of the territories in which the caller is an admin."""
    return [
        AuditEntryRead(
            entry_id=entry.id,
            time=entry.created_at.isoformat(),
            author=entry.author,
            action=entry.action,
            territory_id=entry.territory_id,
            detail=entry.detail,
        )
        for entry in audit.list_entries(context.db, AUDIT_PAGE_SIZE, before)
    ]


@health_router.get("/healthz", responses={503: {"model": HealthRead}})
@allow_anonymous
def check_health(context: ContextDependency, response: Response) -> HealthRead:
    """Respond with 503 if the database is unavailable. With no workers, jobs stay queued."""
    try:
        worker_count = len(workers.list_live_workers(context.db))
    except DatabaseUnavailableError:
        response.status_code = 503
        return HealthRead(status="down", database="down", worker_count=None)
    return HealthRead(status="ok", database="ok", worker_count=worker_count)
