"""Routes for inspections."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from app.accounts.roles import require_dispatcher, require_viewer
from app.db import inspections
from app.tasks.line_loss.inspections import service
from app.tasks.line_loss.inspections.log import InspectionLog
from app.tasks.line_loss.inspections.schemas import (
    AssignmentUpdate,
    HitRateReport,
    InspectionCreate,
    InspectionFilters,
    InspectionRead,
    InspectionResult,
)
from app.web.dependencies import ContextDependency, IdPath, TerritoryDependency
from app.web.downloads import create_download_response, describe_download

router = APIRouter(prefix="/inspections")


def get_log(context: ContextDependency, territory: TerritoryDependency) -> InspectionLog:
    return InspectionLog.load(context, territory)


def resolve_inspection_id(context: ContextDependency, number: IdPath) -> int:
    """Raise NotFoundError for an unknown inspection, before the request body is validated."""
    return inspections.get_inspection(context.db, number).id


InspectionId = Annotated[int, Depends(resolve_inspection_id)]
LogDependency = Annotated[InspectionLog, Depends(get_log)]
FiltersDependency = Annotated[InspectionFilters, Depends()]


@router.get("")
@require_viewer
def list_inspections(log: LogDependency, filters: FiltersDependency) -> list[InspectionRead]:
    """List the inspections that match the filters, newest first."""
    return log.filter_items(filters)


@router.get("/file", **describe_download("csv", "xlsx"))
@require_viewer
def export_inspections(
    context: ContextDependency,
    log: LogDependency,
    filters: FiltersDependency,
    file_format: Annotated[Literal["csv", "xlsx"], Query(alias="format")] = "csv",
) -> Response:
    """Export the inspections that match the filters, newest first."""
    content = service.export_inspections(context, log, filters, file_format)
    is_simulated = any(item.is_simulated for item in log.filter_items(filters))
    return create_download_response(content, "inspections", file_format, simulated=is_simulated)


@router.get("/hit-rate")
@require_viewer
def get_hit_rates(log: LogDependency) -> HitRateReport:
    """Get the share of closed inspections that confirmed the list, overall and by its finding."""
    return log.hit_rates


@router.post("", status_code=201)
@require_dispatcher
def assign_inspections(
    context: ContextDependency, territory: TerritoryDependency, body: InspectionCreate
) -> list[InspectionRead]:
    """Assign an inspection of each area. If any area already has an open one, none is assigned."""
    return service.assign_inspections(context, territory, body)


@router.post("/{number}/reassign")
@require_dispatcher
def reassign_inspection(
    context: ContextDependency, inspection_id: InspectionId, body: AssignmentUpdate
) -> InspectionRead:
    """Change an open inspection's assignee or due date."""
    return service.reassign_inspection(context, inspection_id, body)


@router.post("/{number}/cancel")
@require_dispatcher
def cancel_inspection(context: ContextDependency, inspection_id: InspectionId) -> InspectionRead:
    """Cancel an open inspection."""
    return service.cancel_inspection(context, inspection_id)


@router.post("/{number}/close")
@require_dispatcher
def close_inspection(
    context: ContextDependency, inspection_id: InspectionId, body: InspectionResult
) -> InspectionRead:
    """Close an open inspection with its outcome."""
    return service.close_inspection(context, inspection_id, body)


@router.post("/{number}/correct")
@require_dispatcher
def correct_inspection(
    context: ContextDependency, inspection_id: InspectionId, body: InspectionResult
) -> InspectionRead:
    """Replace a closed inspection's outcome, note and recovered energy."""
    return service.correct_inspection(context, inspection_id, body)


@router.post("/{number}/reopen")
@require_dispatcher
def reopen_inspection(context: ContextDependency, inspection_id: InspectionId) -> InspectionRead:
    """Undo an inspection's closing or cancellation."""
    return service.reopen_inspection(context, inspection_id)
